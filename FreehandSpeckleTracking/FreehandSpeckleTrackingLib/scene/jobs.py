"""From a sweep's node to a volume node with its poses, in the steps that a background job needs."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from vtk import vtkImageData

from FreehandSpeckleTrackingLib.errors import NO_DIRECTION
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.scene.calibrations import calibration_from_node
from FreehandSpeckleTrackingLib.scene.measuring.ownership import follow_anatomy, mark_before_replacing
from FreehandSpeckleTrackingLib.scene.outlines import draw_outlines
from FreehandSpeckleTrackingLib.scene.patch_map import PATCH_MAP
from FreehandSpeckleTrackingLib.scene.playback import node_to_frame, update_playback
from FreehandSpeckleTrackingLib.scene.results import (
    CALIBRATION,
    SWEEP,
    SWEEP_BROWSER,
    TRACKER,
    Record,
    Source,
    SweepResult,
    input_stamp,
    latest_result,
    part_role,
    sampled_echoes,
    store_record,
)
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep, frames_checksum
from FreehandSpeckleTrackingLib.scene.sweep_to_nodes import Steps, building_sequence
from FreehandSpeckleTrackingLib.scene.tracked_poses import holds_only_orientations
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction, reconstruct
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node, add_node, remove_owned
from ImagePoseLib.scene.volumes import MODALITY, image_array, image_from_array, set_image, set_position_error
from ImagePoseLib.volume import PositionError

_NAME, _UNORIENTED_NAME = "Sweep volume", "Unoriented sweep volume"
LATEST: Any = "latest"  # as `output`: the volume that was last made from the sweep


@dataclass(frozen=True)
class Computed:
    record: Record
    texts: tuple[str, str]
    image: vtkImageData
    position_error: PositionError | None
    sweep: Sweep


class ReconstructionJob:
    """Reads the scene when it is made; `compute` may run on any thread; only `storing` changes the scene.

    calibration: a text node, or None to place the frames by the tracker's poses alone.
    direction: required unless the tracker's positions give it.
    tracker: a transform sequence whose poses, or with `orientations_only` whose rotations, anchor the path.
    joined: further (sweep, tracker) pairs, all of whose frames go into the same volume.
    placement: turns the volume to the patient. Without one it lies where the scene shows its first frame.
    output: the volume to fill, or None for a new one; by default the one last made from this sweep.
    options: the other fields of `FrameChoice`, `TrackSettings` and `CompoundSettings`.
    """

    def __init__(
        self,
        sweep: Node,
        calibration: Node,
        *,
        direction: int | None = None,
        tracker: Node = None,
        orientations_only: bool = False,
        joined: Sequence[tuple[Node, Node]] = (),
        placement: Placement | None = None,
        output: Node = LATEST,
        **options: Any,
    ) -> None:
        self._settings = _taken(options, TrackSettings) | _taken(options, CompoundSettings)
        self._settings["direction"] = direction
        choice = FrameChoice(**options)
        self._orientations_only = orientations_only or holds_only_orientations(tracker)
        located = tracker is not None and not self._orientations_only
        self._calibration = None if calibration is None and located else calibration_from_node(calibration)
        if direction is None and not located:
            raise InputError(NO_DIRECTION)
        whole = replace(choice, start=0, stop=None)
        self._parts = [PendingSweep(sweep, choice, poses=tracker)]
        self._parts += [PendingSweep(node, whole, poses=poses) for node, poses in joined]
        trackers = [tracker, *(poses for _node, poses in joined)]
        recordings = [part.recording for part in self._parts]
        if len({recording.node for recording in recordings}) < len(recordings):
            raise InputError("A sweep cannot be joined with itself.")
        self._placement = placement
        self._output = latest_result(recordings[0].node) if output is LATEST else output
        _require_usable_output(
            self._output, [node for one in recordings for node in (one.node, one.shown_node)]
        )
        self._references = {CALIBRATION: calibration}
        for part, (recording, poses) in enumerate(zip(recordings, trackers, strict=True)):
            nodes = {SWEEP: recording.node, SWEEP_BROWSER: recording.browser, TRACKER: poses}
            self._references |= {part_role(role, part): node for role, node in nodes.items()}
        self.inputs = [sweep, self._output, *self._references.values()]
        self._stamp = input_stamp(list(zip(recordings, trackers, strict=True)))
        self._values = recordings[0].index_values(self._parts[0].items)
        self._scene_settings = {
            "options": {
                **asdict(choice),
                "spacing": None if choice.spacing is None else list(self._parts[0].spacing or ()),
                "box": None if choice.box is None else [round(edge) for edge in choice.box],
                "orientations_only": orientations_only,
                **self._settings,
            },
            "calibration_checksum": calibration and text_checksum(calibration),
        }

    def compute(self, progress: Progress | None = None) -> Computed:
        sweeps = [part.load(stage(progress, 0, 0.05)) for part in self._parts]
        trackers = [
            part.poses[:, :3, :3] if part.poses is not None and self._orientations_only else part.poses
            for part in self._parts
        ]
        result, volume = reconstruct(
            sweeps,
            self._calibration,
            trackers,
            placement=self._placement,
            described=self._scene_settings,
            progress=stage(progress, 0.05, 1),
            **self._settings,
        )
        if volume is None:
            raise InputError(" ".join(result.verdict.reasons))
        first, to_world, to_frame = self._parts[0], self._to_world(result), LPS_TO_RAS
        if first.recording.is_sequence:
            to_frame = node_to_frame(first.pixel_to_node, sweeps[0].require_spacing())
        playback = (to_world @ result.poses @ to_frame)[result.trajectory.placed].round(8)
        sources = tuple(
            Source(frames_checksum(sweep.frames), part.scene_spacing, part.frame_to_world.round(6))
            for sweep, part in zip(sweeps, self._parts, strict=True)
        )
        record = Record(result, to_world, to_world @ volume.ijk_to_ras, volume.array.shape, playback, sources)
        return Computed(
            record, record.texts(), image_from_array(volume.array), volume.position_error, sweeps[0]
        )

    def storing(self, computed: Computed) -> Steps:
        """Returns the volume node. The scene is not touched before the last step."""
        record, recording = computed.record, self._parts[0].recording
        placed = np.flatnonzero(record.reconstruction.trajectory.placed)
        values, frames = [self._values[index] for index in placed], recording.node
        if not recording.is_sequence:
            images = (computed.sweep.frames[index] for index in placed)
            frames = yield from building_sequence(images, computed.sweep.require_spacing(), values)
        volume = self._output or add_node(recording.node.GetScene(), "vtkMRMLScalarVolumeNode", _NAME)
        old, same_anatomy = None, False
        with suppress(InputError):  # the volume holds no earlier result
            old = SweepResult(volume)
            mark_before_replacing(old)
            same_anatomy = volume.GetNodeReference(SWEEP) is recording.node and old.same_frames()
        _mark_orientation(volume, self._placement is not None)
        volume.SetAndObserveTransformNodeID(None)
        _set_window(volume, computed.image)
        set_image(volume, computed.image, record.ijk_to_world)
        volume.SetAttribute(MODALITY, "US")
        set_position_error(volume, computed.position_error)
        for role, node in self._references.items():
            volume.SetNodeReferenceID(role, node and node.GetID())
        remove_owned(volume, PATCH_MAP)
        update_playback(volume, frames, values, record.playback)
        store_record(volume, record, computed.texts, self._stamp)
        new = SweepResult(volume)
        draw_outlines(volume, new.trajectory, new.path_to_world)
        if old is not None:
            follow_anatomy(old, new, move_lines=same_anatomy)
        return volume

    def _to_world(self, result: Reconstruction) -> Array:
        if self._placement is not None or result.in_tracker_space:
            return np.eye(4)
        shown = self._parts[0].frame_to_world
        known = np.flatnonzero(result.trajectory.placed & np.isfinite(shown).all(axis=(1, 2)))
        return shown[known[0]] @ np.linalg.inv(result.poses[known[0]]) if len(known) else LPS_TO_RAS


def text_checksum(node: Node) -> int:
    return zlib.crc32((node.GetText() or "").encode())


def _taken(options: dict[str, Any], settings: Any) -> dict[str, Any]:
    """Remove a settings class's fields from `options`, and return them checked and complete."""
    names = options.keys() & {field.name for field in fields(settings)}
    return asdict(settings(**{name: options.pop(name) for name in names}))


def _require_usable_output(output: Node, inputs: list[Node]) -> None:
    if output is not None and output in inputs:
        raise InputError("The output volume is also the input. Choose another, or a new one.")
    if output is not None and output.GetClassName() != "vtkMRMLScalarVolumeNode":
        raise InputError("The output must be a scalar volume.")


def _set_window(volume: Node, image: vtkImageData) -> None:
    """From a sample, since Slicer's own choice would take a pass over all the voxels."""
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    echoes = sampled_echoes(image_array(image))
    volume.GetDisplayNode().SetWindowLevelMinMax(min(echoes.min(), 0), np.percentile(echoes, 99.9))


def _mark_orientation(volume: Node, oriented: bool) -> None:
    """At the start of the name, which even a view's shortened corner text shows."""
    names = (_UNORIENTED_NAME, _NAME) if oriented else (_NAME, _UNORIENTED_NAME)
    volume.SetName((volume.GetName() or _NAME).replace(*names))
