"""The chosen sweep: which node, which of its frames, and the size of their pixels."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.parameters import describeAfresh, describeResult
from FreehandSpeckleTrackingLib.gui.sections.display import DisplaysSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState, readFrames
from FreehandSpeckleTrackingLib.gui.views.slices import FrameView
from FreehandSpeckleTrackingLib.scene.results import SweepResult, is_result, latest_result
from FreehandSpeckleTrackingLib.scene.sequences import HELPER, add_browser
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import SPACING_DOUBT
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording, holds_frames
from FreehandSpeckleTrackingLib.scene.tracked_poses import recorded_poses
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.layouts import Layout
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.widgets import offerOnly, quietly
from ImagePoseLib.scene.nodes import nodes_of_class
from ImagePoseLib.scene.transforms import world_matrix


class FramesSection(SweepSection):
    def __init__(
        self, panel: SweepHost, layoutSwitch: layouts.LayoutSwitch, displays: DisplaysSection
    ) -> None:
        super().__init__(panel)
        self._layoutSwitch, self._displays, ui = layoutSwitch, displays, self.ui
        self.view = FrameView(layouts.INPUT_VIEW)
        self.message = MessageBox(ui.sweepMessage)
        self._justClosed = False
        ui.rangeSlider.connect("valuesChanged(double,double)", self._onRangeMoved)
        ui.pixelWidthSpinBox.connect("valueChanged(double)", self.setPixelWidth)
        ui.pixelHeightSpinBox.connect("valueChanged(double)", self._setPixelHeight)
        ui.showFramesButton.connect("clicked()", self.show)
        ui.upsideDownCheckBox.connect("clicked()", lambda: panel.parameters.setValue("box", []))

    def chooseDefaults(self) -> None:
        """Only a sequence of flat frames, since a volume is far more often a CT than a stack of frames."""
        parameters = self.panel.parameters
        for node in reversed(nodes_of_class(slicer.mrmlScene, "vtkMRMLSequenceNode")):
            if parameters.sweep is None and parameters.outputVolume is None and isOffered(node):
                with suppress(InputError):
                    parameters.sweep = node if Recording.of(node).axes else None
        if readFrames(parameters).recording is not None and parameters.outputVolume is None:
            self.show()

    def followChanges(self) -> None:
        parameters = self.panel.parameters
        if self._justClosed and parameters.sweep is None and parameters.outputVolume is None:
            self._layoutSwitch.leave()
        self._justClosed = False
        recording = readFrames(parameters).recording
        if recording is None:
            return
        if recording.node is not parameters.describedSweep:
            self.panel.clearErrors()
            self._describe(recording)
        if max(parameters.start + 1, parameters.stop) > len(recording):
            parameters.start = parameters.stop = 0

    def draw(self, state: SweepState) -> None:
        recording = state.frames.recording
        shown = None if recording is None else recording.shown_node
        if recording is not None and shown is not None and not layouts.LIVE_LAYOUT.shown:
            self.view.follow(shown, world_matrix(shown) @ state.frames.pixelToNode, recording.axes.frame_size)
            self.view.setCaption(_("Recorded frames: the probe should be at the top"))

    def refresh(self, state: SweepState) -> None:
        parameters, ui, frames = self.panel.parameters, self.ui, state.frames
        offerOnly(ui.sweepSelector, isOffered)
        if frames.error:
            self.message.show("bad", _("This cannot be used as a sweep"), [frames.error])
        elif frames.recording is not None and frames.spacing is None:
            doubt = frames.recording.node.GetAttribute(SPACING_DOUBT) or _("The recording does not give it.")
            advice = _("Type it, or press Measure and draw a line on the scanner's ruler.")
            self.message.show("warning", _("The pixel size is needed"), [f"{doubt} {advice}"])
        else:
            self.message.clear()
        ui.sweepDetails.visible = ui.showFramesButton.enabled = frames.recording is not None
        numbers = np.zeros(1) if frames.recording is None else frames.recording.numbers
        first, last = numbers.take([parameters.start, (parameters.stop or len(numbers)) - 1], mode="clip")
        with quietly(ui.rangeSlider, ui.pixelWidthSpinBox, ui.pixelHeightSpinBox):
            ui.rangeSlider.setRange(float(numbers[0]), float(numbers[-1]))
            ui.rangeSlider.setValues(float(first), float(last))
            ui.pixelWidthSpinBox.value, ui.pixelHeightSpinBox.value = frames.spacing or (0, 0)

    def watchedNodes(self, state: SweepState) -> Iterable[Any]:
        recording = state.frames.recording
        nodes = () if recording is None else (recording.node, recording.browser, recording.shown_node)
        return self.panel.parameters.sweep, *nodes

    def sceneClosing(self) -> None:
        self.view.forget()
        self._justClosed = True  # Slicer has yet to restore its layout, and may be about to load a scene

    def choose(self, sweep: Any) -> None:
        """Make it the panel's sweep at once, so that choices for it can follow."""
        self.panel.parameters.sweep = sweep
        self._describe(Recording.of(sweep))

    def show(self, layout: Layout = layouts.FRAMES_LAYOUT) -> None:
        """The recorded frames, by themselves."""
        self._layoutSwitch.use(layout)
        recording = readFrames(self.panel.parameters).recording
        if recording is not None and recording.is_sequence:
            browser = recording.browser or add_browser(recording.node)
            slicer.modules.sequences.showSequenceBrowser(browser)
        self.view.forget()
        self.panel.requestUpdate()

    def ensureShown(self) -> None:
        recording = readFrames(self.panel.parameters).recording
        hidden = self.view.widget is None or not self.view.widget.visible
        if hidden or (recording is not None and recording.shown_node is None):
            self.show()
            self.panel.updateNow()

    def setPixelWidth(self, width: float) -> None:
        """The pixels keep their shape. 0 goes back to the recording's own size."""
        x, y = readFrames(self.panel.parameters).spacing or (1, 1)
        self.panel.parameters.spacing = [float(width), float(width * y / x)] if width else []

    def _setPixelHeight(self, height: float) -> None:
        width = (readFrames(self.panel.parameters).spacing or (height,))[0]
        self.panel.parameters.spacing = [width, height] if height else []

    def _describe(self, recording: Recording) -> None:
        """Take up another sweep, with the choices that made its result if it has one."""
        parameters, volume = self.panel.parameters, latest_result(recording.node)
        describeAfresh(parameters, recording.node, recorded_poses(recording))
        if volume is not None:
            with suppress(InputError):  # the Result section says what is wrong with it
                parameters.outputVolume = volume
                describeResult(parameters, SweepResult(volume))
        if self.panel.entered:
            self.show()
            if volume is not None:
                self._displays.showSoon()

    def _onRangeMoved(self, firstNumber: float, lastNumber: float) -> None:
        parameters = self.panel.parameters
        recording = readFrames(parameters).recording
        if recording is None:
            return
        # A handle that is moved into a gap in the numbers goes on to the frame beyond it.
        start, last = (
            int(np.searchsorted(recording.numbers, number, "left" if forwards else "right")) - (not forwards)
            for number, forwards in (
                (round(firstNumber), firstNumber > recording.numbers[parameters.start]),
                (round(lastNumber), lastNumber > recording.numbers[parameters.stop - 1]),
            )
        )
        moved = parameters.stackItem = start if start != parameters.start else last
        parameters.start, parameters.stop = start, 0 if last == len(recording) - 1 else max(last, start) + 1
        self.ensureShown()
        if recording.browser is not None and recording.browser.GetMasterSequenceNode() is recording.node:
            recording.browser.SetSelectedItemNumber(moved)


def isOffered(node: Any) -> bool:
    return holds_frames(node) and not node.GetAttribute(HELPER) and not is_result(node)
