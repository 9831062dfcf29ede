"""What the joint method knows of a probe."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib.arrays import Array


def falloff(squared: Array, tail: float) -> tuple[Array, Array]:
    """The curve at x², and minus its slope over x. It is e^-1/2 at 1, and Gaussian as `tail` nears 0."""
    rate = float(np.expm1(tail / 2))
    base = 1 + rate * squared
    value = base ** (-1 / tail)
    return value, 2 * rate / tail * value / base


def inverse_falloff(value: Array, tail: float) -> Array:
    """The x² at which the curve has this value."""
    return (value**-tail - 1) / np.expm1(tail / 2)


Six = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Regime:
    """tail: of the decorrelation curve; 0 would be a Gaussian.
    freedom: how far a patch's (top, floor, stretch) stray from what is expected of them.
    turning: correlation lengths lost per radian that the beams turn, (out of, in) the plane.
    speckle: if not, patches follow their own anatomy in the plane, and their differences are not tilt.
    turn_cost: the evidence, as χ², that it takes to believe that the probe turned round for good.
    shared_error, local_error: of (tx, ty, tz) in mm, and of (tilt, yaw, roll) in mm at the image's
        edge, per mm of travel. One is common to the sweep; the other changes with the tissue.
    """

    tail: float
    freedom: tuple[float, float, float]
    turning: tuple[float, float]
    speckle: bool
    turn_cost: float
    shared_error: Six
    local_error: Six


# Speckle proper. A beam's sensitivity to turning is about 5.5 times its f-number, whatever its frequency.
SPECKLE = Regime(
    tail=0.4,
    freedom=(0.15, 0.15, 0.08),
    turning=(25.0, 17.0),
    speckle=True,
    turn_cost=10.0,
    shared_error=(0.002, 0.002, 0.017, 0.028, 0.012, 0.002),
    local_error=(0.003, 0.003, 0.012, 0.022, 0.016, 0.003),
)

# The tissue's own texture, for scanners whose averaging or compounding outlasts the speckle.
TEXTURE = Regime(
    tail=0.7,
    freedom=(0.07, 0.07, 0.3),
    turning=(0.0, 0.0),
    speckle=False,
    turn_cost=30.0,
    shared_error=(0.06, 0.1, 0.12, 0.01, 0.015, 0.005),
    local_error=(0.1, 0.06, 0.12, 0.04, 0.04, 0.02),
)


@dataclass(frozen=True, eq=False)
class JointModel:
    """widths: each patch's correlation length in mm. nominal: its sharpness in the calibration sweep.
    first_lag: frames after which the scanner's averaging is over. null_depth: as in `Course`.
    own_error: the calibration's own standard deviation, in the units of a regime's errors.
    response: the gain and exponent of speed by which a fitted advance is corrected.
    """

    grid: PatchGrid
    regime: Regime
    first_lag: int
    null_depth: float
    widths: Array
    nominal: Array
    own_error: Array
    response: tuple[float, float] = (1.0, 0.0)

    def to_dict(self) -> dict[str, Any]:
        grid = {name: getattr(self.grid, name) for name in ("size", "layout", "binning")}
        return vars(self) | {"grid": grid, "regime": asdict(self.regime)}

    @classmethod
    def from_dict(cls, content: dict[str, Any], region: Region) -> "JointModel":
        def with_tuples(entries: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in entries.items()}

        parts = with_tuples(content)
        parts["grid"] = PatchGrid(region, **with_tuples(content["grid"]))
        parts["regime"] = Regime(**with_tuples(content["regime"]))
        for name in ("widths", "nominal", "own_error"):
            parts[name] = np.array(content[name], dtype=float)
        return cls(**parts)
