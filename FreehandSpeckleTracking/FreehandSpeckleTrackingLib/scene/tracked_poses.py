"""Where the scene's transforms put each frame, whether they are fixed or played from sequences."""

import json
import re

import numpy as np
import slicer

from FreehandSpeckleTrackingLib.scene.sequences import (
    SHORTEST_INDEX_STEP,
    holds_transforms,
    index_numbers,
    index_seconds,
    sequence_matrices,
    synchronized,
)
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.trackers.matching import Frames, Readings, match_readings
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent

# Attributes of a transform sequence that was read from a file
ONLY_ORIENTATIONS = "ImagePose.OnlyOrientations"
FRAME_TIMES = "ImagePose.FrameTimes"  # seconds, for frames that have none of their own


def pixel_to_world(recording: Recording, items: range, poses: Node = None) -> Array:
    """(n, 4, 4) from each frame's (column, row, 0) to the world, NaN where a tracker had no reading.

    `poses` is a transform sequence. If it is not among the frames' parents, it takes their place.
    """
    chain = _parents(recording)
    if poses is not None and poses not in chain:
        _require_image_poses(poses)
        chain = [poses]
    matrices = recording.pixel_to_node(items)
    if not recording.is_sequence and any(map(holds_transforms, chain)):
        matrices[:, :, 3] = recording.pixel_to_node(range(1))[0, :, 3]  # the third axis is time, not space
    for link in chain:
        moving = holds_transforms(link)
        matrices = (_at_frames(link, recording, items) if moving else matrix_to_parent(link)) @ matrices
    return matrices


def recorded_poses(recording: Recording) -> Node:
    """The transform sequence that places the frames, or else the last one beside them that is named so."""
    moving = list(filter(holds_transforms, _parents(recording)))
    if not moving and recording.browser is not None:
        beside = filter(holds_transforms, synchronized(recording.browser))
        moving = [sequence for sequence in beside if _tracked_thing(sequence) == "Image"][::-1]
    return next(iter(moving), None)


def holds_only_orientations(poses: Node) -> bool:
    """Whether the sequence was read from a file that has no positions."""
    return poses is not None and bool(poses.GetAttribute(ONLY_ORIENTATIONS))


def frame_times(recording: Recording, items: range, poses: Node) -> Array | None:
    """The frames' own seconds, or else those that the file of `poses` gave them."""
    own, stored = recording.times(items), poses and poses.GetAttribute(FRAME_TIMES)
    if own is None and stored and len(times := json.loads(stored)) == len(recording):
        return np.array(times)[items]
    return own


def transforms_stamp(recording: Recording, *sequences: Node) -> int:
    """Cheap, and differs whenever the frames' parents or these sequences may have changed."""
    return links_stamp([*_parents(recording), *sequences])


def links_stamp(links: list[Node]) -> int:
    """The same for these transforms and transform sequences."""
    transforms: list[Node] = []
    for link in filter(None, links):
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


def _at_frames(sequence: Node, recording: Recording, items: range) -> Array:
    matrices = sequence_matrices(sequence)
    # Slicer loads a pose that PLUS marks invalid as the identity.
    matrices[(matrices == np.eye(4)).all(axis=(1, 2))] = np.nan
    everything = range(len(recording))
    values = [sequence.GetNthIndexValue(n) for n in range(len(matrices))]
    shared = _frames_with(values, recording.index_values(everything))
    if shared is not None and (recording.is_sequence or len(matrices) == len(recording)):
        poses = np.full((len(recording), 4, 4), np.nan)
        poses[shared] = matrices
        return poses[items]
    readings = Readings(matrices, times=index_seconds(sequence, range(len(matrices))))
    frames = Frames(np.array(everything), everything, recording.times(everything))
    return match_readings(readings, frames)[0][items]


def _frames_with(values: list[str], frame_values: list[str]) -> Array | None:
    """The frame that has each index value, as a browser pairs them; None unless they all have one."""
    wanted, known = index_numbers(values), index_numbers(frame_values)
    if wanted is None or known is None:
        frames = {value: number for number, value in enumerate(frame_values)}
        return np.array([frames[value] for value in values]) if frames.keys() >= set(values) else None
    order = np.argsort(known)
    nearest = order[np.rint(np.interp(wanted, known[order], np.arange(len(known)))).astype(int)]
    return nearest if np.abs(known[nearest] - wanted).max() <= SHORTEST_INDEX_STEP / 2 else None
