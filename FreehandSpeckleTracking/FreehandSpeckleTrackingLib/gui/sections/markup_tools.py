"""Two markups on the recorded frames: a line that measures the pixel size, and a box for the image region."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.util import arrayFromVTKMatrix, vtkMatrixFromArray

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.sections.frames import FramesSection
from FreehandSpeckleTrackingLib.gui.state import Frames, SweepHost, SweepSection, SweepState, readFrames
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.sweep import PIXEL_SIZES, SMALLEST_SIDE
from ImagePoseLib.arrays import Array
from ImagePoseLib.gui.widgets import quietly, startPlacing
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import add_node, remove_node
from ImagePoseLib.scene.transforms import world_matrix

_SHORTEST_LINE = 40  # pixels; a slip of one pixel is then at most 2.5% of every measurement


class MarkupTool(SweepSection):
    """A markup that exists while its button is down, and is never saved."""

    className = ""

    def __init__(self, panel: SweepHost, frames: FramesSection, button: Any) -> None:
        super().__init__(panel)
        self._frames, self._button = frames, button
        self.markup: Any = None
        self._recording: Recording | None = None
        button.connect("toggled(bool)", lambda down: self._begin() if down else self.end())

    def followChanges(self) -> None:
        if self.markup is not None and (
            self.markup.GetScene() is None or readFrames(self.panel.parameters).recording != self._recording
        ):
            self.end()

    def watchedNodes(self, state: SweepState) -> Iterable[Any]:
        return [self.markup]

    def sceneClosing(self) -> None:
        self.end()

    def exit(self) -> None:
        self.end()

    def end(self) -> None:
        markup, self.markup = self.markup, None
        with quietly(self._button):
            self._button.checked = False
        if markup is not None:
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            remove_node(markup)
        self.panel.requestUpdate()

    def _begin(self) -> None:
        self._frames.ensureShown()
        self._recording = readFrames(self.panel.parameters).recording
        self.markup = add_node(slicer.mrmlScene, self.className, self._button.text)
        self.markup.CreateDefaultDisplayNodes()
        self.markup.SetAndObserveTransformNodeID(self._shown.shown_node.GetTransformNodeID())
        display = self.markup.GetDisplayNode()
        for node in (self.markup, display):
            node.SetSaveWithScene(False)
        display.AddViewNodeID(layouts.INPUT_VIEW.node.GetID())
        display.SetPropertiesLabelVisibility(False)  # its millimetres may be pixels
        display.SetSelectedColor(0.2, 0.8, 1.0)
        self.panel.requestUpdate()

    @property
    def _shown(self) -> Recording:
        assert self._recording is not None
        return self._recording

    def _pixels(self, frames: Frames, worldPoints: Array) -> Array:
        pixelToWorld = world_matrix(self._shown.shown_node) @ frames.pixelToNode
        return transform_points(np.linalg.inv(pixelToWorld), worldPoints)[:, :2]


class Ruler(MarkupTool):
    className = "vtkMRMLMarkupsLineNode"

    def __init__(self, panel: SweepHost, frames: FramesSection) -> None:
        super().__init__(panel, frames, panel.ui.rulerButton)
        panel.ui.rulerLengthSpinBox.connect("valueChanged(double)", panel.requestUpdate)
        panel.ui.rulerUseButton.connect("clicked()", self._use)

    def refresh(self, state: SweepState) -> None:
        ui = self.ui
        ui.rulerBox.visible = self.markup is not None
        if self.markup is not None:
            width, ui.rulerHint.text = self._reading(state.frames)
            ui.rulerUseButton.enabled = width is not None

    def _begin(self) -> None:
        super()._begin()
        self.ui.rulerLengthSpinBox.value = 0
        self.markup.GetDisplayNode().SetGlyphTypeFromString("Cross2D")
        startPlacing(self.markup)

    def _reading(self, frames: Frames) -> tuple[float | None, str]:
        """The pixels' width if it is known yet, and what to do next."""
        points, spacing = points_from_node(self.markup), frames.spacing or (1, 1)
        if len(points) < 2:
            return None, _("Click two marks of the scanner's ruler, as far apart as you can.")
        span = float(np.linalg.norm(np.diff(self._pixels(frames, points), axis=0) * spacing)) / spacing[0]
        if span < _SHORTEST_LINE:
            return None, _("The line is too short to be accurate. Drag its ends to marks further apart.")
        width = self.ui.rulerLengthSpinBox.value / span
        if not PIXEL_SIZES[0] <= width <= PIXEL_SIZES[1]:
            return None, _("Enter the distance between the marks in mm. Most rulers are labelled in cm.")
        depth = self._shown.axes.frame_size[1] * width * spacing[1] / spacing[0]
        reading = _("Pixels of {width:.4f} mm, which makes the whole picture {depth:.0f} mm high.")
        return width, reading.format(width=width, depth=depth)

    def _use(self) -> None:
        width = self._reading(readFrames(self.panel.parameters))[0]
        if width is not None:
            self._frames.setPixelWidth(width)
            self.end()


class RegionBox(MarkupTool):
    className = "vtkMRMLMarkupsROINode"

    def __init__(self, panel: SweepHost, frames: FramesSection) -> None:
        super().__init__(panel, frames, panel.ui.regionAdjustButton)
        self._first: list[int] = []

    def followChanges(self) -> None:
        super().followChanges()
        if self.markup is not None and (box := self._box()) != self._first:
            self._first = []
            if box != list(self.panel.parameters.box):
                self.panel.parameters.box = box

    def _begin(self) -> None:
        super()._begin()
        state = self.panel.readState()
        found = state.preview and state.preview.region
        whole = 0, 0, *self._shown.axes.frame_size
        left, top, right, bottom = list(self.panel.parameters.box) or (found.box if found else whole)
        pixelToNode = state.frames.pixelToNode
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
        pixels = self._pixels(readFrames(self.panel.parameters), transform_points(boxToWorld, corners))
        edges = np.rint(np.sort(pixels, axis=0) + 0.5)
        size = np.array(self._shown.axes.frame_size)
        low = np.clip(edges[0], 0, size - SMALLEST_SIDE)
        return [int(edge) for edge in (*low, *np.clip(edges[1], low + SMALLEST_SIDE, size))]
