"""A tracker's file as a transform sequence beside its sweep."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.files.poses import read_tracker
from FreehandSpeckleTrackingLib.scene.playback import node_to_frame
from FreehandSpeckleTrackingLib.scene.sequences import add_browser, fill_transforms
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep
from FreehandSpeckleTrackingLib.scene.sweep_to_nodes import empty_sequence
from FreehandSpeckleTrackingLib.scene.tracked_poses import FRAME_TIMES, ONLY_ORIENTATIONS
from ImagePoseLib.files.paths import PathLike
from ImagePoseLib.scene.nodes import Node, add_node


def load_poses(
    sweep: Node,
    path: PathLike,
    *,
    transform: str | None = None,
    image_to_probe: ArrayLike | None = None,
    **choice: Any,
) -> Node:
    """The poses that `read_tracker` gives each frame. `choice` may give `spacing` and `upside_down`."""
    pending = PendingSweep(sweep, FrameChoice(**choice))
    recording, frames = pending.recording, pending.without_pixels()
    spacing = frames.require_spacing()
    timed, poses = read_tracker(path, frames, transform=transform, image_to_probe=image_to_probe)
    only_orientations = poses.shape[1] == 3
    if only_orientations:
        poses = np.pad(poses, ((0, 0), (0, 1), (0, 1)))
        poses[:, 3, 3] = 1
    pixel_to_node = pending.pixel_to_node if recording.is_sequence else pending.pixel_to_node[:1]
    node = add_node(recording.node.GetScene(), "vtkMRMLSequenceNode", "ImageToTracker")
    node.SetAttribute(ONLY_ORIENTATIONS, "true" if only_orientations else None)
    if frames.times is None and timed.times is not None:
        node.SetAttribute(FRAME_TIMES, json.dumps(timed.times.tolist()))
    like = recording.node if recording.is_sequence else empty_sequence(timed=False)
    fill_transforms(
        node, like, recording.index_values(pending.items), poses @ node_to_frame(pixel_to_node, spacing)
    )
    if recording.is_sequence:
        (recording.browser or add_browser(recording.node)).AddSynchronizedSequenceNodeID(node.GetID())
    return node
