"""The tuned constants of calibration.

"Real runs" are those of the real benchmark. Where no origin is given, how the value was set is not recorded.
"""

import numpy as np

# What is known of the motion
RULER_ERROR = 0.5  # mm; half a ruler's division
UNKNOWN_TURN = np.radians(2.5)  # by which a sweep of measured length may have tilted, unseen
MOST_UNFOLLOWED = 0.02  # share of a measured sweep's frames that may lie outside the part that is followed
MOST_BRIDGED = 0.1  # and of its steps that a scale may lose in between
LEAST_NET_TRAVEL = 0.3  # share of a measured sweep's path that must be net travel

# What can be right
PLAUSIBLE_WIDTHS = (0.05, 10.0)  # mm, of a correlation length
LEAST_TRAVEL = 2.0  # correlation lengths
WORST_DISAGREEMENT = 0.6  # between the poses and the pictures, as a share of the travel
WORST_SCALE_ERROR = 0.3  # relative standard deviation of the calibration's own

# Whether smoothed speckle is followed. The real runs' errors are over 0.1, or their skewness is over 0.35.
MOSTLY_PROCESSED = 0.5
MOST_SPECKLE_SKEW = 0.28
PROVEN_SPECKLE = 0.05  # relative error of held-out stretches

# The speckle
LOOSE_STRETCH = 0.3  # prior deviation of a patch's log stretch while its width is unknown
TRACKABLE_TRAVEL = 8.0  # correlation lengths; a shorter scan gives its widths better than it can be tracked
MOST_PATCH_INFORMATION = 500.0  # tissue varies, so no patch counts for more than about 4% precision
BEAM_SHAPE_PENALTY = (0, 1e-4, 1e-4, 3e-3, 3e-3, 3e-2)  # on powers 0 to 4 of depth, and on width²
SPECKLE_STRETCHES = 6  # into which a tracked sweep is cut to measure its error
SPECKLE_SAMPLING_ERROR = np.array([0, 0, 2.0, 2.5, 0.5, 0])  # of one look at the speckle

# The regression on the octave bands, set on the real runs. A third or three times the penalty changes their
# errors by 3 points or less.
PRIOR_COEFFICIENTS = np.array([0, 0, -0.75])  # of the two band ratios and of sliding
PENALTY = 0.6  # band lengths of travel that a unit of departure from each counts as
WINDOW = 4  # steps that are averaged into one sample
HESITATION = 6.0  # frames; a briefer reversal is left to the regression, and a longer one is a turn
LEAST_SPREAD = 0.12  # of a band ratio, which is what it has within one real recording
# The usual and the least error of a real run, with the six parts of `out_of_plane.thresholds`
USUAL_RUN_ERROR = np.array([0.15, 0.15, 0.15, 0.08, 0.08, 0.06])
LEAST_RUN_ERROR = 0.6 * USUAL_RUN_ERROR
PACE_FACTOR = ((0.4, 0.9), (0.9, 1.35))  # band lengths a step, as on the leg and knee; factors on the usual
PRIOR_RUNS = 2.0  # how many held-out runs the usual error counts as

# Version 1 calibrations of texture, set on the leg
BAND_LENGTH_PER_WIDTH = 0.64
MIGRATION_ERROR = 0.08  # relative
MIGRATED_RUNS = 4  # that such a calibration counts as; its own error is added
USUAL_FEATURES = np.array([-0.15, -0.3, 0.05])
