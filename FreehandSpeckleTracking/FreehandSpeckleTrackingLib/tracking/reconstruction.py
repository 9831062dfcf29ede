"""From sweeps to a volume, for the command and the scene alike, and the result that both of them save."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.compounding.compound import compound
from FreehandSpeckleTrackingLib.errors import Untrackable
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patient_orientation import IN_TRACKER_SPACE, NOT_ORIENTED, Placement
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers.synchronisation import synchronise
from FreehandSpeckleTrackingLib.tracking.from_tracker import to_tracker
from FreehandSpeckleTrackingLib.tracking.track import track
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.deformation import deformation
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement, measure_ellipsoid, scanned
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import PositionError, Volume

NEEDS_POSITIONS = "Calibration needs positions as well as orientations: columns x, y and z."
_JOINED = "Only the tracker joins the sweeps. Check by eye that they meet, as the patient may have moved."
_KIND, _VERSION = "reconstruction", 2
# The margin of the sweep's length, as a share of it, beyond which a green tick would promise too much.
# It is a convention, and was not tuned.
_ROUGH = 0.2


class Headline(NamedTuple):
    """`grade` is "reliable", "imprecise" or "unreliable"."""

    grade: str
    line: str
    next_step: str


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A tracked sweep with its place in the saved volume's RAS, in which points and masks are given.

    frames: each frame's number in the recording.
    settings: every choice that made the result; never a file's name.
    to_ras: from the trajectory's coordinates, if a tracker gave the volume its place. Otherwise RAS is the
        first frame's mm, turned by the `placement` if there is one.
    joined: the further sweeps in the same volume.
    """

    trajectory: Trajectory
    frames: Array
    placement: Placement | None
    settings: dict[str, Any]
    to_ras: Array | None = None
    joined: tuple["Reconstruction", ...] = ()

    @property
    def parts(self) -> tuple["Reconstruction", ...]:
        return (replace(self, joined=()), *self.joined) if self.joined else (self,)

    @property
    def in_tracker_space(self) -> bool:
        return self.to_ras is not None and self.placement is None

    @property
    def frame_to_ras(self) -> Array:
        """From the trajectory's coordinates."""
        if self.to_ras is not None:
            return self.to_ras
        return np.eye(4) if self.placement is None else np.array(self.placement.frame_to_ras)

    @property
    def poses(self) -> Array:
        """(n, 4, 4) from each frame's mm to the volume's RAS."""
        return self.frame_to_ras @ self.trajectory.poses

    @cached_property
    def verdict(self) -> Verdict:
        """Of all the sweeps."""
        if not self.joined:
            return self.trajectory.verdict
        verdicts = list(enumerate((part.trajectory.verdict for part in self.parts), 1))
        return Verdict(
            tuple(f"Sweep {number}: {reason}" for number, one in verdicts for reason in one.reasons),
            (*(f"Sweep {number}: {note}" for number, one in verdicts for note in one.notes), _JOINED),
        )

    @property
    def orientation(self) -> str:
        if self.placement is None:
            return IN_TRACKER_SPACE if self.in_tracker_space else NOT_ORIENTED
        return self.placement.describe(self.trajectory.settings.direction)

    def distance(self, points_ras: ArrayLike) -> Measurement:
        """The mm between two points."""
        points = as_numbers(points_ras, (2, 3), "The line's ends")
        found = [part.trajectory.distance(*part._in_path(points)) for part in self._placed_parts]
        return replace(_least_certain(found), touches_edge=not self._scanned(points))

    def ellipsoid(self, axes_ras: ArrayLike) -> Measurement:
        """The mL of the ellipsoid whose three diameters have these (3, 2, 3) ends."""
        axes = as_numbers(axes_ras, (3, 2, 3), "The axes' ends")
        found = [
            measure_ellipsoid(part.trajectory.errors, part.trajectory.outline, part._in_path(axes))
            for part in self._placed_parts
        ]
        return replace(_least_certain(found), touches_edge=not self._scanned(axes.reshape(-1, 3)))

    def volume_of(self, mask: Volume) -> Measurement:
        """The mL that a mask fills. It counts as touching the edge unless one sweep holds all of it."""
        found = [
            part.trajectory.volume_of(Volume(mask.array, np.linalg.inv(part.frame_to_ras) @ mask.ijk_to_ras))
            for part in self._placed_parts
        ]
        return replace(_least_certain(found), touches_edge=all(one.touches_edge for one in found))

    def position_error(self, volume: Volume) -> PositionError:
        """How unsure the places of this volume's voxels are, which a registration adds to its own error."""
        points, covariances = [], []
        for part in self._placed_parts:
            path, to_ijk = part.trajectory, np.linalg.inv(volume.ijk_to_ras) @ part.frame_to_ras
            places, errors = deformation(path.errors, path.outline, rigid_too=bool(self.joined))
            points.append(transform_points(to_ijk, places))
            covariances.append(to_ijk[:3, :3] @ errors @ to_ijk[:3, :3].T)
        return PositionError(np.concatenate(points), np.concatenate(covariances))

    def headline(self) -> Headline:
        """The verdict in one line, and what to do next."""
        if not self.verdict.reliable:
            return Headline(
                "unreliable", "Unreliable: do not measure on this volume", self.verdict.reasons[0]
            )
        lengths = [part.trajectory.length for part in self.parts]
        size = f"the sweep's length is {lengths[0].brief('mm')}"
        if self.joined:
            size = f"{len(lengths)} sweeps in one volume"
        if self.settings["tracker"] != "poses" and lengths[0].interval[1] > (1 + _ROUGH) * lengths[0].value:
            advice = (
                "Read each measurement with its interval. To narrow it, calibrate from this sweep's length."
            )
            return Headline("imprecise", f"Rough: {size}", advice)
        advice = _JOINED if self.joined else "Check the anatomy by eye, then measure."
        return Headline("reliable", f"Reliable: {size}", advice)

    def key_figures(self) -> dict[str, Any]:
        """The columns of a batch's summary; of the first sweep, if there are several."""
        path = self.trajectory
        figures: dict[str, Any] = {"frames": len(self.frames), "frames_placed": int(path.placed.sum())}
        if path.placed.any():
            lengths = path.length.value, *path.length.interval, np.nanmax(path.frame_error)
            names = "length_mm", "length_low_mm", "length_high_mm", "largest_error_mm"
            figures |= {name: round(float(mm), 3) for name, mm in zip(names, lengths, strict=True)}
        return figures

    def lines(self) -> tuple[str, ...]:
        """The summary, a sentence a line."""
        if self.joined:
            each = (" ".join(part._own_lines()) for part in self.parts)
            return *(f"Sweep {number}: {text}" for number, text in enumerate(each, 1)), self.orientation
        return self._own_lines() + (self.orientation,) * bool(self.trajectory.placed.any())

    def details(self) -> dict[str, Any]:
        """All but `trajectory`, as it is stored."""
        return {
            "settings": self.settings,
            "placement": self.placement and asdict(self.placement),
            "frames": self.frames,
            "to_ras": self.to_ras,
            "joined": [part._content() for part in self.joined],
        }

    @classmethod
    def from_details(cls, trajectory: Trajectory, stored: Mapping[str, Any]) -> "Reconstruction":
        """Version 1 has neither "to_ras" nor "joined"."""
        return cls(
            trajectory,
            np.array(stored["frames"], int),
            stored["placement"] and Placement(**stored["placement"]),
            stored["settings"],
            None if stored.get("to_ras") is None else np.array(stored["to_ras"], float),
            tuple(map(cls._from_content, stored.get("joined", ()))),
        )

    def to_json(self) -> str:
        summary = {"summary": self.key_figures(), "orientation": self.orientation}
        content = {"reliable": self.verdict.reliable, **asdict(self.verdict), **summary, **self._content()}
        return dump_document(_KIND, _VERSION, content)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Reconstruction":
        return cls._from_content(parse_document(text, _KIND, _VERSION))

    def _content(self) -> dict[str, Any]:
        return self.details() | {"trajectory": json.loads(self.trajectory.to_json())}

    @classmethod
    def _from_content(cls, content: Mapping[str, Any]) -> "Reconstruction":
        return cls.from_details(Trajectory.from_json(json.dumps(content["trajectory"])), content)

    @property
    def _placed_parts(self) -> list["Reconstruction"]:
        """If there are none, the first sweep's trajectory refuses the measurement and says why."""
        return [part for part in self.parts if part.trajectory.placed.any()] or [self]

    def _in_path(self, points_ras: Array) -> Array:
        return transform_points(np.linalg.inv(self.frame_to_ras), points_ras)

    def _scanned(self, points: Array) -> bool:
        paths = ((part.trajectory, part._in_path(points)) for part in self._placed_parts)
        return bool(np.any([scanned(path.errors, path.outline, own) for path, own in paths], axis=0).all())

    def _own_lines(self) -> tuple[str, ...]:
        path, placed = self.trajectory, self.frames[self.trajectory.placed]
        if not len(placed):
            return ("No frame was placed, so there is no volume.",)
        return (
            f"Placed {len(placed)} of {len(self.frames)} frames, from {placed[0]} to {placed[-1]}.",
            f"Sweep length: {describe(path.length, 'mm')}.",
            f"Expected error of a frame's position: up to {np.nanmax(path.frame_error):.1f} mm.",
        )


def reconstruct(
    sweeps: Sweep | Sequence[Sweep],
    calibration: Calibration | None = None,
    trackers: Sequence[Array | None] | None = None,
    *,
    direction: int | None = None,
    method: str = TrackSettings.method,
    tracker_position_error: float = TrackSettings.tracker_position_error,
    tracker_angle_error: float = TrackSettings.tracker_angle_error,
    length: float | None = None,
    placement: Placement | None = None,
    mode: str = CompoundSettings.mode,
    voxel_size: float = CompoundSettings.voxel_size,
    described: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> tuple[Reconstruction, Volume | None]:
    """Track each sweep, and compound them all.

    Parameters
    ----------
    sweeps : Sweep or sequence of Sweep
        Several need the poses of one tracker, in whose coordinates the volume then lies.
    calibration : Calibration or None
        With None the frames are placed by the tracker alone, in its coordinates.
    trackers : sequence of arrays or None, optional
        For each sweep, what `track` takes as ``tracker``.
    direction : int or None
        Of the first sweep, as for `track`.
    length : float, optional
        In place of a calibration: the mm of the first sweep by a ruler, from which one is made.
    placement : Placement, optional
        Of the probe at the first sweep's first frame. It turns the volume to the patient.
    mode, voxel_size
        As for `compound`.
    described : mapping, optional
        Further entries for the result's ``settings``.
    method, tracker_position_error, tracker_angle_error, progress
        As for `track`.

    Returns
    -------
    result : Reconstruction
    volume : Volume or None
        In the result's RAS; None if no frame of the first sweep was placed. It carries its tracking error,
        which a registration adds to its own.

    Examples
    --------
    >>> result, volume = reconstruct(sweep, calibration, direction=+1)  # doctest: +SKIP
    """
    sweeps = [sweeps] if isinstance(sweeps, Sweep) else sweeps
    trackers = [None] * len(sweeps) if trackers is None else trackers
    if not 0 < len(sweeps) == len(trackers):
        raise InputError(f"There are {len(trackers)} trackers for {len(sweeps)} sweeps. Give one for each.")
    tracking: dict[str, Any] = {
        "method": method,
        "tracker_position_error": tracker_position_error,
        "tracker_angle_error": tracker_angle_error,
    }
    located = [tracker is not None and np.shape(tracker)[1:] == (4, 4) for tracker in trackers]
    if len(sweeps) > 1 and not all(located):
        raise InputError("Several sweeps can be joined only by a tracker's positions, and each needs them.")
    refusal, parts, start = None, [], 0.0 if length is None else 0.3
    if length is not None:
        try:
            calibration = calibrate(sweeps[0], length=length, progress=stage(progress, 0, start))
        except Untrackable as error:
            refusal = str(error)
    tracking_progress = stage(progress, start, 0.8)
    for number, (sweep, tracker) in enumerate(zip(sweeps, trackers, strict=True)):
        report = stage(tracking_progress, number / len(sweeps), (number + 1) / len(sweeps))
        way = None if number else direction
        if refusal is None:
            path = track(sweep, calibration, tracker=tracker, direction=way, progress=report, **tracking)
        else:
            path = Trajectory.unplaced(sweep, refusal, TrackSettings(direction=direction or 1, **tracking))
        to_ras = None
        if tracker is not None and path.placed.any() and (calibration is None or len(sweeps) > 1):
            to_ras = np.eye(4) if calibration is None else to_tracker(path, synchronise(sweep, tracker).poses)
        settings = {
            **asdict(path.settings),
            "mode": mode,
            "voxel_size": voxel_size,
            "length": length,
            "pixel_size": sweep.spacing,
            "region": sweep.region.to_dict(),
            "calibration": calibration and calibration.describe(),
            "tracker": None if tracker is None else "poses" if located[number] else "orientations",
            **(described or {}),
        }
        parts.append(Reconstruction(path, sweep.numbers, placement, settings, to_ras))
    if not parts[0].trajectory.placed.any():
        return parts[0], None
    if placement is not None and parts[0].to_ras is not None:
        first = parts[0].poses[parts[0].trajectory.placed.argmax()]
        turn = np.array(placement.frame_to_ras) @ np.linalg.inv(first)
        parts = [replace(part, to_ras=turn @ part.frame_to_ras) for part in parts]
    poses = [part.poses for part in parts]
    volume = compound(sweeps, poses, mode=mode, voxel_size=voxel_size, progress=stage(progress, 0.8, 1))
    settings = parts[0].settings | {"voxel_spacing": volume.spacing.round(9).tolist()}
    result = replace(parts[0], settings=settings, joined=tuple(parts[1:]))
    return result, replace(volume, position_error=result.position_error(volume))


def describe(measurement: Measurement, unit: str) -> str:
    """With enough decimals to show the interval."""
    decimals = int(np.clip(1 - np.floor(np.log10(max(2 * measurement.deviation, TINY))), 1, 4))
    value, low, high = (f"{number:.{decimals}f}" for number in (measurement.value, *measurement.interval))
    return f"{value} {unit} (95% interval {low} to {high})"


def _least_certain(measurements: list[Measurement]) -> Measurement:
    """Each sweep gives the same value, and any of them may have shown the anatomy that was measured."""
    return max(measurements, key=lambda measurement: measurement.deviation)
