"""What the joint method knows of a probe."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.joint.regimes import Regime
from FreehandSpeckleTrackingLib.patches import PatchGrid
from FreehandSpeckleTrackingLib.region import Region
from ImagePoseLib.arrays import Array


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
