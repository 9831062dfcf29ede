"""The layers of the slice views."""

from typing import Any

import numpy as np
import slicer

from ImagePoseLib.arrays import Array

SLICE_VIEWS = ("Red", "Yellow", "Green")


def foreground() -> Any:
    logics = _sliceLogics()
    return logics[0].GetForegroundLayer().GetVolumeNode() if logics else None


def setLayers(background: Any, foreground: Any) -> None:
    for logic in _sliceLogics():
        _setLayers(logic, background, foreground)


def replaceForeground(old: Any, new: Any) -> None:
    for logic in _sliceLogics():
        if logic.GetForegroundLayer().GetVolumeNode() in (None, old):
            _setLayers(logic, logic.GetBackgroundLayer().GetVolumeNode(), new)


def setOpacity(opacity: float) -> None:
    for logic in _sliceLogics():
        logic.GetSliceCompositeNode().SetForegroundOpacity(opacity)


def arrangeViews(fixed: Any, moving: Any, bounds: Array) -> None:
    """Three slices through the middle of `bounds`, where they cut the grid's ellipsoids, and a 3D view."""
    manager = slicer.app.layoutManager()
    manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    setLayers(fixed, moving)
    centre = bounds.mean(axis=0)
    for logic in _sliceLogics():
        logic.GetSliceNode().SetOrientationToDefault()  # loading an oblique volume tilts the views
        logic.FitSliceToBackground()
        logic.GetSliceNode().JumpSliceByOffsetting(*centre)
    axial = manager.sliceWidget("Red").mrmlSliceNode()
    axial.SetSliceVisible(True)
    axial.SetSliceEdgeVisibility3D(False)
    # By its node, since the first 3D widget may be another module's hidden one.
    view = manager.viewWidget(slicer.mrmlScene.GetSingletonNode("1", "vtkMRMLViewNode")).threeDView()
    viewNode = view.mrmlViewNode()
    viewNode.SetBoxVisible(False)
    viewNode.SetAxisLabelsVisible(False)
    viewNode.SetOrientationMarkerType(viewNode.OrientationMarkerTypeCube)
    viewNode.SetOrientationMarkerSize(viewNode.OrientationMarkerSizeSmall)
    camera = view.cameraNode()
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*centre + 2.3 * np.ptp(bounds, axis=0).max() * np.array([-0.45, 0.75, 0.5]))
    camera.SetViewUp(0, 0, 1)
    camera.ResetClippingRange()


def _setLayers(logic: Any, background: Any, foreground: Any) -> None:
    composite = logic.GetSliceCompositeNode()
    # Colour legends follow a change of layer only if it comes as an interaction.
    logic.StartSliceCompositeNodeInteraction(composite.BackgroundVolumeFlag | composite.ForegroundVolumeFlag)
    with slicer.util.RenderBlocker(), slicer.util.NodeModify(composite):
        composite.SetBackgroundVolumeID(background and background.GetID())
        composite.SetForegroundVolumeID(foreground and foreground.GetID())
    logic.EndSliceCompositeNodeInteraction()


def _sliceLogics() -> list[Any]:
    return list(filter(None, map(slicer.app.applicationLogic().GetSliceLogicByLayoutName, SLICE_VIEWS)))
