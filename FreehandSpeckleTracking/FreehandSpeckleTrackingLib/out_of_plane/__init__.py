"""Stage 4: the elevational steps, from speckle decorrelation."""
