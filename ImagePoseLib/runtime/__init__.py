"""What bounds time and memory: lazy imports, input limits and threads."""
