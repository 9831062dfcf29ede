"""The tuned constants of the pyramid and the optimiser.

Those of the mutual information were chosen by trial on other seeds of the pairs that
`Testing.Benchmarks.registration_coverage` simulates; the trials were not recorded. Those of local correlation
were set on the pairs of `Testing.Benchmarks.registration_weak_pairs`.
"""

from typing import NamedTuple

# The pyramid.
COARSE_DETAILS = 28  # the coarse blur is the smaller image's width over this
LARGEST_WIDTH_RATIO = 2.5  # but it is no finer than for an image this many times narrower than the larger
MIDDLE_PER_COARSE = 0.4
MIDDLE_POINTS = 8_000
FEWEST_POINTS = 100

# How sharp the last level of the mutual information may be.
NOISE_SHARE = 0.35  # of the squared gradient, which white noise may make up
MATCH = 0.5  # of the other image's resolution, in mm²
UNLOCKING_BLUR = 0.45  # voxels², for grids that keep step
LOCKING_COHERENCE = (0.1, 0.5)  # of two grids' phases: free below, locked above


class Schedule(NamedTuple):
    """How one level is fitted. Lengths are in its reach, over which the measure is about quadratic."""

    bins: int
    precision: float  # stop when the score is within this share of its own sampling deviation
    most_steps: int
    redraw_beyond: float  # after a longer move, the overlap's points are chosen afresh


COARSE = Schedule(16, 1.0, 20, 1.5)
MIDDLE = Schedule(24, 1.0, 20, 1.5)
FINE = Schedule(40, 0.25, 40, 3.0)
LOCAL_FINE = Schedule(24, 0.5, 20, 2.0)
MOST_REDRAWS = 3
LONGEST_STEP = 2.0  # reaches
COARSE_THINNING = 3  # the coarse level uses one of so many of the middle level's points
FINE_POINTS = (16_000, 40_000)
VOXELS_PER_POINT = 3
LEAST_OVERLAP = 0.25  # more points are drawn to make up for a small overlap, down to this one
LEAST_COVERAGE = 0.97  # share of a smoothed voxel that must be data
EDGE_MARGIN = 1.5  # standard deviations of the smoothing that are left out at the edge of the view


class LocalScale(NamedTuple):
    """One level of local correlation. Lengths are in `Pyramid.local_scale`."""

    blur: float
    match: float  # the least variance, in the coarser image's; a PET is blurrier than its voxels
    window: float
    points: tuple[int, int]  # the fewest and the most


# A middle blur of 0.45 leaves the thigh a second optimum, 9 mm along its axis. At the fine level, windows
# of 2.2 to 3 and blurs of 0.22 to 0.38 change PET / CT's mean error by under 0.3 mm.
LOCAL_SCALES = {
    "middle": LocalScale(0.7, 3.5, 5.0, (8_000, 16_000)),
    "fine": LocalScale(0.33, 1.7, 2.6, (16_000, 60_000)),
}
WINDOW_POINTS = 48  # at 32, the seed changes PET / CT's result by over 1 mm
LOCAL_FLAT_SHARE = 3.0  # nearly even sampling, so that every window has points; 0.7 to 30 do about as well
BLUR_BEFORE_EQUALISING = 0.3  # share of the fine level's variance
AIR = -200  # Hounsfield units at the coarse blur; at -300 PET / CT's mean error is 0.7 mm larger
LEAST_TISSUE = 0.15  # share of the points; if less is denser than air, the air stays. Not varied

# BFGS.
POWELL_DAMPING = 0.2  # the textbook value
CURVATURE_LIMITS = (0.1, 10)  # of the first estimate, relative to the scores' outer product
PROBED_DEVIATIONS = 3  # half the span of the central differences
PROBE_LIMITS = (0.02, 0.5)  # of that span, in the level's blur
