"""Numbers that the stages share."""

TINY = 1e-12  # added to a sum that may be zero before dividing by it
