"""The tuned constants of the default method.

"Simulations" are other seeds of the simulated benchmark, and "real runs" are those of the real one.
Where no origin is given, how the value was set is not recorded.

An error has six parts, each per mm of travel: (tx, ty, tz) in mm, and (tilt, yaw, roll) in mm at the
image's edge. A shared error is common to the sweep, and a local one changes with the tissue.
"""

import numpy as np

# The joint fit to the speckle
FEWEST_KEYS = 3  # steps between key frames
CURVE_TAIL = 0.4  # of the decorrelation curve; 0 would be a Gaussian
CURVE_DEVIATION = (
    0.15,
    0.15,
    0.08,
)  # how far a patch's (top, floor, log stretch) stray from what is expected
CURVE_DAMPING = 0.3  # the most that these change in an iteration
STEP_DAMPING = 0.3  # correlation lengths by which a step changes in an iteration
PAIR_REUSE = 4.0  # pairs share frames and speckle, so about this many count as one
SPEED_JERK = 0.2  # change of speed a frame, over the mean speed
TURN_JERK = np.radians(0.025)  # change of the rate of tilt or yaw a frame
# Correlation lengths lost per radian that the beams turn, (out of, in) the plane. This is about 5.5 times
# a beam's f-number, whatever its frequency.
TURNING = (25.0, 17.0)
TURNING_DEVIATION = 0.4  # relative, of their squares

# The directions of the speckle's steps. Costs are χ².
LEVEL_ERROR = 0.07  # of a zone's correlation, as a share of its range
LENIENCE = 0.5  # the weight of a misfit in which two frames are less alike than modelled
TURN_COST = 4.0  # of reversing a step of the usual size
LASTING_TURN_COST = 10.0  # of turning round for good
BRIEF_STEP_COST = 0.5  # of each step of a brief reversal
OVERCOUNTING = 2.5  # neighbouring pairs share their errors, so margins overstate the evidence by this factor
CONTRADICTION = 10.0  # what mirroring the rest of the sweep would have to gain to make it unreliable
MOST_DOUBT = 0.08  # share of the travel that is expected to be the wrong way round

# How far a hand's tilt and yaw may wander, and over what travel; wide enough for a stage and for a fan
WANDERS = np.radians(0.1 * 2.0 ** np.arange(10))
WANDER_LENGTHS = (2.0, 6.0, 18.0, 54.0)  # mm

# The speckle's errors, set on simulations, and the fit for which they hold as they stand
TISSUE_LENGTH = 6.0  # mm over which the tissue, and so the bias, changes
SPECKLE_STEP_SCATTER = np.array([0, 0, 0.04, 0.05, 0.05, 0])  # per correlation length of travel
SPECKLE_SHARED_ERROR = np.array([0.002, 0.002, 0.017, 0.028, 0.012, 0.002])
SPECKLE_LOCAL_ERROR = np.array([0.003, 0.003, 0.012, 0.022, 0.016, 0.003])
USUAL_VARIETY = 0.1  # spread of the tissue adaptation over patches and windows
USUAL_INFORMATION = 5000.0  # on the stretch, in a window
USUAL_SPREAD = 0.7  # the variance of the useful patches' places, over that of all
NOTABLE_TURNING = 0.09  # its share of the decorrelation
MOST_ADAPTATION = 0.35  # mean log stretch
# Steps are read short from this many correlation lengths on, by this share for each further one
FAST_SPECKLE, FAST_SPECKLE_ERROR = 0.95, 0.5
FASTEST_SPECKLE = 1.3  # correlation lengths a step
# What the speckle alone gave on the real runs of the kidney
PROCESSED_SPECKLE_ERROR = np.array([0.15, 0.2, 0.3, 0.15, 0.15, 0.06])

# Steps from the octave bands, set on the real runs
DECAY_WINDOW = 0.5  # standard deviation of the log decay over which a lag counts
LEAST_RISE = 0.25  # share by which the decay must still grow at twice a lag, for that lag to count fully
SLIDE_LENGTH = 4.0  # band pixels of sliding that change a picture as much as a band length of travel
SMOOTHING_STEPS = 7  # over which the correction's features are averaged
# There is anatomy if the coarsest band fades at less than this share of the finest one's rate. The real runs
# have 0.23 to 0.35, and simulated phantoms and noise 0.57 or more.
ANATOMY = 0.46
FASTEST_BANDS = 1.9  # band lengths a step; nine in ten of the knee's are under 1.5, and PLUS's spine has 2.1
SATURATED_BANDS = 2.4  # band lengths a step, at which neighbours are hardly more alike than distant frames

# Turning round, from returns to the same picture. Set between the knee's turns and the one-way real runs.
RETURN_SPACING = 0.7  # band lengths between the frames that are compared
RETURN_REACH = 10  # such frames on each side of a turn
POSSIBLE_RETURN, CLEAR_RETURN = 0.08, 0.15  # excess correlation; those have 0.18 or more, and 0.03 or less

# The bands' errors. A run is a stretch of `RUN_LENGTH`; its error is partly shared and partly local.
RUN_LENGTH = 20.0  # band lengths, about 30 mm
BAND_TISSUE_LENGTH = 7.0  # band lengths over which the tissue changes
SHARED_SHARE, LOCAL_SHARE = 0.75, 0.9  # of a run's error
BAND_STEP_SCATTER = np.array([0, 0, 0.15, 0.05, 0.05, 0])  # per band length of travel
FAST_STEP_ERROR = 0.5  # share of a step that is beyond `FASTEST_BANDS`
EXTRAPOLATION_ERROR = (
    0.4  # relative, per log ratio of a step to the calibration's fastest; set on simulations
)
SLIDE_ERROR = 0.6  # share of the travel that was put down to sliding
STRANGENESS_ERROR = 0.5  # relative error for each unit of a feature beyond the calibration's range
FEATURE_RANGE = 2.0  # standard deviations of the calibration's features that count as its range
# How far the decay's growth strays from the calibration's, and the relative error for each unit beyond that.
# Set on the real runs, as they are and with persistence added.
GROWTH_RANGE, GROWTH_ERROR = (-0.4, 0.2), 0.55
MOST_STRANGENESS = 0.25  # relative error from unusual band ratios, at which a sweep is unreliable

# Noise, set on simulations
NOISE_GROWTH = 1.15  # of the decay's rise from one lag to the next. Averaged noise has 1, and speckle up to 3
NOISE_FADING = 0.7  # as for `ANATOMY`; noise has 1, and fast, noisy speckle up to 0.55
LEAST_HAND_SLIDE = 0.5  # band pixels over a whole sweep
WHITE_NOISE = 0.15  # correlation of neighbouring pixels; speckle has over 0.5

# The scales together
MOST_TOO_FAST = 0.25  # share of the travel

# Changes in the scanner's processing since the calibration, set on simulations
NULL_DEPTH_NOISE = 0.02  # log ratio that tissue alone gives
BLENDING_ERROR = 0.7  # relative error of length per log ratio of the nulls' depth
MOST_FILLING = 0.25  # log ratio
GRAIN_NOISE = 0.08  # log ratio that tissue alone gives in plain speckle
PROCESSED_GRAIN_NOISE = 0.25  # and that it adds in the real runs
SMOOTHING_ERROR = 0.35  # relative error of length per log ratio of the grain beyond that
MOST_SMOOTHING = 0.2  # log ratio beyond it
# Standard errors of evidence for blending. Sweeps without any gave up to 2.7, or 3.9 where a running average
# was undone too strongly. Blending that shortens a sweep by 15 to 20% gave 2 to 6, and more gave 8 or more.
POSSIBLE_BLENDING, CLEAR_BLENDING = 2.0, 4.5
POSSIBLE_BLENDING_ERROR = 0.06  # relative error of length for each standard error between the two
# A weak running average before compression passes for a weaker one after it, and is only partly undone.
# Clipped nulls hide that, so a weight under the first figure gives the relative error of the second.
WEAK_PERSISTENCE, WEAK_PERSISTENCE_ERROR = 0.3, 0.13
MOST_SPEED_CHANGE = 0.25  # log ratio, where frames are blended
SPEED_ERROR = (
    0.7  # relative error of length per log ratio of speed, where frames are blended before compression
)
