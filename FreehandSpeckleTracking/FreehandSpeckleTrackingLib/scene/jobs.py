"""From a sweep's node to a volume node with its poses, in the steps that a background job needs."""

import zlib
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.compounding.compound import compound
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.scene.calibrations import calibration_from_node
from FreehandSpeckleTrackingLib.scene.outlines import draw_outlines
from FreehandSpeckleTrackingLib.scene.patch_map import PATCH_MAP
from FreehandSpeckleTrackingLib.scene.playback import node_to_frame, update_playback
from FreehandSpeckleTrackingLib.scene.results import (
    SWEEP,
    SWEEP_BROWSER,
    TRACKER,
    Record,
    input_stamp,
    latest_result,
)
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep, frames_checksum
from FreehandSpeckleTrackingLib.scene.sweep_to_nodes import Steps, building_sequence
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.tracking.track import track
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.scene.nodes import Node, add_node, remove_owned
from ImagePoseLib.scene.volumes import update_volume_node
from ImagePoseLib.volume import Volume

CALIBRATION = "calibration"  # role of the volume's reference
_NAME, _UNORIENTED_NAME = "Sweep volume", "Unoriented sweep volume"
_LATEST: Any = object()


@dataclass(frozen=True)
class Computed:
    record: Record
    volume: Volume
    sweep: Sweep


class ReconstructionJob:
    """Reads the scene when it is made; `compute` may run on any thread; only `storing` changes the scene.

    tracker: a transform sequence whose poses, or with `orientations_only` whose rotations, anchor the path.
    placement: turns the volume to the patient. Without one it lies where the scene shows its first frame.
    output: the volume to fill, or None for a new one; by default the one last made from this sweep.
    options: the fields of `FrameChoice`, `TrackSettings` and `CompoundSettings`.
    """

    def __init__(
        self,
        sweep: Node,
        calibration: Node,
        *,
        tracker: Node = None,
        orientations_only: bool = False,
        placement: Placement | None = None,
        output: Node = _LATEST,
        **options: Any,
    ) -> None:
        self._tracking, self._compounding = _taken(options, TrackSettings), _taken(options, CompoundSettings)
        choice = FrameChoice(**options)
        self._pending = pending = PendingSweep(sweep, choice, poses=tracker)
        recording = pending.recording
        self._calibration = calibration_from_node(calibration)
        self._placement, self._orientations_only = placement, orientations_only
        self._output = latest_result(recording.node) if output is _LATEST else output
        if self._output is not None and self._output in (recording.node, recording.shown_node):
            raise InputError("The output volume is also the input. Choose another, or a new one.")
        if self._output is not None and self._output.GetClassName() != "vtkMRMLScalarVolumeNode":
            raise InputError("The output must be a scalar volume.")
        self._references = {SWEEP: recording.node, SWEEP_BROWSER: recording.browser}
        self._references |= {TRACKER: tracker, CALIBRATION: calibration}
        self.inputs = [sweep, self._output, *self._references.values()]
        self._stamp = input_stamp(recording, tracker)
        self._values = recording.index_values(pending.numbers)
        self._settings = {
            "options": {
                **asdict(choice),
                "spacing": None if choice.spacing is None else list(pending.spacing or ()),
                "box": None if choice.box is None else [round(edge) for edge in choice.box],
                "orientations_only": orientations_only,
                **self._tracking,
                **self._compounding,
            },
            "calibration": self._calibration.describe(),
            "calibration_checksum": text_checksum(calibration),
            "tracker": tracker and ("orientations" if orientations_only else "poses"),
        }

    def compute(self, progress: Progress | None = None) -> Computed:
        pending = self._pending
        sweep, tracker = pending.load(stage(progress, 0, 0.05)), pending.poses
        checksum = frames_checksum(sweep.frames)
        if tracker is not None and self._orientations_only:
            tracker = tracker[:, :3, :3]
        report = stage(progress, 0.05, 0.8)
        path = track(sweep, self._calibration, tracker=tracker, progress=report, **self._tracking)
        if not path.placed.any():
            raise InputError(" ".join(path.verdict.reasons))
        result = Reconstruction(path, sweep.numbers, self._placement, self._settings)
        volume = compound(sweep, result.poses, progress=stage(progress, 0.8, 1), **self._compounding)
        to_world = self._to_world(result)
        volume = Volume(volume.array, to_world @ volume.ijk_to_ras)
        is_sequence = pending.recording.is_sequence
        to_frame = (
            node_to_frame(pending.pixel_to_node, sweep.require_spacing()) if is_sequence else LPS_TO_RAS
        )
        origin = {
            "to_world": to_world,
            "ijk_to_world": volume.ijk_to_ras,
            "shape": volume.array.shape,
            "playback": (to_world @ result.poses @ to_frame)[path.placed].round(8),
            "frames_checksum": checksum,
            "pixel_size": pending.scene_spacing,
            "frame_to_world": pending.frame_to_world.round(6),
        }
        return Computed(Record.of(result, origin), volume, sweep)

    def storing(self, computed: Computed) -> Steps:
        """Returns the volume node. The scene is not touched before the last step."""
        record, recording = computed.record, self._pending.recording
        path, scene = record.reconstruction.trajectory, recording.node.GetScene()
        placed = np.flatnonzero(path.placed)
        values, frames = [self._values[index] for index in placed], recording.node
        if not recording.is_sequence:
            images = (computed.sweep.frames[index] for index in placed)
            frames = yield from building_sequence(images, computed.sweep.require_spacing(), values)
        volume = self._output or add_node(scene, "vtkMRMLScalarVolumeNode", _NAME)
        _mark_orientation(volume, self._placement is not None)
        volume.SetAndObserveTransformNodeID(None)
        update_volume_node(volume, computed.volume)
        for role, node in self._references.items():
            volume.SetNodeReferenceID(role, node and node.GetID())
        record.verdicts = {self._stamp: None}
        record.store(volume)
        remove_owned(volume, PATCH_MAP)
        update_playback(volume, frames, values, record.origin["playback"])
        draw_outlines(volume, path, record.origin["to_world"] @ record.reconstruction.frame_to_ras)
        return volume

    def _to_world(self, result: Reconstruction) -> Array:
        if self._placement is not None:
            return np.eye(4)
        shown = self._pending.frame_to_world
        known = np.flatnonzero(result.trajectory.placed & np.isfinite(shown).all(axis=(1, 2)))
        return shown[known[0]] @ np.linalg.inv(result.poses[known[0]]) if len(known) else LPS_TO_RAS


def text_checksum(node: Node) -> int:
    return zlib.crc32((node.GetText() or "").encode())


def _taken(options: dict[str, Any], settings: Any) -> dict[str, Any]:
    """Remove a settings class's fields from `options`, and return them checked and complete."""
    names = options.keys() & {field.name for field in fields(settings)}
    return asdict(settings(**{name: options.pop(name) for name in names}))


def _mark_orientation(volume: Node, oriented: bool) -> None:
    """At the start of the name, which even a view's shortened corner text shows."""
    names = (_UNORIENTED_NAME, _NAME) if oriented else (_NAME, _UNORIENTED_NAME)
    volume.SetName((volume.GetName() or _NAME).replace(*names))
