"""What the chosen sweep can do for a calibration: make a new one, extend the chosen one, or check it."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui.parameters import frameOptions, knownMotion
from FreehandSpeckleTrackingLib.gui.sections.calibration_list import CalibrationsSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.scene.calibrations import (
    CalibrationJob,
    CheckJob,
    add_calibration,
    calibration_nodes,
    free_name,
    suggested_name,
)
from FreehandSpeckleTrackingLib.scene.sequences import holds_recorded_transforms
from FreehandSpeckleTrackingLib.tracking.calibration_check import CalibrationCheck
from ImagePoseLib.gui.widgets import offerOnly


class CalibratingSection(SweepSection):
    def __init__(self, panel: SweepHost, calibrations: CalibrationsSection) -> None:
        super().__init__(panel)
        self._calibrations, ui = calibrations, self.ui
        self.bar = panel.actionBar(ui.calibrateButton, ui.calibrateBar, self.calibrate)
        self.bar.alsoFor(ui.extendButton, lambda: self.calibrate(extend=True))
        self.bar.alsoFor(ui.checkButton, self._check)
        self._sweep: Any = None

    def refresh(self, state: SweepState) -> None:
        parameters, ui = self.panel.parameters, self.ui
        route = parameters.route
        offerOnly(ui.calibrationPosesSelector, holds_recorded_transforms)
        rows = {
            "length": (ui.lengthSpinBoxLabel, ui.lengthSpinBox),
            "poses": (ui.calibrationPosesSelectorLabel, ui.calibrationPosesSelector),
            "step": (ui.stepSpinBoxLabel, ui.stepSpinBox),
        }
        for name, widgets in rows.items():
            for widget in widgets:
                widget.visible = name == route
        ui.routeHint.text, missing = {
            "length": (
                _("By a ruler, from the probe's place at the first chosen frame to that at the last."),
                _("Enter the sweep's length."),
            ),
            "poses": (
                _("A sweep over similar tissue, recorded with a position tracker."),
                _("Choose the tracker's poses."),
            ),
            "step": (
                _("A speckle phantom, with the probe moved by a stage in equal steps."),
                _("Enter the stage's step."),
            ),
        }[route]
        if self._sweep is not parameters.describedSweep:  # a name that was typed for another sweep
            self._sweep = parameters.describedSweep
            ui.calibrationNameEdit.clear()
        ui.calibrationNameEdit.placeholderText = self._suggestion(state)
        known = knownMotion(parameters)
        self.bar.block(self.panel.busyReason() or state.frames.obstacle or (None if known else missing))
        ui.extendButton.visible = ui.checkButton.visible = state.calibration is not None
        ui.extendButton.enabled = ui.calibrateButton.enabled and not state.calibrationProblem
        ui.checkButton.enabled = ui.extendButton.enabled and route == "length"

    def sceneClosing(self) -> None:
        self._sweep = None

    def calibrate(self, *, extend: bool = False, then: Callable[[], None] | None = None) -> None:
        """Start it. `extend` pools the chosen calibration's sweeps with this one, under a new name."""
        panel, parameters = self.panel, self.panel.parameters
        earlier, sweep = parameters.calibration if extend else None, parameters.describedSweep
        suggestion = (
            free_name(earlier.GetName(), self._names()) if earlier else self._suggestion(panel.readState())
        )
        name = self.ui.calibrationNameEdit.text.strip() or suggestion
        if not self._calibrations.mayKeepAs(name):
            return
        job = CalibrationJob(
            parameters.sweep, extend=earlier, **knownMotion(parameters), **frameOptions(parameters)
        )

        def finish(text: str) -> None:
            node = add_calibration(slicer.mrmlScene, text, name)
            panel.parameters.calibration = node  # first, so that a full disk does not lose it
            panel.logic.keepCalibration(node, replace=True)
            self._calibrations.use(node)
            self.ui.calibrationNameEdit.clear()
            self.ui.newCalibrationSection.collapsed = True
            if then is not None and panel.parameters.describedSweep is sweep:
                then()
            else:
                self._calibrations.showCurves()

        self.ui.newCalibrationSection.collapsed = False  # which holds the progress and any error
        panel.run(self.bar, job.compute, finish, job.inputs)

    def _check(self) -> None:
        parameters = self.panel.parameters
        job = CheckJob(
            parameters.calibration, parameters.sweep, length=parameters.length, **frameOptions(parameters)
        )

        def finish(check: CalibrationCheck) -> None:
            if check.verdict.reliable:
                self.bar.message.show("good", _("The calibration passed"), [check.describe()])
            else:
                self.bar.message.show("bad", _("The calibration did not pass"), [check.describe()])

        self.panel.run(self.bar, job.compute, finish, job.inputs)

    def _suggestion(self, state: SweepState) -> str:
        return free_name(suggested_name(state.preview if state.frames.spacing else None), self._names())

    def _names(self) -> set[str]:
        return {
            *self.panel.logic.shelf.names(),
            *(node.GetName() for node in calibration_nodes(slicer.mrmlScene)),
        }
