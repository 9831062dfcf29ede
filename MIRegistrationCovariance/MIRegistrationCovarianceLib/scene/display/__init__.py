"""A registration's errors, drawn as scene nodes."""
