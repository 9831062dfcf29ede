"""The tuned constants of the verdict on a trajectory. How they were set is not recorded."""

import numpy as np

LEAST_EXTENT = 1.5  # correlation lengths out of the plane, below which there is no volume
CLEAR_PACE = 0.05  # correlation lengths a frame; noise alone gives less
LEAST_NET_TRAVEL = 0.15  # of the sweep's extent, below which its direction is unclear
NOTABLE_ERROR = 0.15  # half the interval of the sweep's length, over that length
WORST_ERROR = 0.5  # the largest RMS error of a frame, over the distance travelled
DECISIVE = 12.0  # χ² by which a tracker must prefer one direction
DISAGREEMENT = 1.5  # times the χ² that a tracker and the pictures exceed once in 10,000 sweeps
UNKNOWN_JUMP = np.array(
    [50.0, 50.0, 50.0, 0.3, 0.3, 0.3]
)  # mm and radians, across a loss that a tracker spans

# A tracker alone
LEAST_TRACKED_EXTENT = 5.0  # position errors that the sweep must span; the error alone spans about this much
LEAST_PLACED = 0.5  # of the frames

# Live
GAUGE_STEPS = 3  # whose median is the speed, so a change shows after two frames
USUAL_CURVE = (0.96, 0.05)  # the speckle's correlation at no distance and at any, as in the simulations
LIVE_WINDOW = 40  # frames that each running fit takes
LIVE_REFIT = 8  # frames between running fits
LIVE_DELAY = 4  # frames that must follow a step before it is settled
