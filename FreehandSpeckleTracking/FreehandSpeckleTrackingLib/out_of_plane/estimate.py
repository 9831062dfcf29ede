"""What the tracking methods share: their result, and their test for outliers."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.uncertainty.propagation import ErrorSource
from ImagePoseLib.arrays import Array

SIGNIFICANCE = 0.01


class Estimate(NamedTuple):
    out_of_plane: Array  # (frames - 1, 3) steps of tz, tilt and yaw, with net motion along +z
    error_sources: tuple[ErrorSource, ...]
    grid: PatchGrid
    patch_use: Array  # (frames, patches of the grid): the share of the candidates that was fused
    reasons: tuple[str, ...]


def is_consistent(measured: Array, expected: Array, variance: Array) -> Array:
    """Laporte and Arbel's test (4), at 1%. `variance` is the measurement's plus the current estimate's."""
    return np.square(measured - expected) < ndtri(1 - SIGNIFICANCE / 2) ** 2 * variance
