"""A position tracker's readings: matched to the frames, synchronised with them, and checked against them."""
