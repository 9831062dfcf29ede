"""The blur of the last level. Blur costs accuracy, so it is the least that noise, slices and grids need."""

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.optimisation import thresholds

_COARSENINGS = np.geomspace(1, 400, 60)


def kept_variance(grid: Grid, resolutions: Array) -> Array:
    """The share of `grid`'s white noise that is left at (..., 3) resolutions."""
    return (grid.spacing / np.sqrt(4 * np.pi * (resolutions - grid.blur))).prod(axis=-1)


def quiet_resolution(grid: Grid, noise: float, gradients: Array) -> float:
    """The finest resolution (mm²) at which white noise does not swamp these (3, n) gradients per mm."""
    resolutions = grid.resolution.min() * _COARSENINGS
    by_axis = np.maximum(resolutions[:, None], grid.resolution)
    of_noise = noise**2 * kept_variance(grid, by_axis) * (0.5 / (by_axis - grid.blur)).sum(axis=1)
    return float(
        np.interp(-thresholds.NOISE_SHARE * np.square(gradients).sum(axis=0).mean(), -of_noise, resolutions)
    )


def grid_locks(
    grids: tuple[Grid, Grid], sampled_to_interpolated: Array, points: Array
) -> tuple[Array, Array]:
    """For each axis of each grid, 0..1: how far its voxels keep step with an axis of the other.

    Interpolation errors are then alike all over the volume, and draw the grids into line.
    """
    first, second = (
        _phasors(map_points(grid.from_ras @ matrix, points))
        for grid, matrix in zip(grids, (np.eye(4), sampled_to_interpolated), strict=True)
    )
    together = np.vecdot(first[:, None], np.array([second, second.conj()])[:, None])
    coherence = np.abs(together).max(axis=0) / points.shape[1]
    locks = np.interp(coherence, thresholds.LOCKING_COHERENCE, (0, 1))
    return locks.max(axis=1), locks.max(axis=0)


def _phasors(indices: Array) -> Array:
    angles = np.float32(2 * np.pi) * indices
    return np.cos(angles) + 1j * np.sin(angles)  # ten times faster than a complex exponential


def fine_resolution(grid: Grid, partner: Grid, to_partner: Array, least: float, locks: Array) -> Array:
    """The resolution along each of `grid`'s axes."""
    matched = thresholds.MATCH * partner.resolution_along((to_partner @ grid.to_ras)[:3, :3])
    unlocked = grid.resolution + thresholds.UNLOCKING_BLUR * locks * grid.spacing**2
    return np.maximum(np.maximum(matched, unlocked), least)
