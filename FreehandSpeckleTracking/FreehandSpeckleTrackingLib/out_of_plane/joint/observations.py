"""The correlations that the joint fit explains."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.in_plane.speckle_matching import KEY_LAGS
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import FEWEST_KEYS
from ImagePoseLib.arrays import Array


@dataclass(frozen=True, eq=False)
class Observations:
    """Patch correlations between key frames, as `[first key, lag, patch]`; NaN where there is none.

    keys: places among the followed frames. durations, lost: of the steps between keys.
    curvature: minus the correlation's second derivative across the beams, per pixel².
    swing: radians by which the beams through a patch turned in the plane. echo: `[key, patch]`.
    """

    grid: PatchGrid
    keys: Array
    lags: tuple[int, ...]
    durations: Array
    lost: Array
    correlation: Array
    curvature: Array
    swing: Array
    echo: Array

    def between_keys(self, values: Array) -> Array:
        """The sums over each step between keys of values for each step between frames."""
        return _between(self.keys, values)


def observe(motion: InPlaneMotion) -> Observations | None:
    """None if the speckle was not followed over enough key frames."""
    if motion.fine is None or motion.keys is None or len(keys := motion.keys.keys) < 2:
        return None
    lost = _between(keys, motion.fine.lost) > 0
    if np.count_nonzero(~lost) < FEWEST_KEYS:
        return None
    slides = pair_sums(_between(keys, motion.fine.in_plane), KEY_LAGS).astype(np.float32)
    return Observations(
        motion.grid,
        keys,
        KEY_LAGS,
        _between(keys, motion.durations),
        lost,
        np.where((pair_sums(lost, KEY_LAGS) > 0)[..., None], np.float32(np.nan), motion.keys.correlation),
        np.nan_to_num(motion.keys.curvature),
        slides @ motion.grid.swing_basis.T.astype(np.float32),
        motion.keys.echo[:-1],
    )


def _between(keys: Array, values: Array) -> Array:
    return np.add.reduceat(values[: keys[-1]] * 1.0, keys[:-1])
