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


def per_millimetre(grid: PatchGrid) -> Array:
    """Turns errors in mm at the image's edge into those of a step's six parts."""
    _, down, across = grid.reach
    return 1 / np.array([1, 1, 1, down, across, across])


def advance_error(deviation: Array, length: float) -> ErrorSource:
    """An error of each step's tz alone."""
    return ErrorSource(np.outer(deviation, np.eye(6)[2]), length)


def is_consistent(measured: Array, expected: Array, variance: Array) -> Array:
    """Laporte and Arbel's test (4), at 1%. `variance` is the measurement's plus the current estimate's."""
    return np.square(measured - expected) < ndtri(1 - SIGNIFICANCE / 2) ** 2 * variance
