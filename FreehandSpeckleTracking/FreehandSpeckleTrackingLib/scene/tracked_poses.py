"""Where the scene's transforms put each frame, whether they are fixed or played from sequences."""

import re

import numpy as np
import slicer
from scipy.spatial.transform import Rotation

from FreehandSpeckleTrackingLib.scene.sequences import (
    holds_transforms,
    index_numbers,
    index_seconds,
    sequence_matrices,
    synchronized,
)
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent

_LONGEST_GAP = 0.2  # seconds without a tracker's reading across which a pose is still interpolated


def pixel_to_world(recording: Recording, numbers: range, poses: Node = None) -> Array:
    """(n, 4, 4) from each frame's (column, row, 0) to the world, NaN where a tracker had no reading.

    `poses` is a transform sequence. If it is not among the frames' parents, it takes their place.
    """
    chain = _parents(recording)
    if poses is not None and poses not in chain:
        _require_image_poses(poses)
        chain = [poses]
    matrices = recording.pixel_to_node(numbers)
    if not recording.is_sequence and any(map(holds_transforms, chain)):
        matrices[:, :, 3] = recording.pixel_to_node(range(1))[0, :, 3]  # the third axis is time, not space
    for link in chain:
        moving = holds_transforms(link)
        matrices = (_at_frames(link, recording, numbers) if moving else matrix_to_parent(link)) @ matrices
    return matrices


def recorded_poses(recording: Recording) -> Node:
    """The transform sequence that was recorded with the frames, if it is plain which that is."""
    moving = list(filter(holds_transforms, _parents(recording)))
    if not moving and recording.browser is not None:
        beside = filter(holds_transforms, synchronized(recording.browser))
        moving = [sequence for sequence in beside if _tracked_thing(sequence) == "Image"]
    return next(iter(moving), None)


def transforms_stamp(recording: Recording, *sequences: Node) -> int:
    """Cheap, and differs whenever the frames' parents or these sequences may have changed."""
    transforms: list[Node] = []
    for link in filter(None, (*_parents(recording), *sequences)):
        count = link.GetNumberOfDataNodes() if isinstance(link, slicer.vtkMRMLSequenceNode) else None
        transforms += [link] if count is None else map(link.GetNthDataNode, range(count))
    return hash(tuple(transform.GetTransformToParent().GetMTime() for transform in transforms))


def _parents(recording: Recording) -> list[Node]:
    """Nearest first; a transform that the frames' browser plays is given as its sequence."""
    shown, browser = recording.shown_node, recording.browser
    parents = [] if shown is None else ancestors(shown)
    return [(browser and browser.GetSequenceNode(parent)) or parent for parent in parents]


def _tracked_thing(sequence: Node) -> str | None:
    """What a transform places: the Probe for ProbeToTracker, as PLUS and SlicerIGT name transforms."""
    name = sequence.GetAttribute("Sequences.Source") or sequence.GetName() or ""
    found = re.search(r"([A-Z][a-z]+)To[A-Z]", name)
    return found[1] if found else None


def _require_image_poses(poses: Node) -> None:
    if not holds_transforms(poses):
        raise InputError("The poses must be a sequence of transforms.")
    if _tracked_thing(poses) not in (None, "Image"):
        raise InputError(
            f'"{poses.GetName()}" does not place the image itself. In the Data module, put the image under '
            "its ImageToProbe transform, and that under the tracked one."
        )


def _at_frames(sequence: Node, recording: Recording, numbers: range) -> Array:
    matrices = sequence_matrices(sequence)
    # Slicer loads a pose that PLUS marks invalid as the identity.
    matrices[(matrices == np.eye(4)).all(axis=(1, 2))] = np.nan
    everything = range(len(recording))
    values = [sequence.GetNthIndexValue(n) for n in range(len(matrices))]
    frames = _frames_with(values, recording.index_values(everything))
    if frames is not None and (recording.is_sequence or len(matrices) == len(recording)):
        poses = np.full((len(recording), 4, 4), np.nan)
        poses[frames] = matrices
        return poses[numbers]
    times, readings = recording.times(everything), index_seconds(sequence, range(len(matrices)))
    if times is not None and readings is not None and readings[0] < times[-1] and times[0] < readings[-1]:
        return _interpolated(matrices, readings, times[numbers])
    if len(matrices) != len(recording):
        raise InputError(
            f"There are {len(matrices)} poses for {len(recording)} frames, and no times to pair them by."
        )
    return matrices[numbers]


def _frames_with(values: list[str], frame_values: list[str]) -> Array | None:
    """The frame that has each index value; None unless they all have one."""
    wanted, known = index_numbers(values), index_numbers(frame_values)
    if wanted is None or known is None:
        frames = {value: number for number, value in enumerate(frame_values)}
        return np.array([frames[value] for value in values]) if frames.keys() >= set(values) else None
    order = np.argsort(known)
    nearest = order[np.rint(np.interp(wanted, known[order], np.arange(len(known)))).astype(int)]
    return nearest if np.abs(known[nearest] - wanted).max() <= 0.001 else None


def _interpolated(matrices: Array, readings: Array, times: Array) -> Array:
    """Between the readings on either side. The matrices may scale, as long as they all do so alike."""
    after = np.clip(np.searchsorted(readings, times), 1, len(readings) - 1)
    gaps = readings[after] - readings[after - 1]
    share = (times - readings[after - 1]) / np.maximum(gaps, 1e-9)
    start, end = matrices[after - 1], matrices[after]
    known = (share >= 0) & (share <= 1) & (gaps <= _LONGEST_GAP) & np.isfinite(start + end).all(axis=(1, 2))
    poses = np.full(start.shape, np.nan)
    if known.any():
        start, end, share = start[known], end[known], share[known, None]
        turns = Rotation.from_matrix(end[:, :3, :3] @ np.linalg.pinv(start[:, :3, :3])).as_rotvec()
        start[:, :3, :3] = Rotation.from_rotvec(share * turns).as_matrix() @ start[:, :3, :3]
        start[:, :3, 3] += share * (end - start)[:, :3, 3]
        poses[known] = start
    return poses
