"""Nodes to `Sweep`, in two steps: what needs the scene, and then the copying, which any thread may do."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames
from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.pixel_transforms import split_pixel_transforms
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import frame_times, pixel_to_world, recorded_poses
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_spacing, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.stored_results import checksum

# Attributes of the sequence
PROBE, FREQUENCY, SPACING_DOUBT = "ImagePose.Probe", "ImagePose.Frequency", "ImagePose.SpacingDoubt"
BOX = "ImagePose.Box"
CALIBRATED = "ImagePose.CalibratedSpacing"  # the pixel size was checked when the frames were read
_SAME_SIZE = 0.02  # relative


@dataclass(frozen=True)
class FrameChoice:
    """What the user says about a recording.

    start, stop: the frames to use, `stop` not included.
    spacing: the pixel size in mm, one number or (x, y), in place of the nodes' own.
    box: (left, top, right, bottom) pixels, inside which the image region is sought; else the file's own.
    upside_down: the probe is at the bottom of the picture.
    """

    start: int = 0
    stop: int | None = None
    spacing: Any = None
    box: Box | None = None
    upside_down: bool = False

    def items(self, recording: Recording) -> range:
        return Request(start=self.start, stop=self.stop).numbers(len(recording))


class PendingSweep:
    """Everything that a `Sweep` needs from the scene. `every` above 1 leaves frames out, for a preview."""

    def __init__(self, node: Node, choice: FrameChoice, *, poses: Node = None, every: int = 1) -> None:
        self.recording = recording = Recording.of(node, upside_down=choice.upside_down)
        self.items = items = choice.items(recording)[::every]
        require_sweep_within_limits((len(items), *recording.axes.frame_size))
        self._frames = recording.frames(items) if recording.is_sequence else recording.stack(items)
        found, self.frame_to_world = scene_geometry(recording, items, poses)
        self.scene_spacing, self.pixel_to_node = found, recording.pixel_to_node(items)
        self.poses = None if poses is None else self.frame_to_world
        self.spacing = found if choice.spacing is None else checked_spacing(choice.spacing)
        if poses is not None and found and not np.allclose(found, self.spacing or found, rtol=_SAME_SIZE):
            raise InputError(
                f"The poses belong to pixels of {found[0]:.4g} x {found[1]:.4g} mm. "
                "Use the recording's own pixel size with them."
            )
        frequency = recording.node.GetAttribute(FREQUENCY)
        self._numbers = recording.numbers[items].tolist()
        self._details: dict[str, Any] = {
            "times": frame_times(recording, items, poses),
            "probe": recording.node.GetAttribute(PROBE),
            "frequency": float(frequency) if frequency else None,
            "box": choice.box or stored_box(recording),
            **recording.numbering(items),
            "spacing_doubt": recording.node.GetAttribute(SPACING_DOUBT) or "",
        }

    def load(self, progress: Progress | None = None) -> Sweep:
        """Call it once. The sweep has no poses; those are in `self.poses`."""
        frames = self._frames
        if not isinstance(frames, np.ndarray):
            count = len(self.items)
            frames = collect_frames(_reporting(frames, count, stage(progress)), self._numbers, count)
        return Sweep(frames, self.spacing, **self._details)

    def without_pixels(self) -> Sweep:
        """A sweep of blank frames that take no memory, for what needs only their sizes, numbers and times."""
        blank = np.broadcast_to(np.uint8(0), (len(self.items), *self.recording.axes.frame_size[::-1]))
        return Sweep(blank, self.spacing, **self._details)


def sweep_from_node(node: Node, *, poses: Node = None, **choice: Any) -> Sweep:
    """A sequence, its browser or a stack of frames as a `Sweep`. The options are those of `FrameChoice`."""
    pending = PendingSweep(node, FrameChoice(**choice), poses=poses)
    return replace(pending.load(), poses=pending.poses)


def stored_box(recording: Recording) -> Box | None:
    """The image box that the sweep's file gave, as DICOM's regions do."""
    stored = recording.node.GetAttribute(BOX)
    if not stored:
        return None
    left, top, right, bottom = json.loads(stored)
    rows = recording.axes.frame_size[1]
    return (left, rows - bottom, right, rows - top) if recording.upside_down else (left, top, right, bottom)


def scene_geometry(
    recording: Recording, items: range, poses: Node = None
) -> tuple[tuple[float, float] | None, Array]:
    """The pixel size that the scene gives, if any, and the rigid pose at which it puts each frame."""
    size, rigid = split_pixel_transforms(pixel_to_world(recording, items, poses), items)
    if poses is not None and not np.isfinite(rigid).any():
        raise InputError(f'"{poses.GetName()}" has no valid pose for any of the frames.')
    if size is None:  # frames that no tracker saw still have their own size
        size = split_pixel_transforms(recording.pixel_to_node(items), items)[0]
    if size is None and poses is None and (recorded := recorded_poses(recording)):
        with suppress(InputError):  # poses that were not asked for must not stop the work
            size = split_pixel_transforms(pixel_to_world(recording, items, recorded))[0]
    own = np.linalg.norm(recording.pixel_to_node(items[:1])[0, :3, :2], axis=0)
    # A size that a transform gives comes from a probe's calibration.
    calibrated = bool(recording.node.GetAttribute(CALIBRATED)) or not np.allclose(size or own, own)
    return (None if size is None else stated_spacing(size, calibrated=calibrated)), rigid


def frames_checksum(frames: Iterable[Array]) -> int:
    return zlib.crc32(np.array([checksum(frame) for frame in frames], "<u4").tobytes())


def _reporting(frames: Iterator[Array], count: int, progress: Progress) -> Iterator[Array]:
    for index, frame in enumerate(frames):
        progress(index / count, "reading frames")
        yield frame
