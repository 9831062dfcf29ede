"""What the joint method knows of a probe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import CURVE_TAIL
from ImagePoseLib.arrays import Array

_RATE = float(np.expm1(CURVE_TAIL / 2))
_ARRAYS = ("widths", "nominal", "own_error", "local_error")


def falloff(squared: Array) -> tuple[Array, Array]:
    """The decorrelation curve at x², and minus its slope over x. It is e^-1/2 at 1, and nearly Gaussian."""
    base = 1 + _RATE * squared
    value = base ** (-1 / CURVE_TAIL)
    return value, 2 * _RATE / CURVE_TAIL * value / base


def inverse_falloff(value: Array) -> Array:
    """The x² at which the curve has this value."""
    return (value**-CURVE_TAIL - 1) / _RATE


@dataclass(frozen=True, eq=False)
class SpeckleModel:
    """widths: each patch's correlation length in mm. nominal: its sharpness in the calibration sweep.
    gain: by which a fitted advance is corrected.
    own_error, local_error: the calibration's own standard deviation, and that which changes with the tissue,
        in the units of `thresholds.SPECKLE_SHARED_ERROR`.
    own_sweep: whether it measures the very sweep that it was learnt from.
    """

    grid: PatchGrid
    widths: Array
    nominal: Array
    own_error: Array
    local_error: Array
    gain: float = 1.0
    own_sweep: bool = False

    @property
    def width(self) -> float:
        """The usual correlation length, in mm."""
        return float(np.median(self.widths))

    def to_dict(self) -> dict[str, Any]:
        grid = {name: getattr(self.grid, name) for name in ("size", "layout", "binning")}
        return {"grid": grid, "gain": self.gain} | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_dict(cls, content: dict[str, Any], region: Region) -> "SpeckleModel":
        grid = PatchGrid(region, **{name: tuple(pair) for name, pair in content["grid"].items()})
        widths, nominal, own_error, local_error = (np.array(content[name], float) for name in _ARRAYS)
        return cls(grid, widths, nominal, own_error, local_error, content["gain"])
