"""What a calibration keeps of each of its sweeps, so that it can be extended without them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.calibration import thresholds
from FreehandSpeckleTrackingLib.calibration.band_fit import Stretch
from FreehandSpeckleTrackingLib.calibration.decorrelation_curves import Curve
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import RUN_LENGTH
from FreehandSpeckleTrackingLib.preprocessing.processing import Processing


@dataclass(frozen=True, eq=False)
class SweepRecord:
    """route: "step", "poses" or "length". fingerprint: recognises the sweep.
    travel, speed: in mm, and in mm a frame. brightness: the grey level of its echoes. Each is 0 if unknown.
    speckle: None if it was not followed. stretches: the octave bands' samples, if they can measure tissue.
    note: on the tracker's lag, if one was corrected.
    """

    route: str
    fingerprint: int
    travel: float
    speed: float
    brightness: float
    processing: Processing
    speckle: SpeckleModel | None
    stretches: tuple[Stretch, ...]
    curves: tuple[Curve, ...]
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "processing": asdict(self.processing),
            "speckle": self.speckle and self.speckle.to_dict(),
            "stretches": [asdict(stretch) for stretch in self.stretches],
            "curves": [asdict(curve) for curve in self.curves],
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any], region: Region) -> "SweepRecord":
        parts: dict[str, Any] = {
            "processing": Processing(**content["processing"]),
            "speckle": content["speckle"] and SpeckleModel.from_dict(content["speckle"], region),
            "stretches": tuple(Stretch(**_with_arrays(stretch)) for stretch in content["stretches"]),
            "curves": tuple(Curve(**_with_arrays(curve)) for curve in content["curves"]),
        }
        return cls(**content | parts)

    @classmethod
    def from_version_1(cls, content: dict[str, Any], region: Region) -> "SweepRecord":
        """Version 1 held one model, of the speckle or of the tissue's wider texture."""
        old = content["joint"]
        extra = {"local_error": old["regime"]["local_error"], "gain": old["response"][0]}
        model = SpeckleModel.from_dict(old | extra, region)
        stretches: tuple[Stretch, ...] = ()
        if not old["regime"]["speckle"]:
            count = 10 * thresholds.MIGRATED_RUNS
            travel = thresholds.MIGRATED_RUNS * RUN_LENGTH * thresholds.BAND_LENGTH_PER_WIDTH * model.width
            doubt = float(np.hypot(thresholds.MIGRATION_ERROR, model.own_error[2]))
            samples = (
                np.full(count, RUN_LENGTH / 10),
                np.tile(thresholds.USUAL_FEATURES, (count, 1)),
                np.array([travel]),
            )
            stretches = (Stretch(*samples, np.full(6, np.nan), 0.0, doubt),)
        return cls(
            content["route"],
            content["fingerprint"],
            0.0,
            0.0,
            0.0,
            Processing(null_depth=0.0 if stretches else old["null_depth"]),
            None if stretches else model,
            stretches,
            tuple(Curve(**_with_arrays(curve)) for curve in content["depth_curves"]),
        )


def _with_arrays(entries: dict[str, Any]) -> dict[str, Any]:
    return {
        key: np.array(value, float) if isinstance(value, list) else value for key, value in entries.items()
    }
