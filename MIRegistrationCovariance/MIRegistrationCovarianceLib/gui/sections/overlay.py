"""Checking the result in the views: the overlay, the least certain motion and a resampled copy."""

import math
import time
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ImagePoseLib.gui.views import Caption
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.views import slice_layers
from MIRegistrationCovarianceLib.gui.wording import captionFor
from MIRegistrationCovarianceLib.result import Registration

_ROCK_PERIOD = 2.0  # seconds


class FusionSection:
    def __init__(self, panel: Any) -> None:
        self._panel, self._ui = panel, panel.ui
        self._result: Registration | None = None
        self._motion: Any = None
        self._resampleWhenFree = False
        self.caption = Caption()
        self._rockTimer = qt.QTimer()
        self._rockTimer.connect("timeout()", self._rock)
        ui = self._ui
        self.bar = panel.actionBar(ui.resampleButton, ui.resampleBar, self._resample)
        ui.applyCheckBox.connect("clicked(bool)", self._apply)
        ui.tintCheckBox.connect("clicked(bool)", self._setTint)
        ui.showButton.connect("clicked()", self.showResult)
        ui.errorMapCheckBox.connect("clicked(bool)", self._showErrorMap)
        ui.fadeSlider.connect("valueChanged(int)", lambda percent: slice_layers.setOpacity(percent / 100))
        ui.rockButton.connect("toggled(bool)", self._setRocking)
        ui.motionButton.connect("toggled(bool)", self._setPlaying)
        if slicer.app.layoutManager():
            slicer.app.layoutManager().connect("layoutChanged(int)", panel.requestRefresh)

    def refresh(self, result: Registration | None) -> None:
        self._result = result
        ui, parameters = self._ui, self._panel.parameters
        ui.fusionSection.visible = ui.displaySection.visible = result is not None
        if result is None:
            self.stopMoving()
            self.caption.show("")
            return
        transform = parameters.outputTransform
        applied = ui.applyCheckBox.checked = scene.is_applied(transform)
        ui.applyCheckBox.enabled = not scene.is_hardened(transform) and self._panel.job is None
        errorMap = transform.GetNodeReference(scene.ERROR_MAP_ROLE)
        ui.errorMapCheckBox.checked = errorMap is not None and slice_layers.foreground() is errorMap
        ui.errorMapCheckBox.enabled = result.findings.reliable
        ui.transformLabel.text = transform.GetName()
        self.bar.block(self._panel.busyReason())
        if self._motion is not None and self._motion.picture.GetScene() is None:
            self.stopMoving()
        ellipsoids = parameters.showGrid or result.chosen_targets is not None
        magnifications = (
            self._panel.outcome.magnification if ellipsoids else None,
            self._motion and self._motion.magnification,
        )
        self.caption.show(captionFor(result, parameters.covarianceKind, applied, *magnifications))
        if self._resampleWhenFree and self._panel.job is None:
            self._resampleWhenFree = False
            ui.resampleButton.click()

    def showResult(self) -> None:
        """Draw everything again and arrange the views around it."""
        self.stopMoving()
        self._panel.outcome.redraw()
        self._panel.refreshNow()
        if self._result is not None:
            parameters = self._panel.parameters
            slice_layers.arrangeViews(
                parameters.fixedVolume, parameters.movingVolume, self._result.overlap_bounds
            )
            self.showBoth()
            self._panel.requestRefresh()

    def showBoth(self) -> None:
        self._setFade(50)
        self._setTint(self._panel.parameters.tint)

    def showOnly(self, fixed: bool) -> None:
        """One volume alone, to place a landmark on."""
        parameters = self._panel.parameters
        self.stopMoving()
        slice_layers.setLayers(parameters.fixedVolume, parameters.movingVolume)
        self._setFade(0 if fixed else 100)
        self._setTint(False)

    def resampleAgain(self) -> None:
        """If there is a resampled volume, it must not go on showing the earlier result."""
        transform = self._panel.parameters.outputTransform
        self._resampleWhenFree = transform.GetNodeReference(scene.RESAMPLED_ROLE) is not None

    def leaveDisplays(self, transform: Any) -> None:
        """Before they are removed, put the moving volume back in place of the map or the motion."""
        self.stopMoving()
        errorMap = transform.GetNodeReference(scene.ERROR_MAP_ROLE)
        if errorMap is not None:
            slice_layers.replaceForeground(errorMap, transform.GetNodeReference("moving"))

    def stopMoving(self) -> None:
        self._ui.rockButton.checked = self._ui.motionButton.checked = False

    def cleanup(self) -> None:
        self._rockTimer.stop()
        if slicer.app.layoutManager():
            self.caption.show("")
            slicer.app.layoutManager().disconnect("layoutChanged(int)", self._panel.requestRefresh)

    def _apply(self, applied: bool) -> None:
        self.stopMoving()
        (scene.apply_result if applied else scene.take_off)(self._panel.parameters.outputTransform)
        self._panel.requestRefresh()

    def _showErrorMap(self, shown: bool) -> None:
        self.stopMoving()
        self._panel.outcome.redraw()
        self._panel.refreshNow()
        parameters = self._panel.parameters
        errorMap = parameters.outputTransform.GetNodeReference(scene.ERROR_MAP_ROLE)
        slice_layers.setLayers(parameters.fixedVolume, errorMap if shown else parameters.movingVolume)
        self._setFade(50)
        self._panel.requestRefresh()

    def _setFade(self, percent: int) -> None:
        self._ui.fadeSlider.value = percent
        slice_layers.setOpacity(percent / 100)  # the slider may have been there already, and the views not

    def _setTint(self, tinted: bool) -> None:
        if self._result is not None:
            (scene.add_tint if tinted else scene.remove_tint)(self._panel.parameters.outputTransform)

    def _setRocking(self, rocking: bool) -> None:
        if rocking:
            self._rockTimer.start(50)
        else:
            self._rockTimer.stop()
            self._ui.fadeSlider.value = 50

    def _rock(self) -> None:
        self._ui.fadeSlider.value = round(50 + 50 * math.sin(2 * math.pi * time.monotonic() / _ROCK_PERIOD))

    def _setPlaying(self, playing: bool) -> None:
        if playing:
            parameters = self._panel.parameters
            self._motion = scene.draw_motion(parameters.outputTransform, self._result)
            slice_layers.setLayers(parameters.fixedVolume, self._motion.picture)
            self._motion.browser.SetPlaybackActive(True)
        elif self._motion is not None:
            motion, self._motion = self._motion, None
            slice_layers.replaceForeground(motion.picture, motion.transform.GetNodeReference("moving"))
            motion.stop()
        self._panel.requestRefresh()

    def _resample(self) -> None:
        parameters = self._panel.parameters
        job = scene.ResamplingJob(parameters.outputTransform)

        def finish(image: Any) -> None:
            name = job.store(image).GetName()
            self.bar.message.show("good", _('Made the volume "{name}"').format(name=name))

        inputs = [parameters.outputTransform, parameters.fixedVolume, parameters.movingVolume]
        self._panel.run(self.bar, job.compute, finish, inputs)
