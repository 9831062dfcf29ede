"""The browser that moves the frame through the reconstructed volume."""

from collections.abc import Sequence

import numpy as np
import slicer

from FreehandSpeckleTrackingLib.scene.recordings import Recording
from FreehandSpeckleTrackingLib.scene.sequences import (
    HELPER,
    PLAYBACK,
    fill_transforms,
    play_together,
    synchronized,
)
from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.transforms import world_matrix

POSES, BROWSER, FRAMES = "poses", "playback", "frames"  # roles of the volume's references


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
    for sequence, name in ((poses, "ImageToVolume"), (frames, "Sweep frame")):
        browser.SetSaveChanges(sequence, False)
        if browser.GetProxyNode(sequence) is None:
            browser.AddProxyNode(sequence.GetNthDataNode(0), sequence).SetName(name)
    browser.EndModify(modifying)
    pose, frame = browser.GetProxyNode(poses), browser.GetProxyNode(frames)
    pose.SetAndObserveTransformNodeID(None)
    frame.SetAndObserveTransformNodeID(pose.GetID())
    frame.CreateDefaultSequenceDisplayNodes()


def playing_frame(volume: Node, upside_down: bool) -> tuple[Node, Array, tuple[int, int]] | None:
    """The moving frame's node, its matrix from pixels to the world, and its size; None if it was deleted."""
    browser, frame = volume.GetNodeReference(BROWSER), moving_nodes(volume)[1]
    if frame is None:
        return None
    sequence = browser.GetSequenceNode(frame)
    # The volume's own copy of a stack's frames is upright already.
    recording = Recording(sequence, browser, upside_down and sequence is not volume.GetNodeReference(FRAMES))
    number = recording.shown_number()
    pixel_to_world = world_matrix(frame) @ recording.pixel_to_node(range(number, number + 1))[0]
    return frame, pixel_to_world, recording.axes.frame_size


def moving_nodes(volume: Node) -> tuple[Node, Node]:
    """The transform and the frame that playing moves; None for one that was deleted."""
    browser = volume.GetNodeReference(BROWSER)
    proxies = [browser.GetProxyNode(one) for one in synchronized(browser)] if browser else []
    kinds = slicer.vtkMRMLTransformNode, slicer.vtkMRMLVolumeNode
    pose, frame = (next((one for one in proxies if isinstance(one, kind)), None) for kind in kinds)
    return pose, frame
