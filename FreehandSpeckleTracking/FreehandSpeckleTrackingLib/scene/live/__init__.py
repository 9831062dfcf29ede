"""Recording and tracking the frames of a volume node as they arrive."""
