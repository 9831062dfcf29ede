"""The chosen sweep: which node, which of its frames, and the size of their pixels."""

from contextlib import suppress
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.parameters import describeAfresh, describeResult
from FreehandSpeckleTrackingLib.gui.views.slices import FrameView
from FreehandSpeckleTrackingLib.scene.sequences import HELPER, add_browser
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import SPACING_DOUBT, scene_geometry
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording, holds_frames
from FreehandSpeckleTrackingLib.scene.tracked_poses import recorded_poses
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.widgets import offerOnly, quietly
from ImagePoseLib.scene.nodes import nodes_of_class
from ImagePoseLib.scene.transforms import world_matrix


class FramesSection:
    """After `refresh`, `recording` and `spacing` are the chosen ones, and `obstacle` says what is missing."""

    def __init__(self, panel: Any) -> None:
        self._panel, ui = panel, panel.ui
        self.view = FrameView(layouts.INPUT_VIEW)
        self.message = MessageBox(ui.sweepMessage)
        self.recording: Recording | None = None
        self.spacing: tuple[float, float] | None = None
        self.obstacle: str | None = None
        self._stackFrame = 0
        ui.rangeSlider.connect("valuesChanged(double,double)", self._onRangeMoved)
        ui.pixelWidthSpinBox.connect("valueChanged(double)", self.setPixelWidth)
        ui.pixelHeightSpinBox.connect("valueChanged(double)", self._setPixelHeight)
        ui.showFramesButton.connect("clicked()", self.show)
        ui.upsideDownCheckBox.connect("clicked()", lambda: panel.parameters.setValue("box", []))

    def chooseDefaults(self) -> None:
        """Only a sequence of flat frames, since a volume is far more often a CT than a stack of frames."""
        parameters = self._panel.parameters
        for node in reversed(nodes_of_class(slicer.mrmlScene, "vtkMRMLSequenceNode")):
            if parameters.sweep is None and parameters.outputVolume is None and _isOffered(node):
                with suppress(InputError):
                    parameters.sweep = node if Recording.of(node).axes else None
        if self.recording is not None and parameters.outputVolume is None:
            self.show()

    def refresh(self) -> None:
        parameters, ui = self._panel.parameters, self._panel.ui
        offerOnly(ui.sweepSelector, _isOffered)
        self.recording = self.spacing = None
        self.obstacle = _("Open or choose a sweep.")
        self.message.clear()
        try:
            if parameters.sweep is not None:
                self._read(parameters)
        except InputError as error:
            self.recording, self.obstacle = None, _("Choose another sweep.")
            self.message.show("bad", _("This cannot be used as a sweep"), [str(error)])
        ui.sweepDetails.enabled = ui.showFramesButton.enabled = self.recording is not None
        count = 1 if self.recording is None else len(self.recording)
        with quietly(ui.rangeSlider, ui.pixelWidthSpinBox, ui.pixelHeightSpinBox):
            ui.rangeSlider.setRange(0, count - 1)
            ui.rangeSlider.setValues(parameters.start, (parameters.stop or count) - 1)
            ui.pixelWidthSpinBox.value, ui.pixelHeightSpinBox.value = self.spacing or (0, 0)

    def show(self, layout: int = layouts.FRAMES_LAYOUT) -> None:
        """The recorded frames, by themselves."""
        self._panel.layoutSwitch.use(layout)
        recording = self.recording
        if recording is not None and recording.is_sequence:
            browser = recording.browser or add_browser(recording.node)
            slicer.modules.sequences.showSequenceBrowser(browser)
        self.view.forget()
        self._panel.requestRefresh()

    def ensureShown(self) -> None:
        hidden = self.view.widget is None or not self.view.widget.visible
        if hidden or (self.recording is not None and self.recording.shown_node is None):
            self.show()
            self._panel.refreshNow()

    def pixelToNode(self) -> Array:
        """Of the frame on show."""
        recording = self.recording
        assert recording is not None
        number = (
            recording.shown_number() if recording.is_sequence else min(self._stackFrame, len(recording) - 1)
        )
        return recording.pixel_to_node(range(number, number + 1))[0]

    def setPixelWidth(self, width: float) -> None:
        """The pixels keep their shape. 0 goes back to the recording's own size."""
        aspect = 1.0 if self.spacing is None else self.spacing[1] / self.spacing[0]
        self._panel.parameters.spacing = [float(width), float(width * aspect)] if width else []

    def _setPixelHeight(self, height: float) -> None:
        width = height if self.spacing is None else self.spacing[0]
        self._panel.parameters.spacing = [width, height] if height else []

    def _read(self, parameters: Any) -> None:
        recording = Recording.of(parameters.sweep)
        isNew = recording.node is not parameters.describedSweep
        if isNew:
            self._describe(parameters, recording)
        self.recording = recording = Recording(recording.node, recording.browser, parameters.upsideDown)
        if max(parameters.start + 1, parameters.stop) > len(recording):
            parameters.start = parameters.stop = 0
        own = scene_geometry(recording, range(parameters.start, parameters.start + 1))[0]
        self.spacing = tuple(parameters.spacing) or own
        self.obstacle = None if self.spacing else _("Enter the pixel size.")
        if self.spacing is None:
            doubt = recording.node.GetAttribute(SPACING_DOUBT) or _("The recording does not give it.")
            advice = _("Type it, or press Measure and draw a line on the scanner's ruler.")
            self.message.show("warning", _("The pixel size is needed"), [f"{doubt} {advice}"])
        if isNew and self._panel.parent.isEntered:
            self.show()
            if parameters.outputVolume is not None:
                self._panel.displays.showSoon()
        shown = recording.shown_node
        if shown is not None:
            self.view.follow(shown, world_matrix(shown) @ self.pixelToNode(), recording.axes.frame_size)
            self.view.setCaption(_("Recorded frames: the probe should be at the top"))

    def _describe(self, parameters: Any, recording: Recording) -> None:
        self._stackFrame = 0
        self._panel.clearErrors()
        self._panel.ui.calibrationNameEdit.clear()
        describeAfresh(parameters, recording.node, recorded_poses(recording))
        volume = scene.latest_result(recording.node)
        if volume is not None:
            with suppress(InputError):  # the Result section says what is wrong with it
                parameters.outputVolume = volume
                describeResult(parameters, scene.SweepResult(volume))

    def _onRangeMoved(self, first: float, last: float) -> None:
        parameters, recording = self._panel.parameters, self.recording
        if recording is None:
            return
        start, stop = round(first), round(last) + 1
        moved = start if start != parameters.start else stop - 1
        parameters.start, parameters.stop = start, 0 if stop == len(recording) else stop
        self._stackFrame = moved
        self.ensureShown()
        if recording.browser is not None and recording.browser.GetMasterSequenceNode() is recording.node:
            recording.browser.SetSelectedItemNumber(int(np.clip(moved, 0, len(recording) - 1)))


def _isOffered(node: Any) -> bool:
    return holds_frames(node) and not node.GetAttribute(HELPER) and not scene.is_result(node)
