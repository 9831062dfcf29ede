"""The tuned constants of the two similarity measures.

Those of the histogram and the bias fields were chosen by trial on other seeds of the pairs that
`Testing.Benchmarks.registration_coverage` simulates; the trials were not recorded.
"""

# The joint histogram.
BIN_PER_NOISE = 1.5  # the narrowest bin, in deviations of the noise
NARROWEST_BIN = 1.25  # cells
KERNEL_WIDTH = 0.75  # bins
FLOOR = 1e-3  # of the independent histogram; keeps a lone point in an empty corner from counting much

# The bias fields.
GAIN_PRIOR = 0.1  # deviation of each term of the log gain
INDEPENDENT_POINTS = 400  # anatomy is not independent of place, so the points count for few
LARGEST_LOG_GAIN = 0.5
GAIN_ROUNDS = 3
CURVATURE_POINTS = 4_000
CURVATURE_FLOOR = 0.01  # added to the eigenvalues of the Hessian, scaled to a unit diagonal
LEVELS = 64  # of one image's values, within which the other's scores are centred

# Local correlation, set on the pairs of `Testing.Benchmarks.registration_weak_pairs`.
# Of the median window's variance, for the value and for the gradient size. PET / CT's mean error grows by
# 0.2 mm if the second is halved. An echo comes from an edge, so ultrasound needs that channel in full: it
# lowered the landmarks' error from 2.1 to 1.8 mm, on the one real pair.
RIDGES, ULTRASOUND_RIDGES = (0.5, 3.0), (0.5, 0.5)
LEAST_RIDGE = 0.01  # of the mean window's variance; not varied
FLAT_VARIANCE = 1e-7  # of values in 0..1; float32 sums are no more exact than this
FEWEST_WINDOW_POINTS = 12  # not varied
