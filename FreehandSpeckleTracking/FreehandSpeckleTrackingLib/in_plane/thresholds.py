"""The tuned constants of comparing and aligning frames.

"Real runs" are those of the real benchmark. Where no origin is given, how the value was set is not recorded.
"""

import numpy as np

# Alignment
SEARCH_RANGE = (1 / 8, 1 / 4)  # shares of the image's depth and width by which a frame may have slid
FAR_PEAK_PENALTY = 0.3  # share of a correlation peak's height that is forfeit at the edge of that range
SETTLED_SHIFT = 0.2  # binned pixels of change below which patches are not cut anew
ACCELERATION = np.array([0.15, 0.08, 0.003])  # mm, mm and radians a frame, a frame
LARGEST_STEP = np.array([2.0, 1.0, 0.03])  # mm, mm and radians
BAND_ALIGNMENT_LAGS = 5  # how many of the shortest lags measure sliding; 6 frames outlast compound imaging
BAND_MOTION_ERROR = np.array([1.0, 0.5, 0.03])  # band pixels, band pixels and radians, for one pair

# The speckle's scale
HOLDS_ECHOES = 0.4  # share of the full contrast at which a patch counts
KEY_SPACING = 0.32  # correlation lengths; closer frames add cost and no information
DOUBTFUL_STEP = 0.45  # median correlation; just above anything that can count as unrelated
UNRELATED = 0.2  # correlation of the median patch
SUDDEN_DROP = 0.35  # of the usual such correlation nearby
TOO_FAINT = 0.44  # correlation of the upper quartile, over several frames

# The octave bands. Distance goes as decay^exponent, where decay is -ln(correlation). The exponent is the one
# at which skipping every other frame leaves the leg's and kidney's lengths unchanged. Decays from 0.75 to 1.3
# times these change the real runs' errors by about a point.
BAND_DECAY = np.array([0.55, 0.35, 0.22])
DECAY_EXPONENT = 1.3
CORRELATION_LIMITS = (0.03, 0.999)

# Loss of track in the bands, set between the real runs' fastest steps and their recordings' skips
CHANCE_CORRELATION = 0.2  # mean of the two finest bands
JUMP_RATIO = 3.5  # times the usual step nearby
JUMP_FADING = 0.12  # such a step is a jump if distant frames are less alike than its own by under this much
LEAST_FADING = (
    0.06  # fall in correlation from neighbouring to distant frames; noise over a fixed pattern has none
)
STEADY_PICTURE = 0.6  # correlation above which a picture that does not fade is still, and not noise
LEAST_FILLED = 0.03  # share of the picture beyond the near field that must hold echoes
DIM = 0.4  # share of the usual brightness below which a frame that cannot be followed shows no tissue
SHORTEST_RUN = 6  # related frames; fewer between two losses may be anything

# Bridging a loss
FEWEST_FRAMES = 8
LONGEST_BRIDGE = 4.0  # mm
LONGEST_BRIDGE_FRAMES = 20
LEAST_TRAVEL = 1.0  # correlation lengths
LEAST_FOLLOWED = 0.15  # share of a broken sweep's frames that its longest part must hold
MOST_LEFT_OUT = 0.03  # share of the frames with tissue that may be left out without alarm
BRIDGE_ERROR = np.array([0.3, 0.2, 0.6, 0.02, 0.02, 0.01])  # mm or radians per mm bridged
