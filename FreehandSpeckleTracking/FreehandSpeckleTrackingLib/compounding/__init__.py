"""From frames and their poses to a volume: choose the grid, merge nearby frames, interpolate between them."""
