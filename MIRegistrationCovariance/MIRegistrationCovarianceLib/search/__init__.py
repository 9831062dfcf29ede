"""Stage 4: the global search over poses."""
