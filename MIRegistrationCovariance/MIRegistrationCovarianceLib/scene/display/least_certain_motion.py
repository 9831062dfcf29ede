"""The least certain motion as a transform sequence.

It moves a stand-in for the moving volume, so that a scene saved mid-play never holds an exaggerated pose.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray

from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.transforms import set_matrix_to_parent, world_matrix
from ImagePoseLib.scene.volumes import copy_look
from ImagePoseLib.statistics import Z_95
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.display.ellipsoids import grid_step, round_magnification
from MIRegistrationCovarianceLib.scene.results import is_hardened

_ROLES = _BROWSER, PICTURE_ROLE, _BOX, _PROXY, _SEQUENCE = (
    "motionBrowser",
    "motionPicture",
    "motionBox",
    "motionTransform",
    "motionSequence",
)
_FRAMES = 24


@dataclass(frozen=True)
class Motion:
    transform: Node
    browser: Node
    picture: Node  # shares the moving volume's voxels, and is not saved
    magnification: float

    def stop(self) -> None:
        """The sequence and its browser stay, for the user's own nodes to follow."""
        self.browser.SetPlaybackActive(False)
        self.browser.SetSelectedItemNumber(0)
        remove_owned(self.transform, PICTURE_ROLE, _BOX)


def draw_motion(transform: Node, result: Registration) -> Motion:
    """One swing through the motion's 95% range, magnified until it can be seen."""
    remove_motion(transform)
    swing = result.least_certain_motion([Z_95])[0] @ np.linalg.inv(result.moving_to_fixed)
    reach = np.linalg.norm(transform_points(swing, result.overlap_points) - result.overlap_points, axis=1)
    magnification = round_magnification(0.2 * grid_step(result) / max(reach.max(), 1e-9))
    name = f"Least certain motion (x{magnification:g})"

    sequence = owned_node(transform, _SEQUENCE, "vtkMRMLSequenceNode", f"{name} frames")
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    deviations = magnification * Z_95 * np.sin(2 * np.pi * np.arange(_FRAMES) / _FRAMES)
    item = slicer.vtkMRMLLinearTransformNode()
    for index, matrix in enumerate(result.least_certain_motion(deviations)):
        set_matrix_to_parent(item, matrix)
        sequence.SetDataNodeAtValue(item, str(index))
    proxy = owned_node(transform, _PROXY, "vtkMRMLLinearTransformNode", name)
    browser = owned_node(transform, _BROWSER, "vtkMRMLSequenceBrowserNode", f"{name} player")
    browser.AddProxyNode(proxy, sequence, False)
    browser.SetSaveChanges(sequence, False)
    browser.SetOverwriteProxyName(sequence, False)
    browser.SetPlaybackRateFps(_FRAMES / 2)
    browser.SetPlaybackLooped(True)
    browser.SetSelectedItemNumber(0)
    picture = _picture(transform, result)
    for node in (picture, _box(transform, result)):
        node.SetAndObserveTransformNodeID(proxy.GetID())
    return Motion(transform, browser, picture, magnification)


def remove_motion(transform: Node) -> None:
    remove_owned(transform, *_ROLES)


def _picture(transform: Node, result: Registration) -> Node:
    moving = transform.GetNodeReference("moving")
    to_unregistered = world_matrix(moving, without=transform)
    if is_hardened(transform):
        to_unregistered = np.linalg.solve(result.moving_to_fixed, to_unregistered)
    picture = owned_node(
        transform, PICTURE_ROLE, "vtkMRMLScalarVolumeNode", "Exaggerated motion", hidden=True
    )
    picture.CopyOrientation(moving)
    picture.ApplyTransformMatrix(vtkMatrixFromArray(to_unregistered))
    copy_look(moving, picture)
    picture.SetAndObserveImageData(moving.GetImageData())
    for node in (picture, picture.GetDisplayNode()):
        node.SetSaveWithScene(False)
    return picture


def _box(transform: Node, result: Registration) -> Node:
    """The outline of the overlap, which shows the motion in 3D."""
    corners = np.array(list(product(*result.overlap_bounds.T[::-1])))[:, ::-1]
    outline = vtk.vtkOutlineSource()
    outline.SetBoxTypeToOriented()
    outline.SetCorners(transform_points(np.linalg.inv(result.moving_to_fixed), corners).ravel())
    outline.Update()
    box = owned_node(transform, _BOX, "vtkMRMLModelNode", "Exaggerated motion of the overlap")
    box.SetAndObservePolyData(outline.GetOutput())
    box.CreateDefaultDisplayNodes()
    box.GetDisplayNode().SetColor(1.0, 0.9, 0.2)
    box.GetDisplayNode().SetLineWidth(2)
    box.GetDisplayNode().SetLighting(False)
    return box
