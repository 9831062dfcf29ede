"""A reconstruction as the scene keeps it: on its volume node, with a note of what it was made from."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.scene.playback import BROWSER, FRAMES, MOVING_FRAME, MOVING_POSE, POSES
from FreehandSpeckleTrackingLib.scene.sequences import browsers_of, sequence_matrices
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import frames_checksum, scene_geometry
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import transforms_stamp
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import Node, nodes_of_class, remove_owned
from ImagePoseLib.scene.stored_results import store_text, stored_text
from ImagePoseLib.scene.transforms import matrix_to_parent, world_matrix
from ImagePoseLib.scene.volumes import node_array, node_ijk_to_ras
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume

RESULT, ORIGIN = "trajectory", "origin"  # roles of the volume's references
_KIND, _VERSION = "sweep scene", 1
_MOST_REMEMBERED = 4


@dataclass(eq=False)
class Record:
    """What is stored, and holds no node.

    origin: "to_world" (from the reconstruction's RAS), the volume's "ijk_to_world" and "shape", the matrices
    of the pose sequence ("playback"), and the input's "frames_checksum", "pixel_size" and "frame_to_world".
    """

    reconstruction: Reconstruction
    origin: dict[str, Any]
    texts: tuple[str, str]
    verdicts: dict[int, str | None] = field(default_factory=dict)  # of the last check, by the input's stamp

    @classmethod
    def of(cls, reconstruction: Reconstruction, origin: dict[str, Any]) -> "Record":
        choices = {
            "first_frame": reconstruction.frames[0],
            "placement": reconstruction.placement and asdict(reconstruction.placement),
            "settings": reconstruction.settings,
        }
        texts = reconstruction.trajectory.to_json(), dump_document(_KIND, _VERSION, choices | origin)
        return cls(reconstruction, origin, texts)

    @classmethod
    def _parsed(cls, texts: tuple[str, str]) -> "Record":
        known = next((record for record in _remembered if record.texts == texts), None)
        if known is not None:
            return known
        origin = parse_document(texts[1], _KIND, _VERSION)
        for name in ("to_world", "ijk_to_world", "playback", "frame_to_world"):
            origin[name] = np.array(origin[name], dtype=float)
        path, placement = Trajectory.from_json(texts[0]), origin["placement"]
        frames = origin["first_frame"] + np.arange(len(path.poses))
        reconstruction = Reconstruction(
            path, frames, placement and Placement(**placement), origin["settings"]
        )
        return cls(reconstruction, origin, texts)._remember()

    def _remember(self) -> "Record":
        """Parsing and checking are slow, and the panel asks after every event."""
        _remembered[:] = [self, *_remembered[: _MOST_REMEMBERED - 1]]
        return self

    @classmethod
    def on(cls, volume: Node) -> "Record":
        result, origin = stored_text(volume, RESULT), stored_text(volume, ORIGIN)
        if result is None or origin is None:
            raise InputError("This volume was not reconstructed from a sweep, or its result was deleted.")
        return cls._parsed((result, origin))

    def store(self, volume: Node) -> None:
        store_text(volume, RESULT, self.texts[0], "Trajectory")
        store_text(volume, ORIGIN, self.texts[1], "Reconstruction's inputs")
        self._remember()


_remembered: list[Record] = []


def forget_records() -> None:
    """Free what was parsed, as when a scene closes."""
    _remembered.clear()


# Roles of the volume's references
SWEEP, SWEEP_BROWSER, TRACKER = "sweep", "sweepBrowser", "tracker"
_DISPLAYS = (
    "outlines",
    "errorColours",
    "patchMap",
    "patchColours",
    "displacementChart",
    "tiltChart",
    "yawChart",
)


class SweepResult:
    """The result that a reconstructed volume carries. Points and masks are in the world."""

    def __init__(self, volume: Node) -> None:
        self.volume = volume
        self.record = Record.on(volume)
        self.reconstruction = self.record.reconstruction
        self.trajectory = self.reconstruction.trajectory
        self.to_world = self.record.origin["to_world"]

    @property
    def first_frame_to_world(self) -> Array:
        return self.to_world @ self.reconstruction.frame_to_ras

    @property
    def options(self) -> dict[str, Any]:
        """The settings that made it."""
        return self.reconstruction.settings["options"]

    def distance(self, ends: Array) -> Measurement:
        return self.reconstruction.distance(transform_points(np.linalg.inv(self.to_world), ends))

    def volume_of(self, mask: Volume) -> Measurement:
        to_ras = np.linalg.inv(self.to_world) @ mask.ijk_to_ras
        return self.reconstruction.volume_of(Volume(mask.array, to_ras))

    def playing_number(self) -> int:
        """The number in the recording of the frame that the result's browser is at."""
        item = self.volume.GetNodeReference(BROWSER).GetSelectedItemNumber()
        return int(self.reconstruction.frames[self.trajectory.placed][item])

    def recording(self) -> Recording | None:
        """None if the sweep was deleted."""
        sweep = self.volume.GetNodeReference(SWEEP)
        if sweep is None:
            return None
        browsers = browsers_of(sweep) if sweep.IsA("vtkMRMLSequenceNode") else []
        browser = self.volume.GetNodeReference(SWEEP_BROWSER) or next(iter(browsers), None)
        return Recording(sweep, browser, self.options["upside_down"])

    def watched_nodes(self) -> list[Node]:
        """Those whose edits can withdraw the result."""
        recording = self.recording()
        references = [self.volume.GetNodeReference(role) for role in (SWEEP, TRACKER, POSES, MOVING_POSE)]
        return [self.volume, *references, recording and recording.shown_node]

    def why_withdrawn(self) -> str | None:
        """What has changed so that the verdict and the error bars no longer hold, if anything."""
        try:
            return self._volume_change() or self._playback_change() or self._input_change()
        except InputError as error:
            return str(error)

    def _volume_change(self) -> str | None:
        origin = self.record.origin
        ijk_to_world = world_matrix(self.volume) @ node_ijk_to_ras(self.volume)
        same_size = list(node_array(self.volume).shape) == list(origin["shape"])
        if same_size and _alike(ijk_to_world, origin["ijk_to_world"]):
            return None
        return "The volume was moved, resized or replaced."

    def _playback_change(self) -> str | None:
        poses, pose = map(self.volume.GetNodeReference, (POSES, MOVING_POSE))
        expected = self.record.origin["playback"]
        edited = poses is not None and not _alike(sequence_matrices(poses), expected)
        if not edited and pose is not None:
            # Any frame's will do, as a reopened browser does not show the item that it says it does.
            shown = world_matrix(pose) @ matrix_to_parent(pose)
            edited = not _alike(shown, expected[np.abs(expected - shown).sum(axis=(1, 2)).argmin()])
        return "The frames' poses were edited." if edited else None

    def _input_change(self) -> str | None:
        recording = self.recording()
        if recording is None:
            return None  # deleting the frames makes the volume no less true
        tracker = self.volume.GetNodeReference(TRACKER)
        stamp = input_stamp(recording, tracker)
        if stamp not in self.record.verdicts:
            self.record.verdicts = {stamp: self._compare_input(recording, tracker)}
        return self.record.verdicts[stamp]

    def _compare_input(self, recording: Recording, tracker: Node) -> str | None:
        origin, frames = self.record.origin, self.reconstruction.frames
        numbers = range(frames[0], frames[-1] + 1)
        if (
            numbers.stop > len(recording)
            or frames_checksum(recording.frames(numbers)) != origin["frames_checksum"]
        ):
            return "The sweep's frames were edited."
        if tracker is None and self.reconstruction.settings["tracker"]:
            return None  # the poses that would be compared were deleted
        size, frame_to_world = scene_geometry(recording, numbers, tracker)
        if not np.allclose(size or 0, origin["pixel_size"] or 0, rtol=1e-4):
            return "The sweep's pixel size was changed."
        if not _alike(frame_to_world, origin["frame_to_world"]):
            return "The sweep was moved, or its tracker's poses were edited."
        return None


def input_stamp(recording: Recording, tracker: Node) -> int:
    return hash((recording.stamp(), transforms_stamp(recording, tracker)))


def is_result(node: Node) -> bool:
    return node.GetNodeReference(RESULT) is not None


def result_volumes(scene: Any) -> list[Node]:
    return list(filter(is_result, nodes_of_class(scene, "vtkMRMLScalarVolumeNode")))


def latest_result(sweep: Node) -> Node:
    """The newest volume that was made from this sequence or stack, or None."""
    made = [volume for volume in result_volumes(sweep.GetScene()) if volume.GetNodeReference(SWEEP) is sweep]
    return made[-1] if made else None


def remove_result(volume: Node) -> None:
    """Remove all that hangs off a reconstructed volume, but not the volume itself."""
    browser = volume.GetNodeReference(BROWSER)
    if browser is not None:
        browser.RemoveAllSequenceNodes()
    remove_owned(volume, BROWSER, MOVING_FRAME, MOVING_POSE, POSES, FRAMES, *_DISPLAYS, RESULT, ORIGIN)


def _alike(first: Array, second: Array) -> bool:
    """Equal but for a scene file's six digits."""
    return first.shape == second.shape and np.allclose(first, second, rtol=2e-5, atol=1e-4, equal_nan=True)
