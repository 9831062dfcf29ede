"""The 3D view: the volume rendered, and a camera that looks along the sweep."""

from typing import Any

import numpy as np
import slicer

from FreehandSpeckleTrackingLib.gui.layouts import THREE_D_VIEW
from FreehandSpeckleTrackingLib.gui.views.slices import labelAxes
from FreehandSpeckleTrackingLib.scene.results import SweepResult, sampled_echoes
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import add_node
from ImagePoseLib.scene.volumes import volume_from_node

_EYE = np.array([1.0, -0.45, -0.75])  # in the first frame's axes: from the side, above and before it


def threeDViewNode() -> Any:
    return THREE_D_VIEW.node


def threeDView() -> Any:
    node = threeDViewNode()
    widget = node and slicer.app.layoutManager().viewWidget(node)
    return widget and widget.threeDView()


def renderingOf(volume: Any) -> Any:
    return slicer.modules.volumerendering.logic().GetFirstVolumeRenderingDisplayNode(volume)


def prepareRendering(volume: Any) -> Any:
    """Hidden for now. Only the brightest echoes are opaque, since speckle would hide everything behind it."""
    display = renderingOf(volume) or _addRendering(volume)
    display.SetViewNodeIDs([threeDViewNode().GetID()])
    if display.GetVolumePropertyNode() is None:
        node = add_node(slicer.mrmlScene, "vtkMRMLVolumePropertyNode", "Sweep rendering")
        display.SetAndObserveVolumePropertyNodeID(node.GetID())
    echoes = sampled_echoes(slicer.util.arrayFromVolume(volume))
    faint, bright, brightest = np.percentile(echoes, (30, 90, 99.5)) + np.array([0, 0.01, 0.02])
    style = display.GetVolumePropertyNode().GetVolumeProperty()
    style.ShadeOff()
    style.SetInterpolationTypeToLinear()
    opacity, colour = style.GetScalarOpacity(), style.GetRGBTransferFunction()
    opacity.RemoveAllPoints()
    colour.RemoveAllPoints()
    for value, alpha, grey in ((faint, 0.0, 0.2), (bright, 0.03, 0.6), (brightest, 0.45, 1.0)):
        opacity.AddPoint(value, alpha)
        colour.AddRGBPoint(value, grey, 0.93 * grey, 0.82 * grey)
    style.GetGradientOpacity().RemoveAllPoints()
    style.GetGradientOpacity().AddPoint(0, 1)
    return display


def _addRendering(volume: Any) -> Any:
    """Slicer's own call would pass over all the voxels, to choose a preset that is not used."""
    display = slicer.modules.volumerendering.logic().CreateVolumeRenderingDisplayNode()
    display.UnRegister(None)  # Python holds the only reference now
    display.SetVisibility(False)
    volume.AddAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(display).GetID())
    return display


def aimCamera(result: SweepResult) -> None:
    node, oriented = threeDViewNode(), result.reconstruction.placement is not None
    labelAxes(node, oriented)
    node.SetBoxVisible(False)
    node.SetAxisLabelsVisible(False)
    node.SetOrientationMarkerType(
        node.OrientationMarkerTypeHuman if oriented else node.OrientationMarkerTypeNone
    )
    node.SetBackgroundColor(0.05, 0.05, 0.08)
    node.SetBackgroundColor2(0.16, 0.17, 0.24)
    volume, axes = volume_from_node(result.volume), result.first_frame_to_world[:3, :3]
    radius = float(np.linalg.norm(volume.corners - volume.centre, axis=1).max())
    camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(node)
    camera.SetFocalPoint(volume.centre)
    eye = np.eye(4)
    eye[:3, :3], eye[:3, 3] = axes, volume.centre
    camera.SetPosition(transform_points(eye, 5.0 * radius * _EYE / np.linalg.norm(_EYE)))
    camera.SetViewUp(-axes[:, 1])
    camera.ResetClippingRange()
