"""The browser that moves the frame through the reconstructed volume."""

from collections.abc import Sequence

import numpy as np

from FreehandSpeckleTrackingLib.scene.sequences import (
    HELPER,
    PLAYBACK,
    fill_transforms,
    play_together,
    synchronized,
)
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.transforms import world_matrix

# Roles of the volume's references
POSES, BROWSER, FRAMES, MOVING_POSE, MOVING_FRAME = "poses", "playback", "frames", "movingPose", "movingFrame"


def node_to_frame(pixel_to_node: Array, spacing: Sequence[float]) -> Array:
    """(n, 4, 4) from the frames' nodes to frame mm: rigid, unless the nodes have the wrong pixel size."""
    matrices = pixel_to_node.copy()
    normals = np.cross(matrices[:, :3, 0], matrices[:, :3, 1])
    matrices[:, :3, 2] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    return np.diag([*spacing, 1.0, 1.0]) @ np.linalg.inv(matrices)


def update_playback(volume: Node, frames: Node, values: Sequence[str], node_to_world: Array) -> None:
    """Give the volume its poses and a browser of its own, so that the user's stays as it is.

    `frames` is the user's sequence or, if it is in no scene yet, one for the volume to keep.
    """
    browser = owned_node(volume, BROWSER, "vtkMRMLSequenceBrowserNode", "Sweep playback")
    browser.SetAttribute(HELPER, PLAYBACK)
    browser.SetPlaybackActive(False)
    poses = owned_node(volume, POSES, "vtkMRMLSequenceNode", "Sweep poses")
    poses.SetAttribute(HELPER, PLAYBACK)
    for sequence in synchronized(browser):
        if sequence not in (poses, frames):
            browser.RemoveSynchronizedSequenceNode(sequence.GetID())
    remove_owned(volume, FRAMES)
    if frames.GetScene() is None:
        frames.SetName("Sweep frames")
        frames.SetAttribute(HELPER, PLAYBACK)
        volume.SetNodeReferenceID(FRAMES, volume.GetScene().AddNode(frames).GetID())
    modifying = browser.StartModify()
    fill_transforms(poses, frames, values, node_to_world)
    play_together(browser, [poses, frames])
    pose = _proxy(volume, browser, poses, MOVING_POSE, "ImageToVolume")
    frame = _proxy(volume, browser, frames, MOVING_FRAME, "Sweep frame")
    browser.EndModify(modifying)
    pose.SetAndObserveTransformNodeID(None)
    frame.SetAndObserveTransformNodeID(pose.GetID())
    frame.CreateDefaultSequenceDisplayNodes()


def playing_frame(volume: Node, upside_down: bool) -> tuple[Node, Array, tuple[int, int]] | None:
    """The moving frame's node, its matrix from pixels to the world, and its size; None if it was deleted."""
    browser, frame = volume.GetNodeReference(BROWSER), volume.GetNodeReference(MOVING_FRAME)
    sequence = browser and frame and browser.GetSequenceNode(frame)
    if sequence is None:
        return None
    # The volume's own copy of a stack's frames is upright already.
    recording = Recording(sequence, browser, upside_down and sequence is not volume.GetNodeReference(FRAMES))
    number = recording.shown_item()
    pixel_to_world = world_matrix(frame) @ recording.pixel_to_node(range(number, number + 1))[0]
    return frame, pixel_to_world, recording.axes.frame_size


def _proxy(volume: Node, browser: Node, sequence: Node, role: str, name: str) -> Node:
    class_name = sequence.GetNthDataNode(0).GetClassName()
    if (old := volume.GetNodeReference(role)) is not None and old.GetClassName() != class_name:
        remove_owned(volume, role)
    browser.SetSaveChanges(sequence, False)
    return browser.AddProxyNode(owned_node(volume, role, class_name, name), sequence, False)
