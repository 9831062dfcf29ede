"""The tuned constants of the two similarity measures."""

import numpy as np

# Local correlation. Set on four PET / CT pairs (sarcoma 003, 004, 008, 012) and the one ultrasound / MR pair.
RIDGES = np.array([0.5, 3.0])  # of the median window's variance, for the value and for the gradient size
LEAST_RIDGE = 0.01  # of the mean window's variance; a guard, not tuned
FLAT_VARIANCE = 1e-7  # of values in 0..1; float32 sums are no more exact than this
FEWEST_WINDOW_POINTS = 12  # not varied
