"""Added colours, a checkerboard, edges or a spyglass in the slice views.

A filter between a view and Slicer's blended image draws the pattern from the layers, so the scene is not
changed, and windows, zoom and transforms work as ever. Slicer's own Add compositing cannot fade the
background out, and reads past its images when a view is resized.
"""

from typing import Any

import numpy as np
import slicer
import vtk

from ImagePoseLib.scene.volumes import image_array, image_from_array
from MIRegistrationCovarianceLib.gui.views.slice_layers import SLICE_VIEWS
from MIRegistrationCovarianceLib.scene.display import patterns


class SlicePatterns:
    def __init__(self) -> None:
        self.pattern: str | None = None
        self.filters: dict[str, Any] = {}  # by the view's name
        self._cursor: tuple[Any, tuple[float, float]] | None = None
        self._watched: list[tuple[Any, int]] = []

    def show(self, pattern: str | None) -> None:
        """None gives the views back to Slicer."""
        manager = slicer.app.layoutManager()
        if manager is None or not (pattern or self.pattern):
            return
        self.pattern = pattern
        while self._watched:
            watched, tag = self._watched.pop()
            watched.RemoveObserver(tag)
        for name in filter(manager.sliceWidget, SLICE_VIEWS):
            self._connect(name)
            if pattern:  # Slicer connects its own image again when a view has been empty
                logic = manager.sliceWidget(name).sliceLogic()
                self._watch(
                    logic, vtk.vtkCommand.ModifiedEvent, lambda *_event, name=name: self._connect(name)
                )
        if pattern == "spyglass":
            crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
            self._watch(crosshair, crosshair.CursorPositionModifiedEvent, self._followCursor)

    def _watch(self, watched: Any, event: int, callback: Any) -> None:
        self._watched.append((watched, watched.AddObserver(event, callback, -1.0)))

    def _connect(self, name: str) -> None:
        widget = slicer.app.layoutManager().sliceWidget(name)
        port = widget.sliceLogic().GetImageDataConnection()
        if self.pattern and port:
            if name not in self.filters:
                self.filters[name] = vtk.vtkProgrammableFilter()
                self.filters[name].SetExecuteMethod(lambda: self._draw(name))
            self.filters[name].SetInputConnection(port)
            self.filters[name].Modified()
            port = self.filters[name].GetOutputPort()
        widget.sliceView().setImageDataConnection(port)
        widget.sliceView().scheduleRender()

    def _followCursor(self, crosshair: Any, _event: str) -> None:
        position = [0.0, 0.0, 0.0]
        sliceNode = crosshair.GetCursorPositionXYZ(position)
        if sliceNode is not None and sliceNode.GetLayoutName() in self.filters:
            self._cursor = sliceNode, (position[0], position[1])
            self._connect(sliceNode.GetLayoutName())

    def _draw(self, name: str) -> None:
        logic, output = (
            slicer.app.layoutManager().sliceWidget(name).sliceLogic(),
            self.filters[name].GetOutput(),
        )
        output.ShallowCopy(self.filters[name].GetInput())
        layers = logic.GetBackgroundLayer(), logic.GetForegroundLayer()
        if not all(layer.GetImageDataConnection() for layer in layers):
            return
        fixed, moving = (image_array(layer.GetImageData())[0] for layer in layers)
        sliceNode, composite = logic.GetSliceNode(), logic.GetSliceCompositeNode()
        if fixed.shape != moving.shape or min(fixed.shape[:2]) < 2:
            return
        if self.pattern == "edges":
            pixel = sliceNode.GetFieldOfView()[0] / fixed.shape[1]
            voxel = np.median(layers[1].GetVolumeNode().GetSpacing())
            picture = patterns.edges(fixed, moving, float(np.clip(voxel / pixel, 1, 8)))
        elif self.pattern == "spyglass":
            here = self._cursor[1] if self._cursor and self._cursor[0] is sliceNode else None
            picture = patterns.spyglass(fixed, moving, here)
        elif self.pattern == "checkerboard":
            picture = patterns.checkerboard(fixed, moving)
        else:
            picture = patterns.added(fixed, moving, composite.GetForegroundOpacity())
        if logic.GetLabelLayer().GetImageDataConnection():
            labels = image_array(logic.GetLabelLayer().GetImageData())[0]
            picture = patterns.with_labels(picture, labels, composite.GetLabelOpacity())
        output.GetPointData().SetScalars(image_from_array(picture[None]).GetPointData().GetScalars())
