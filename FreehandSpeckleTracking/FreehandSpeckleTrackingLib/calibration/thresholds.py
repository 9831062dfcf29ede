"""The tuned constants of calibration."""

RULER_ERROR = 0.5  # mm; half a ruler's division
