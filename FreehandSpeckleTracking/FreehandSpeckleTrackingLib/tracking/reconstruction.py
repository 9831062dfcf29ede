"""A tracked sweep as the command saves it: the trajectory, its place in the patient, and how it was made."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.geometry.patient_orientation import NOT_ORIENTED, Placement
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume

_KIND, _VERSION = "reconstruction", 1


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Points and masks are in the saved volume's RAS, which is the first frame's mm if `placement` is None.

    frames: each frame's number in the recording.
    settings: every choice that made the result; never a file's name.
    """

    trajectory: Trajectory
    frames: Array
    placement: Placement | None
    settings: dict[str, Any]

    @property
    def frame_to_ras(self) -> Array:
        return np.eye(4) if self.placement is None else np.array(self.placement.frame_to_ras)

    @property
    def poses(self) -> Array:
        """(n, 4, 4) from each frame's mm to the volume's RAS."""
        return self.frame_to_ras @ self.trajectory.poses

    @property
    def orientation(self) -> str:
        if self.placement is None:
            return NOT_ORIENTED
        return self.placement.describe(self.trajectory.settings.direction)

    def distance(self, points_ras: ArrayLike) -> Measurement:
        points = as_numbers(points_ras, (2, 3), "The line's ends")
        return self.trajectory.distance(*transform_points(self.frame_to_ras.T, points))

    def volume_of(self, mask: Volume) -> Measurement:
        return self.trajectory.volume_of(Volume(mask.array, self.frame_to_ras.T @ mask.ijk_to_ras))

    def key_figures(self) -> dict[str, Any]:
        """The columns of a batch's summary."""
        path = self.trajectory
        figures: dict[str, Any] = {"frames": len(self.frames), "frames_placed": int(path.placed.sum())}
        if path.placed.any():
            lengths = path.length.value, *path.length.interval, np.nanmax(path.frame_error)
            names = "length_mm", "length_low_mm", "length_high_mm", "largest_error_mm"
            figures |= {name: round(float(mm), 3) for name, mm in zip(names, lengths, strict=True)}
        return figures

    def lines(self) -> tuple[str, ...]:
        path, placed = self.trajectory, self.frames[self.trajectory.placed]
        if not len(placed):
            return ("No frame was placed, so there is no volume.",)
        return (
            f"Placed {len(placed)} of {len(self.frames)} frames, from {placed[0]} to {placed[-1]}.",
            f"Sweep length: {describe(path.length, 'mm')}.",
            f"Expected error of a frame's position: up to {np.nanmax(path.frame_error):.1f} mm.",
            self.orientation,
        )

    def to_json(self) -> str:
        verdict = self.trajectory.verdict
        content = {
            "reliable": verdict.reliable,
            **asdict(verdict),
            "summary": self.key_figures(),
            "settings": self.settings,
            "orientation": self.orientation,
            "placement": self.placement and asdict(self.placement),
            "frames": self.frames,
            "trajectory": json.loads(self.trajectory.to_json()),
        }
        return dump_document(_KIND, _VERSION, content)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Reconstruction":
        content = parse_document(text, _KIND, _VERSION)
        trajectory = Trajectory.from_json(json.dumps(content["trajectory"]))
        placement = content["placement"] and Placement(**content["placement"])
        return cls(trajectory, np.array(content["frames"], int), placement, content["settings"])


def describe(measurement: Measurement, unit: str) -> str:
    """With enough decimals to show the interval."""
    decimals = int(np.clip(1 - np.floor(np.log10(max(2 * measurement.deviation, 1e-9))), 1, 4))
    value, low, high = (f"{number:.{decimals}f}" for number in (measurement.value, *measurement.interval))
    return f"{value} {unit} (95% interval {low} to {high})"
