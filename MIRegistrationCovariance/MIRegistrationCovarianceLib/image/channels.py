"""The channels that local correlation compares: equalised grey values, and the size of their gradient."""

from dataclasses import replace

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image import thresholds
from MIRegistrationCovarianceLib.image.grid import Grid

_QUANTILES = np.linspace(0, 1, 33)
_SURVEYED = 20_000
_TABLE = 4_096


def equalised(grid: Grid) -> Grid:
    """Grey values part of the way to a flat histogram: the slope of the map is a root of their density.

    This brings out fat and muscle in a CT, and the tissue around a hot spot in a PET.
    """
    stride = (grid.values.size // _SURVEYED) | 1
    survey = grid.values.ravel()[::stride]
    if grid.coverage is not None and (is_data := grid.coverage.ravel()[::stride] > 0.5).any():
        survey = survey[is_data]
    survey = np.sort(survey)
    knots = np.unique([0, *np.quantile(survey, _QUANTILES), 1])
    counts = np.diff(np.searchsorted(survey, knots, "right")) + 1
    levels = np.append(
        0, np.cumsum(counts**thresholds.EQUALISING * np.diff(knots) ** (1 - thresholds.EQUALISING))
    )
    table = np.interp(np.linspace(0, 1, _TABLE), knots, levels / levels[-1]).astype(np.float32)
    return replace(grid, values=table.take((grid.values * (_TABLE - 1) + 0.5).astype(np.intp), mode="clip"))


def gradient_size(grid: Grid, length: float) -> Grid:
    """The change of value over `length` mm in the steepest direction."""
    return replace(grid, values=np.sqrt(squared_gradient(grid)) * np.float32(length))


def squared_gradient(grid: Grid) -> Array:
    """Per mm², at each voxel."""
    k, j, i = np.gradient(grid.values, *grid.spacing[::-1].tolist())
    return k * k + j * j + i * i
