"""The sweep's direction and the probe's placement, and the button that reconstructs."""

from collections.abc import Generator, Sequence
from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui.direction_buttons import DirectionButtons
from FreehandSpeckleTrackingLib.gui.parameters import (
    chooseDirection,
    chosenDirection,
    chosenPlacement,
    knownMotion,
    reconstructionOptions,
)
from FreehandSpeckleTrackingLib.gui.sections.display import DisplaysSection
from FreehandSpeckleTrackingLib.gui.sections.markup_tools import MarkupTool
from FreehandSpeckleTrackingLib.gui.sections.new_calibration import CalibratingSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.scene.jobs import ReconstructionJob
from FreehandSpeckleTrackingLib.scene.results import SweepResult, is_result
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import holds_only_orientations, recorded_poses
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.widgets import offerOnly


class RunningSection(SweepSection):
    def __init__(
        self,
        panel: SweepHost,
        calibrating: CalibratingSection,
        displays: DisplaysSection,
        tools: Sequence[MarkupTool],
    ) -> None:
        super().__init__(panel)
        self._calibrating, self._displays, self._tools, ui = calibrating, displays, tools, self.ui
        self.bar = panel.actionBar(ui.reconstructButton, ui.reconstructBar, self._onClicked)
        self._directions = DirectionButtons(
            ui.intoButton, ui.outOfButton, lambda direction: chooseDirection(panel.parameters, direction)
        )

    def refresh(self, state: SweepState) -> None:
        parameters, placement, misplaced = self.panel.parameters, None, None
        offerOnly(self.ui.outputSelector, is_result)
        try:
            placement = chosenPlacement(parameters)
        except InputError as error:
            misplaced = str(error)
        if bool(parameters.probeOn) != bool(parameters.imageLeft):
            misplaced = _("Give both sides of the probe's placement, or neither.")
        self._directions.show(chosenDirection(parameters), placement)
        first = self._calibratesFirst()
        self.ui.reconstructButton.text = _("Calibrate and reconstruct") if first else _("Reconstruct")
        uncalibrated = unchosen = None
        if state.calibration is None and not first and (parameters.calibration or not self._located()):
            uncalibrated = _("Choose a calibration, or enter this sweep's length to make one.")
        if not (parameters.directionChosen or self._located()):
            unchosen = _("Choose which way the probe moved.")
        self.bar.block(
            self.panel.busyReason() or state.frames.obstacle or uncalibrated or misplaced or unchosen
        )

    def reconstruct(self) -> None:
        """Start it with the panel's choices."""
        with self.panel.showingErrors(self.bar):
            self._start()

    def _located(self) -> bool:
        """Whether a tracker gives the positions."""
        parameters = self.panel.parameters
        turnsOnly = parameters.orientationsOnly or holds_only_orientations(parameters.tracker)
        return parameters.tracker is not None and not turnsOnly

    def _calibratesFirst(self) -> bool:
        parameters = self.panel.parameters
        return parameters.calibration is None and not self._located() and bool(knownMotion(parameters))

    def _onClicked(self) -> None:
        for tool in self._tools:
            tool.end()
        if self._calibratesFirst():
            self._calibrating.calibrate(then=self.reconstruct)
        else:
            self.reconstruct()

    def _start(self) -> None:
        panel, parameters = self.panel, self.panel.parameters
        job = ReconstructionJob(
            parameters.sweep,
            parameters.calibration,
            tracker=parameters.tracker,
            joined=[(sweep, recorded_poses(Recording.of(sweep))) for sweep in parameters.joined],
            placement=chosenPlacement(parameters),
            output=parameters.outputVolume,
            **reconstructionOptions(parameters),
        )
        sweep = parameters.describedSweep

        def finish(computed: Any) -> Generator[None, None, None]:
            volume = yield from job.storing(computed)
            if panel.parameters.describedSweep is sweep:  # the user may have gone on to another
                panel.parameters.outputVolume = volume
                yield from self._displays.layingOut(SweepResult(volume))

        panel.run(self.bar, job.compute, finish, job.inputs)
