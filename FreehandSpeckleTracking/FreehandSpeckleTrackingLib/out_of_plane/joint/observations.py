"""The correlations that the joint fit explains."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.alignment import match_pairs
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.in_plane.motion import Course
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import Regime
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress

_KEY_SPACING = 0.32  # correlation lengths; closer frames add cost and no information
_LAG_MULTIPLES = (1, 1.33, 1.67, 2, 3, 4, 6, 9, 13)
_LAG_COUNT = 7


@dataclass(frozen=True, eq=False)
class Observations:
    """Patch correlations between key frames, as `[first key, lag, patch]`; NaN where there is none.

    keys: places in the course. durations, blind: of the steps between keys.
    curvature: minus the correlation's second derivative across the beams, per pixel².
    swing: radians by which the beams through a patch turned in the plane. echo: `[key, patch]`.
    """

    grid: PatchGrid
    keys: Array
    lags: tuple[int, ...]
    durations: Array
    blind: Array
    correlation: Array
    curvature: Array
    swing: Array
    echo: Array


def observe(course: Course, regime: Regime, progress: Progress) -> Observations:
    grid, keys = course.speckle.grid, _key_frames(course)
    lags = tuple(sorted({round(course.first_lag * multiple) for multiple in _LAG_MULTIPLES})[:_LAG_COUNT])
    in_plane, durations, blind = (
        np.add.reduceat(values * 1.0, keys[:-1])
        for values in (course.in_plane, course.durations, course.blind)
    )
    motion = pair_sums(in_plane, lags)
    matches = match_pairs(course.speckle, course.pictures[keys], lags, motion, progress, rigid=regime.speckle)
    correlation = matches.correlation
    correlation[pair_sums(blind, lags) > 0] = np.nan
    curvature = -np.nan_to_num(matches.curvature[..., 1])
    swing = motion.astype(np.float32) @ grid.swing_basis.T.astype(np.float32)
    return Observations(grid, keys, lags, durations, blind > 0, correlation, curvature, swing, matches.echo)


def _key_frames(course: Course) -> Array:
    """Frames about evenly spaced in distance, so that slow stretches and pauses reach as far as fast ones."""
    spacing = min(_KEY_SPACING / course.first_lag, course.pace.sum() / 12)
    keys, travelled = [0], 0.0
    for step, pace in enumerate(course.pace[:-1].tolist()):
        travelled += pace
        if travelled + course.pace[step + 1] / 2 >= spacing or course.blind[step : step + 2].any():
            keys.append(step + 1)
            travelled = 0.0
    return np.array([*keys, len(course.pace)])
