"""Stage 1: volumes prepared for sampling and interpolation."""
