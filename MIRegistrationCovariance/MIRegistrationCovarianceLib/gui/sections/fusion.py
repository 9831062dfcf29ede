"""Checking the alignment in the views, and adjusting it by hand."""

import math
import time
from typing import Any

import qt
import slicer

from ImagePoseLib.gui.views import Caption
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.sections.verdict import VerdictSection
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.gui.views import slice_layers
from MIRegistrationCovarianceLib.gui.views.slice_patterns import SlicePatterns
from MIRegistrationCovarianceLib.gui.wording import captionFor

_ROCK_PERIOD = 2.0  # seconds


class FusionSection(RegistrationSection):
    """The fusion's colours and patterns are taken off while another module is open."""

    def __init__(self, panel: RegistrationHost, errors: VerdictSection) -> None:
        super().__init__(panel)
        self._errors = errors
        self.caption, self.patterns = Caption(), SlicePatterns()
        self._active = self._alone = False
        self._transform: Any = None  # whose volumes have the fusion's look
        self._look: Any = None
        self._motion: Any = None
        self._rockTimer = qt.QTimer()
        self._rockTimer.connect("timeout()", self._rock)
        ui = self.ui
        self.bar = panel.actionBar(ui.correctButton, ui.fusionBar, self._correct)
        ui.applyCheckBox.connect("clicked(bool)", self._apply)
        ui.adjustButton.connect("clicked(bool)", self._showHandles)
        ui.showButton.connect("clicked()", self.showResult)
        ui.errorMapCheckBox.connect("clicked(bool)", self._showErrorMap)
        ui.fadeSlider.connect("valueChanged(int)", lambda percent: slice_layers.setOpacity(percent / 100))
        ui.rockButton.connect("toggled(bool)", self._setRocking)
        ui.motionButton.connect("toggled(bool)", self._setPlaying)
        if slicer.app.layoutManager():
            slicer.app.layoutManager().connect("layoutChanged(int)", panel.requestUpdate)

    def chooseDefaults(self) -> None:
        self._active = True

    def draw(self, state: State) -> None:
        if state.result is None or (self._motion is not None and self._motion.picture.GetScene() is None):
            self.ui.motionButton.checked = False
        if state.transform is None:
            self.stopMoving()
        self._drawLook(state.transform if self._active else None)
        parameters, motion = self.panel.parameters, self._motion and self._motion.magnification
        self.caption.show(captionFor(state, parameters.covarianceKind, parameters.showGrid, motion))

    def refresh(self, state: State) -> None:
        ui, transform, result = self.ui, state.transform, state.result
        ui.fusionSection.visible = ui.displaySection.visible = transform is not None
        ui.displaySection.enabled = result is not None
        if transform is None:
            return
        movable = not (state.hardened or self.panel.busyReason())
        ui.applyCheckBox.checked = state.applied
        ui.applyCheckBox.enabled = ui.adjustButton.enabled = ui.correctButton.enabled = movable
        display = transform.GetDisplayNode()
        ui.adjustButton.checked = display is not None and display.GetEditorVisibility()
        ui.correctButton.visible = bool(
            result and result.assessed and result.best_fit_reliable and result.correction is not None
        )
        ui.errorMapCheckBox.checked = self._mapIsShown(transform)
        ui.errorMapCheckBox.enabled = result is not None and result.best_fit_reliable
        ui.fadeSlider.enabled = ui.rockButton.enabled = self.patterns.pattern in (None, "colours")
        ui.transformLabel.text = transform.GetName()

    def showResult(self) -> None:
        """Draw everything again and arrange the views around it."""
        self.stopMoving()
        self._errors.redraw()
        self._active, self._look = True, None
        state, parameters = self.panel.readState(), self.panel.parameters
        if state.transform is not None:
            bounds = scene.stored_registration(state.transform).overlap_bounds
            slice_layers.arrangeViews(parameters.fixedVolume, parameters.movingVolume, bounds)
        self.showBoth()

    def showBoth(self) -> None:
        self._fadeTo(50, alone=False)

    def showOnly(self, fixed: bool) -> None:
        """One volume alone, to place a landmark on."""
        self.stopMoving()
        slice_layers.setLayers(self.panel.parameters.fixedVolume, self.panel.parameters.movingVolume)
        self._fadeTo(0 if fixed else 100, alone=True)

    def stopMoving(self) -> None:
        self.ui.rockButton.checked = self.ui.motionButton.checked = False

    def nodeDeleted(self, node: Any) -> None:
        if node is self._transform:
            self._drawLook(None)

    def sceneClosing(self) -> None:
        self.stopMoving()
        self._drawLook(None)

    def exit(self) -> None:
        self._active = False
        self.stopMoving()
        self._drawLook(None)

    def cleanup(self) -> None:
        self._rockTimer.stop()
        if slicer.app.layoutManager():
            self.caption.show("")
            self.patterns.show(None)
            slicer.app.layoutManager().disconnect("layoutChanged(int)", self.panel.requestUpdate)

    def _fadeTo(self, percent: int, alone: bool) -> None:
        self._alone = alone
        self.ui.fadeSlider.value = percent
        slice_layers.setOpacity(percent / 100)  # the slider may have been there already, and the views not
        self._look = None
        self.panel.updateNow()

    def _drawLook(self, transform: Any) -> None:
        if self._transform not in (None, transform):
            if self._transform.GetScene() is not None:
                scene.remove_fusion_look(self._transform)
            self.patterns.show(None)
            self._look = None
        self._transform, parameters = transform, self.panel.parameters
        if transform is None or parameters is None:
            return
        style = "grey" if self._alone or self._mapIsShown(transform) else parameters.fusion
        if (style, parameters.ct_window) == self._look:
            return
        self._look = style, parameters.ct_window
        scene.set_fusion_look(transform, coloured=style == "colours", ct_window=parameters.ct_window)
        self.patterns.show(None if style == "grey" else style)

    def _mapIsShown(self, transform: Any) -> bool:
        errorMap = transform.GetNodeReference(scene.ERROR_MAP_ROLE)
        return errorMap is not None and slice_layers.foreground() is errorMap

    def _apply(self, applied: bool) -> None:
        self.stopMoving()
        (scene.apply_result if applied else scene.take_off)(self.panel.parameters.outputTransform)
        self.panel.requestUpdate()

    def _correct(self) -> None:
        scene.apply_correction(self.panel.parameters.outputTransform)

    def _showHandles(self, shown: bool) -> None:
        scene.show_handles(self.panel.parameters.outputTransform, shown)
        self.panel.requestUpdate()

    def _showErrorMap(self, shown: bool) -> None:
        self.stopMoving()
        self._errors.redraw()
        self.panel.updateNow()
        parameters = self.panel.parameters
        errorMap = parameters.outputTransform.GetNodeReference(scene.ERROR_MAP_ROLE)
        slice_layers.setLayers(parameters.fixedVolume, errorMap if shown else parameters.movingVolume)
        self.showBoth()

    def _setRocking(self, rocking: bool) -> None:
        if rocking:
            self._rockTimer.start(50)
        else:
            self._rockTimer.stop()
            self.ui.fadeSlider.value = 50

    def _rock(self) -> None:
        self.ui.fadeSlider.value = round(50 + 50 * math.sin(2 * math.pi * time.monotonic() / _ROCK_PERIOD))

    def _setPlaying(self, playing: bool) -> None:
        if playing and (state := self.panel.readState()).result is not None:
            self._motion = scene.draw_motion(state.transform, state.result)
            slice_layers.setLayers(self.panel.parameters.fixedVolume, self._motion.picture)
            self._motion.browser.SetPlaybackActive(True)
        elif self._motion is not None:
            motion, self._motion = self._motion, None
            slice_layers.replaceForeground(motion.picture, motion.transform.GetNodeReference("moving"))
            motion.stop()
        self.panel.requestUpdate()
