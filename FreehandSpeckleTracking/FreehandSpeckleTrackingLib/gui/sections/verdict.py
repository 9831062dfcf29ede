"""The verdict, which is withdrawn when the scene or the panel no longer matches the result."""

from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui.parameters import chosenPlacement, reconstructionOptions
from FreehandSpeckleTrackingLib.gui.wording import showVerdict
from FreehandSpeckleTrackingLib.scene.jobs import text_checksum
from FreehandSpeckleTrackingLib.scene.results import SWEEP, TRACKER, SweepResult
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import MessageBox


class OutcomeSection:
    """After `refresh`, `stored` is the chosen volume's result, and so is `current` if it still holds."""

    def __init__(self, panel: Any) -> None:
        self._panel = panel
        self.verdict = MessageBox(panel.ui.verdictBox)
        self.stored: SweepResult | None = None
        self.current: SweepResult | None = None

    def refresh(self) -> None:
        volume = self._panel.parameters.outputVolume
        self.stored = self.current = None
        self._panel.ui.resultSection.visible = volume is not None
        if volume is None:
            self.verdict.clear()
            return
        try:
            self.stored = scene.SweepResult(volume)
            reason = self.stored.why_withdrawn() or self._otherChoices(self.stored)
        except InputError as error:
            reason = str(error)
        if reason or self.stored is None:
            advice = _("Undo that, or press Reconstruct. Do not measure on this volume until then.")
            self.verdict.show("warning", _("The result is out of date"), [f"{reason} {advice}"])
        else:
            self.current = self.stored
            showVerdict(self.verdict, self.stored.reconstruction)

    def _otherChoices(self, result: SweepResult) -> str | None:
        parameters, volume = self._panel.parameters, result.volume
        if parameters.sweep is None:
            return None
        if volume.GetNodeReference(SWEEP) is not parameters.describedSweep:
            return _("This volume was made from another sweep.")
        calibration = parameters.calibration
        if (
            calibration
            and text_checksum(calibration) != result.reconstruction.settings["calibration_checksum"]
        ):
            return _("Another calibration was chosen.")
        same = (
            reconstructionOptions(parameters) == result.options
            and chosenPlacement(parameters) == result.reconstruction.placement
            and parameters.tracker is volume.GetNodeReference(TRACKER)
        )
        return None if same else _("The settings were changed.")
