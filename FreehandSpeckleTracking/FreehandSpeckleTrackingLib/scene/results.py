"""A reconstruction as the scene keeps it: on its volume node, with a note of what it was made from."""

import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.scene.playback import BROWSER, FRAMES, MOVING_FRAME, MOVING_POSE, POSES
from FreehandSpeckleTrackingLib.scene.sequences import browsers_of, sequence_matrices
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import frames_checksum, scene_geometry
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import links_stamp, transforms_stamp
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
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

# Roles of the volume's references
RESULT, ORIGIN = "trajectory", "origin"
SWEEP, SWEEP_BROWSER, TRACKER, CALIBRATION = "sweep", "sweepBrowser", "tracker", "calibration"
_DISPLAYS = ("outlines", "errorColours", "patchMap", "patchColours")
_CHARTS = ("displacementChart", "tiltChart", "yawChart")

_KIND, _VERSION = "sweep scene", 2
_SAMPLED_VOXELS = 50_000
_FRAMES_EDITED = "The sweep's frames were edited."


def part_role(role: str, part: int) -> str:
    """The role under which a volume of several sweeps refers to a node of one of them."""
    return f"{role}{part or ''}"


@dataclass(frozen=True, eq=False)
class Source:
    """What the scene held of one sweep: its frames' checksum, its own pixel size and each frame's pose."""

    frames_checksum: int
    pixel_size: tuple[float, float] | None
    frame_to_world: Array

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Source":
        return cls(stored["frames_checksum"], stored["pixel_size"], np.array(stored["frame_to_world"], float))


@dataclass(frozen=True, eq=False)
class Record:
    """What is stored. It holds no node.

    to_world: from the reconstruction's RAS. ijk_to_world, shape: the volume's.
    playback: the matrices of the pose sequence. sources: one for each of the reconstruction's parts.
    """

    reconstruction: Reconstruction
    to_world: Array
    ijk_to_world: Array
    shape: tuple[int, ...]
    playback: Array
    sources: tuple[Source, ...]

    @cached_property
    def geometry(self) -> str:
        """Names where the frames lie, so it is the same for another voxel size, and after a save."""
        places = [self.playback, *(source.frame_to_world for source in self.sources[1:])]
        numbers = np.nan_to_num(np.concatenate(places)).round(3).ravel() + 0.0  # adding 0 turns -0 into 0
        sums = [source.frames_checksum for source in self.sources]
        return f"{zlib.crc32(np.r_[numbers, sums].astype('<f8').tobytes()):08x}"

    def texts(self) -> tuple[str, str]:
        """The first sweep's trajectory, and all the rest."""
        first, *others = map(asdict, self.sources)
        matrices = {name: getattr(self, name) for name in ("to_world", "ijk_to_world", "shape", "playback")}
        content = self.reconstruction.details() | matrices | first | {"joined_sources": others}
        return self.reconstruction.trajectory.to_json(), dump_document(_KIND, _VERSION, content)

    @classmethod
    def parse(cls, texts: tuple[str, str]) -> "Record":
        origin, path = parse_document(texts[1], _KIND, _VERSION), Trajectory.from_json(texts[0])
        if origin["version"] == 1:
            origin |= {"frames": origin["first_frame"] + np.arange(len(path.poses)), "joined_sources": []}
        to_world, ijk_to_world, playback = (
            np.array(origin[name], float) for name in ("to_world", "ijk_to_world", "playback")
        )
        sources = tuple(map(Source.from_dict, (origin, *origin["joined_sources"])))
        result = Reconstruction.from_details(path, origin)
        return cls(result, to_world, ijk_to_world, tuple(origin["shape"]), playback, sources)


@dataclass
class _Memo:
    """Parsing and checking are slow, and the panel asks after every event.

    VTK keeps a node's Python attributes for as long as the node, so each volume carries its own memo.
    """

    texts: tuple[str, str]
    record: Record
    stamp: int | None = None  # of the inputs when they were last compared
    input_change: str | None = None
    poses_stamp: int | None = None  # of the pose sequence, likewise
    poses_edited: bool = False


def store_record(volume: Node, record: Record, texts: tuple[str, str], stamp: int) -> None:
    """`texts` are the record's, and `stamp` is the `input_stamp` of what it was made from.

    The volume must have its poses already.
    """
    volume.image_pose_memo = _Memo(texts, record, stamp, None, links_stamp([volume.GetNodeReference(POSES)]))
    store_text(volume, RESULT, texts[0], "Trajectory")
    store_text(volume, ORIGIN, texts[1], "Reconstruction's inputs")


def _memo(volume: Node) -> _Memo:
    result, origin = stored_text(volume, RESULT), stored_text(volume, ORIGIN)
    if result is None or origin is None:
        raise InputError("This volume was not reconstructed from a sweep, or its result was deleted.")
    memo = getattr(volume, "image_pose_memo", None)
    if memo is None or memo.texts != (result, origin):
        memo = volume.image_pose_memo = _Memo((result, origin), Record.parse((result, origin)))
    return memo


class SweepResult:
    """The result that a reconstructed volume carries. Points and masks are in the world."""

    def __init__(self, volume: Node) -> None:
        self.volume, self._memo = volume, _memo(volume)
        self.record = self._memo.record
        self.reconstruction, self.to_world = self.record.reconstruction, self.record.to_world
        self.trajectory, self.verdict = self.reconstruction.trajectory, self.reconstruction.verdict

    @property
    def path_to_world(self) -> Array:
        """From the coordinates of `trajectory`."""
        return self.to_world @ self.reconstruction.frame_to_ras

    @property
    def first_frame_to_world(self) -> Array:
        return self.path_to_world @ self.trajectory.poses[self.trajectory.placed.argmax()]

    @property
    def options(self) -> dict[str, Any]:
        """The settings that made it. One that its release did not have is given its default."""
        return asdict(TrackSettings()) | asdict(CompoundSettings()) | self.reconstruction.settings["options"]

    @cached_property
    def geometry(self) -> str:
        """Names where the anatomy lay in the world when this object was first asked."""
        try:
            in_place = self._volume_change() is None
        except InputError:
            in_place = False
        return self.record.geometry if in_place else "displaced"

    def distance(self, ends: Array) -> Measurement:
        return self.reconstruction.distance(transform_points(np.linalg.inv(self.to_world), ends))

    def ellipsoid(self, axes: Array) -> Measurement:
        return self.reconstruction.ellipsoid(transform_points(np.linalg.inv(self.to_world), axes))

    def volume_of(self, mask: Volume) -> Measurement:
        to_ras = np.linalg.inv(self.to_world) @ mask.ijk_to_ras
        return self.reconstruction.volume_of(Volume(mask.array, to_ras))

    def pixel_to_world_beside(self, other: "SweepResult") -> tuple[Array, Array] | None:
        """Both results' (n, 4, 4) matrices from pixels, for this one's frames; NaN where there is no pose.

        Both must be of one sweep. None if the pixels of the two cannot be matched.
        """
        if (
            self.geometry != self.record.geometry
            or self.options["upside_down"] != other.options["upside_down"]
            or self.reconstruction.joined
        ):
            return None
        own, theirs = self._pixel_to_world(), other._pixel_to_world()
        _, here, there = np.intersect1d(
            self.reconstruction.frames, other.reconstruction.frames, return_indices=True
        )
        matched = np.full(own.shape, np.nan)
        matched[here] = theirs[there]
        return own, matched

    def playing_number(self) -> int:
        """The number in the recording of the frame that the result's browser is at."""
        item = self.volume.GetNodeReference(BROWSER).GetSelectedItemNumber()
        return int(self.reconstruction.frames[self.trajectory.placed][item])

    def recording(self, part: int = 0) -> Recording | None:
        """None if the sweep was deleted."""
        sweep = self.volume.GetNodeReference(part_role(SWEEP, part))
        if sweep is None:
            return None
        browsers = browsers_of(sweep) if sweep.IsA("vtkMRMLSequenceNode") else []
        browser = self.volume.GetNodeReference(part_role(SWEEP_BROWSER, part)) or next(iter(browsers), None)
        return Recording(sweep, browser, self.options["upside_down"])

    def inputs(self) -> list[tuple[Recording | None, Node]]:
        """Each part's recording and tracker."""
        return [
            (self.recording(part), self.volume.GetNodeReference(part_role(TRACKER, part)))
            for part in range(len(self.record.sources))
        ]

    def watched_nodes(self) -> list[Node]:
        """Those whose edits can withdraw the result."""
        nodes = [self.volume, *map(self.volume.GetNodeReference, (POSES, MOVING_POSE))]
        for recording, tracker in self.inputs():
            nodes += [] if recording is None else [recording.node, recording.shown_node, tracker]
        return nodes

    def why_withdrawn(self) -> str | None:
        """What has changed so that the verdict and the error bars no longer hold, if anything."""
        try:
            return self._volume_change() or self._playback_change() or self._input_change()
        except InputError as error:
            return str(error)

    def same_frames(self) -> bool:
        """Whether the sweep still has the pictures that the volume was made from."""
        try:
            return self._input_change() != _FRAMES_EDITED
        except InputError:
            return False

    def _input_change(self) -> str | None:
        inputs, memo = self.inputs(), self._memo
        stamp = input_stamp(inputs)
        if stamp != memo.stamp:
            changes = (self._compare_input(part, *nodes) for part, nodes in enumerate(inputs))
            memo.input_change, memo.stamp = next(filter(None, changes), None), stamp
        return memo.input_change

    def _pixel_to_world(self) -> Array:
        spacing = self.options["spacing"] or self.record.sources[0].pixel_size or (1, 1)
        return self.to_world @ self.reconstruction.poses @ np.diag([*spacing, 1.0, 1.0])

    def _volume_change(self) -> str | None:
        ijk_to_world = world_matrix(self.volume) @ node_ijk_to_ras(self.volume)
        if node_array(self.volume).shape == self.record.shape and _alike(
            ijk_to_world, self.record.ijk_to_world
        ):
            return None
        return "The volume was moved, resized or replaced."

    def _playback_change(self) -> str | None:
        poses, pose = map(self.volume.GetNodeReference, (POSES, MOVING_POSE))
        expected = self.record.playback
        stamp, memo = links_stamp([poses]), self._memo
        if stamp != memo.poses_stamp:
            memo.poses_edited = poses is not None and not _alike(sequence_matrices(poses), expected)
            memo.poses_stamp = stamp
        edited = memo.poses_edited
        if not edited and pose is not None:
            # Any frame's will do, as a reopened browser does not show the item that it says it does.
            shown = world_matrix(pose) @ matrix_to_parent(pose)
            edited = not _alike(shown, expected[np.abs(expected - shown).sum(axis=(1, 2)).argmin()])
        return "The frames' poses were edited." if edited else None

    def _compare_input(self, part: int, recording: Recording | None, tracker: Node) -> str | None:
        if recording is None:
            return None  # deleting the frames makes the volume no less true
        source, start = self.record.sources[part], 0 if part else self.options["start"]
        items = range(start, start + len(source.frame_to_world))
        if items.stop > len(recording) or frames_checksum(recording.frames(items)) != source.frames_checksum:
            return _FRAMES_EDITED
        if tracker is None and self.reconstruction.settings["tracker"]:
            return None  # the poses that would be compared were deleted
        size, frame_to_world = scene_geometry(recording, items, tracker)
        if not np.allclose(size or 0, source.pixel_size or 0, rtol=1e-4):
            return "The sweep's pixel size was changed."
        if not _alike(frame_to_world, source.frame_to_world):
            return "The sweep was moved, or its tracker's poses were edited."
        return None


def input_stamp(inputs: list[tuple[Any, Node]]) -> int:
    """Cheap, and differs whenever one of these recordings or their trackers may have changed."""
    present = (pair for pair in inputs if pair[0] is not None)
    return hash(tuple((frames.stamp(), transforms_stamp(frames, tracker)) for frames, tracker in present))


def sampled_echoes(voxels: Array) -> Array:
    """Some of the values that were scanned, evenly spread, from which to choose how to show them."""
    step = int(np.ceil((voxels.size / _SAMPLED_VOXELS) ** (1 / 3)))
    sample = voxels[::step, ::step, ::step]
    return sample[sample != 0] if sample.any() else np.array([0, 1])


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
    remove_owned(volume, BROWSER, MOVING_FRAME, MOVING_POSE, POSES, FRAMES, *_DISPLAYS, *_CHARTS)
    remove_owned(volume, RESULT, ORIGIN)
    volume.image_pose_memo = None


def _alike(first: Array, second: Array) -> bool:
    """Equal but for a scene file's six digits."""
    return first.shape == second.shape and np.allclose(first, second, rtol=2e-5, atol=1e-4, equal_nan=True)
