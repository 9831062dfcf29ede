"""Two markups on the recorded frames: a line that measures the pixel size, and a box for the image region."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.util import arrayFromVTKMatrix, vtkMatrixFromArray

from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.sweep import PIXEL_SIZES, SMALLEST_SIDE
from ImagePoseLib.arrays import Array
from ImagePoseLib.gui.node_watcher import NodeWatcher
from ImagePoseLib.gui.widgets import quietly, startPlacing
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import add_node, remove_node
from ImagePoseLib.scene.transforms import world_matrix

_SHORTEST_LINE = 40  # pixels; a slip of one pixel is then at most 2.5% of every measurement


class _Tool:
    """A markup that exists while its button is down, and is never saved."""

    className = ""

    def __init__(self, panel: Any, button: Any) -> None:
        self._panel, self._button = panel, button
        self.markup: Any = None
        self._recording: Recording | None = None
        self._watcher = NodeWatcher(panel.requestRefresh)
        button.connect("toggled(bool)", lambda down: self._begin() if down else self.end())

    def refresh(self) -> None:
        gone = self.markup is not None and self.markup.GetScene() is None
        if gone or (self.markup is not None and self._panel.frames.recording != self._recording):
            self.end()

    def end(self) -> None:
        markup, self.markup = self.markup, None
        self._watcher.watch([])
        with quietly(self._button):
            self._button.checked = False
        if markup is not None:
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            remove_node(markup)
        self._panel.requestRefresh()

    def _begin(self) -> None:
        frames = self._panel.frames
        frames.ensureShown()
        self._recording = frames.recording
        self.markup = add_node(slicer.mrmlScene, self.className, self._button.text)
        self.markup.CreateDefaultDisplayNodes()
        self.markup.SetAndObserveTransformNodeID(frames.recording.shown_node.GetTransformNodeID())
        display = self.markup.GetDisplayNode()
        for node in (self.markup, display):
            node.SetSaveWithScene(False)
        display.AddViewNodeID(frames.view.node.GetID())
        display.SetPropertiesLabelVisibility(False)  # its millimetres may be pixels
        display.SetSelectedColor(0.2, 0.8, 1.0)
        self._watcher.watch([self.markup])
        self._panel.requestRefresh()

    def _pixels(self, worldPoints: Array) -> Array:
        frames = self._panel.frames
        pixelToWorld = world_matrix(frames.recording.shown_node) @ frames.pixelToNode()
        return transform_points(np.linalg.inv(pixelToWorld), worldPoints)[:, :2]


class Ruler(_Tool):
    className = "vtkMRMLMarkupsLineNode"

    def __init__(self, panel: Any) -> None:
        super().__init__(panel, panel.ui.rulerButton)
        panel.ui.rulerLengthSpinBox.connect("valueChanged(double)", panel.requestRefresh)
        panel.ui.rulerUseButton.connect("clicked()", self._use)

    def refresh(self) -> None:
        super().refresh()
        ui = self._panel.ui
        ui.rulerBox.visible = self.markup is not None
        if self.markup is not None:
            width, ui.rulerHint.text = self._reading()
            ui.rulerUseButton.enabled = width is not None

    def _begin(self) -> None:
        super()._begin()
        self._panel.ui.rulerLengthSpinBox.value = 0
        self.markup.GetDisplayNode().SetGlyphTypeFromString("Cross2D")
        startPlacing(self.markup)

    def _reading(self) -> tuple[float | None, str]:
        """The pixels' width if it is known yet, and what to do next."""
        points, spacing = points_from_node(self.markup), self._panel.frames.spacing or (1, 1)
        if len(points) < 2:
            return None, _("Click two marks of the scanner's ruler, as far apart as you can.")
        span = float(np.linalg.norm(np.diff(self._pixels(points), axis=0) * spacing)) / spacing[0]
        if span < _SHORTEST_LINE:
            return None, _("The line is too short to be accurate. Drag its ends to marks further apart.")
        width = self._panel.ui.rulerLengthSpinBox.value / span
        if not PIXEL_SIZES[0] <= width <= PIXEL_SIZES[1]:
            return None, _("Enter the distance between the marks in mm. Most rulers are labelled in cm.")
        depth = self._panel.frames.recording.axes.frame_size[1] * width * spacing[1] / spacing[0]
        reading = _("Pixels of {width:.4f} mm, which makes the whole picture {depth:.0f} mm high.")
        return width, reading.format(width=width, depth=depth)

    def _use(self) -> None:
        width = self._reading()[0]
        if width is not None:
            self._panel.frames.setPixelWidth(width)
            self.end()


class RegionBox(_Tool):
    className = "vtkMRMLMarkupsROINode"

    def __init__(self, panel: Any) -> None:
        super().__init__(panel, panel.ui.regionAdjustButton)
        self._first: list[int] = []

    def refresh(self) -> None:
        super().refresh()
        if self.markup is not None and (box := self._box()) != self._first:
            self._first = []
            if box != list(self._panel.parameters.box):
                self._panel.parameters.box = box

    def _begin(self) -> None:
        super()._begin()
        frames = self._panel.frames
        found = self._panel.region.found
        whole = 0, 0, *frames.recording.axes.frame_size
        left, top, right, bottom = list(self._panel.parameters.box) or (found.box if found else whole)
        pixelToNode = frames.pixelToNode()
        sizes = np.linalg.norm(pixelToNode[:3, :2], axis=0)
        across, down = (pixelToNode[:3, :2] / sizes).T
        boxToNode = np.eye(4)
        boxToNode[:3, :3] = np.column_stack([across, down, np.cross(across, down)])
        boxToNode[:3, 3] = transform_points(pixelToNode, [(left + right - 1) / 2, (top + bottom - 1) / 2, 0])
        self.markup.SetAndObserveObjectToNodeMatrix(vtkMatrixFromArray(boxToNode))
        self.markup.SetSize((right - left) * sizes[0], (bottom - top) * sizes[1], 10 * sizes[0])
        display = self.markup.GetDisplayNode()
        display.SetHandlesInteractive(True)
        display.SetTranslationHandleVisibility(False)
        display.SetFillVisibility(False)
        display.SetInteractionHandleScale(2.0)
        self._first = self._box()  # merely looking at the box changes nothing

    def _box(self) -> list[int]:
        corners = np.array([[-0.5, -0.5, 0], [0.5, 0.5, 0]]) * self.markup.GetSize()
        boxToWorld = world_matrix(self.markup) @ arrayFromVTKMatrix(self.markup.GetObjectToNodeMatrix())
        edges = np.rint(np.sort(self._pixels(transform_points(boxToWorld, corners)), axis=0) + 0.5)
        size = np.array(self._panel.frames.recording.axes.frame_size)
        low = np.clip(edges[0], 0, size - SMALLEST_SIDE)
        return [int(edge) for edge in (*low, *np.clip(edges[1], low + SMALLEST_SIDE, size))]
