"""The layers of the slice views."""

from typing import Any

import numpy as np
import slicer

from ImagePoseLib.arrays import Array

_SLICE_VIEWS = ("Red", "Yellow", "Green")


def foreground() -> Any:
    composites = _composites()
    return composites[0].GetNodeReference("foregroundVolume") if composites else None


def setLayers(background: Any, foreground: Any) -> None:
    for composite in _composites():
        composite.SetBackgroundVolumeID(background and background.GetID())
        composite.SetForegroundVolumeID(foreground and foreground.GetID())


def replaceForeground(old: Any, new: Any) -> None:
    for composite in _composites():
        if composite.GetForegroundVolumeID() in (None, old.GetID()):
            composite.SetForegroundVolumeID(new and new.GetID())


def setOpacity(opacity: float) -> None:
    for composite in _composites():
        composite.SetForegroundOpacity(opacity)


def arrangeViews(fixed: Any, moving: Any, bounds: Array) -> None:
    """Three slices through the middle of `bounds`, where they cut the grid's ellipsoids, and a 3D view."""
    manager = slicer.app.layoutManager()
    manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    setLayers(fixed, moving)
    setOpacity(0.5)
    centre = bounds.mean(axis=0)
    for name in _SLICE_VIEWS:
        logic = manager.sliceWidget(name).sliceLogic()
        logic.FitSliceToBackground()
        logic.GetSliceNode().JumpSliceByOffsetting(*centre)
    manager.sliceWidget("Red").sliceLogic().GetSliceNode().SetSliceVisible(True)
    view = manager.threeDWidget(0).threeDView()
    view.mrmlViewNode().SetBoxVisible(False)
    view.mrmlViewNode().SetAxisLabelsVisible(False)
    view.mrmlViewNode().SetOrientationMarkerType(view.mrmlViewNode().OrientationMarkerTypeCube)
    camera = view.cameraNode()
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*centre + 2.3 * np.ptp(bounds, axis=0).max() * np.array([-0.45, 0.75, 0.5]))
    camera.SetViewUp(0, 0, 1)
    camera.ResetClippingRange()


def _composites() -> list[Any]:
    found = (slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode") for name in _SLICE_VIEWS)
    return [node for node in found if node is not None]
