"""Nodes to `Sweep`, in two steps: what needs the scene, and then the copying, which any thread may do."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.pixel_transforms import split_pixel_transforms
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import pixel_to_world, recorded_poses
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_spacing, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.stored_results import checksum

# Attributes of the sequence
PROBE, FREQUENCY, SPACING_DOUBT = "ImagePose.Probe", "ImagePose.Frequency", "ImagePose.SpacingDoubt"
_SAME_SIZE = 0.02  # relative


@dataclass(frozen=True)
class FrameChoice:
    """What the user says about a recording.

    start, stop: the frames to use, `stop` not included.
    spacing: the pixel size in mm, one number or (x, y), in place of the nodes' own.
    box: (left, top, right, bottom) pixels, inside which the image region is sought.
    upside_down: the probe is at the bottom of the picture.
    """

    start: int = 0
    stop: int | None = None
    spacing: Any = None
    box: Box | None = None
    upside_down: bool = False

    def numbers(self, recording: Recording) -> range:
        return Request(start=self.start, stop=self.stop).numbers(len(recording))


class PendingSweep:
    """Everything that a `Sweep` needs from the scene. `every` above 1 leaves frames out, for a preview."""

    def __init__(self, node: Node, choice: FrameChoice, *, poses: Node = None, every: int = 1) -> None:
        self.recording = recording = Recording.of(node, upside_down=choice.upside_down)
        self.numbers = numbers = choice.numbers(recording)[::every]
        require_sweep_within_limits((len(numbers), *recording.axes.frame_size))
        self._frames = recording.frames(numbers) if recording.is_sequence else recording.stack(numbers)
        found, self.frame_to_world = scene_geometry(recording, numbers, poses)
        self.scene_spacing, self.pixel_to_node = found, recording.pixel_to_node(numbers)
        self.poses = None if poses is None else self.frame_to_world
        self.spacing = found if choice.spacing is None else checked_spacing(choice.spacing)
        if poses is not None and found and not np.allclose(found, self.spacing or found, rtol=_SAME_SIZE):
            raise InputError(
                f"The poses belong to pixels of {found[0]:.4g} x {found[1]:.4g} mm. "
                "Use the recording's own pixel size with them."
            )
        frequency = recording.node.GetAttribute(FREQUENCY)
        self._details = {
            "times": recording.times(numbers),
            "probe": recording.node.GetAttribute(PROBE),
            "frequency": float(frequency) if frequency else None,
            "box": choice.box,
            "first_frame": numbers.start,
            "spacing_doubt": recording.node.GetAttribute(SPACING_DOUBT) or "",
        }

    def load(self, progress: Progress | None = None) -> Sweep:
        """Call it once. The sweep has no poses; those are in `self.poses`."""
        frames = self._frames
        if not isinstance(frames, np.ndarray):
            frames = _stacked(frames, self.numbers, stage(progress))
        return Sweep(frames, self.spacing, **self._details)


def sweep_from_node(node: Node, *, poses: Node = None, **choice: Any) -> Sweep:
    """A sequence, its browser or a stack of frames as a `Sweep`. The options are those of `FrameChoice`."""
    pending = PendingSweep(node, FrameChoice(**choice), poses=poses)
    return replace(pending.load(), poses=pending.poses)


def scene_geometry(
    recording: Recording, numbers: range, poses: Node = None
) -> tuple[tuple[float, float] | None, Array]:
    """The pixel size that the scene gives, if any, and the rigid pose at which it puts each frame."""
    size, rigid = split_pixel_transforms(pixel_to_world(recording, numbers, poses), numbers)
    if poses is not None and not np.isfinite(rigid).any():
        raise InputError(f'"{poses.GetName()}" has no valid pose for any of the frames.')
    if size is None:  # frames that no tracker saw still have their own size
        size = split_pixel_transforms(recording.pixel_to_node(numbers), numbers)[0]
    if size is None and poses is None and (recorded := recorded_poses(recording)):
        with suppress(InputError):  # poses that were not asked for must not stop the work
            size = split_pixel_transforms(pixel_to_world(recording, numbers, recorded))[0]
    return (None if size is None else stated_spacing(size)), rigid


def frames_checksum(frames: Iterable[Array]) -> int:
    return zlib.crc32(np.array([checksum(frame) for frame in frames], "<u4").tobytes())


def _stacked(frames: Iterator[Array], numbers: range, progress: Progress) -> Array:
    first = next(frames)
    stack = np.empty((len(numbers), *first.shape), first.dtype)
    stack[0] = first
    for index, frame in enumerate(frames, 1):
        if (frame.shape, frame.dtype) != (first.shape, first.dtype):
            raise InputError(
                f"Frame {numbers[index]} differs in size or type from those before it. "
                "Choose a range of frames before or after it."
            )
        stack[index] = frame
        progress(index / len(numbers), "reading frames")
    return stack
