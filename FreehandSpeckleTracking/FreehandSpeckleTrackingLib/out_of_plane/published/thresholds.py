"""The tuned constants of the published methods, where the paper gives no value.

Unless a comment says how one was set, that was not recorded. `Testing.Benchmarks.published_experiment` and
`published_error_bars` measure their joint effect. Lengths are in correlation lengths unless marked mm.
"""

# --- Measuring
# Patches down and across, near the paper's 26 of 30 x 50 pixels; and their least and greatest (rows, cols).
LAYOUT, PATCH_SIZES = (7, 5), ((16, 20), (56, 80))
# The share of a patch that must lie on echoes, and the share of it that may be clipped to black.
LEAST_COVER, MOST_CLIPPED = 0.98, 0.2
# Frames between the two of a pair, at most.
MOST_LAGS = 32
# A frame is compared with later ones until no patch correlates above this, in a sweep and in a calibration.
MEASURED_DOWN_TO, CALIBRATED_DOWN_TO = 0.45, 0.25
# Unrelated patches correlate this well often enough.
CHANCE = 0.25
# A pair that correlates better is one frame recorded twice.
REPEAT = 0.9999
# Between the grey levels of a sweep and of its calibration; anatomy alone adds some.
WIDEST_CONTRAST_RATIO = 4.0
# A smaller skewness is raised to this, since the regressor reads its logarithm.
LEAST_SKEWNESS = 0.1

# --- Calibrating
# The correlation down to which Gaussians are fitted. The methods use only pairs above 0.6.
FITTED_DOWN_TO = 0.4
# The likelihood is fitted out to this length.
FITTED_LENGTHS = 1.8
# A patch needs this many near pairs, and half as many far ones: (length, correlation) bounds each kind.
FEWEST_PAIRS, NEAR_PAIR, FAR_PAIR = 20, (1.0, 0.5), (0.7, 0.8)
# Pairs at about one distance that give a point of the mean curve.
FEWEST_IN_BIN = 5
# The log (noise, width, power) of a patch's curve: their deviations about those of all patches.
PRIOR_DEVIATIONS = (0.7, 0.5, 0.07)
# Independent samples that a patch's pairs are taken to be worth, against that prior.
INDEPENDENT_SAMPLES = 30
# Of a distance's standard deviation; the likelihood's curvature vanishes at the curve's flat top.
DEVIATION_LIMITS = (0.005, 1.0)

# --- Ordering the frames. Evidence and costs are in units of correlation.
# A pause gives less evidence of a turn.
LEAST_EVIDENCE = 0.005
# What a turn of the whole frame, or of one patch, must show.
COMMON_TURN, LOCAL_TURN = 0.03, 0.06
# The cost of a whole sweep backwards. It keeps two weak turns far apart from pairing up.
COST_OF_RETREAT = 0.15
# The cost of each step in which a patch moves against its frame.
COST_OF_DISSENT = 0.004
# A pair that correlates less says little of its distance.
INFORMATIVE = 0.5

# --- Fitting planes
# The share of the steps that a patch must measure to take part, and the fewest patches that must.
LEAST_SEEN, FEWEST_PATCHES = 0.5, 6
# Robust standard deviations within which a patch fits its plane, after Rousseeuw and Leroy.
INLIER_DEVIATIONS = 2.5

# --- Errors, as relative standard deviations
# The weight of the patches' scatter about the last plane. Fitted on 96 simulated sweeps.
SCATTER_WEIGHT = 0.85
# The error at a typical patch from tz, tilt and yaw. Fitted on the same sweeps.
ERROR_SHAPE = (1.0, 0.45, 0.3)
# A model of speckle has a σ / δ under the first; the second weighs the excess. Set on one real leg sweep.
SPECKLE_WIDTH, VAGUENESS_WEIGHT = 0.3, 0.5
# The bias that all patches and lags share, which nothing in a sweep shows.
UNSEEN_BIAS = 0.04
# The part of the bias that changes with the tissue, and the mm over which it does.
LOCAL_SHARE, LOCAL_LENGTH = 0.6, 3.0
# The lengths between which the model is least biased.
MIDDLE_OF_CURVE = (0.65, 1.6)
# The error of a step longer than one correlation length, where the curve saturates.
FAST_STEP_ERROR = 0.4
# A step that a smaller share of the patches measures counts as unseen.
FEW_PATCHES = 0.25
# The error, as a share of the travel, beyond which a result is unreliable.
TOLERATED_ERROR = 0.15
