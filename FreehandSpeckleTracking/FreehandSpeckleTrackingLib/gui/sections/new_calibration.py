"""Making a new calibration from the chosen sweep."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui.parameters import frameOptions
from FreehandSpeckleTrackingLib.scene.sequences import holds_recorded_transforms
from ImagePoseLib.gui.widgets import offerOnly


class CalibratingSection:
    def __init__(self, panel: Any) -> None:
        self._panel, ui = panel, panel.ui
        self.bar = panel.actionBar(ui.calibrateButton, ui.calibrateBar, self._calibrate)
        ui.calibrationNameEdit.connect("textChanged(QString)", panel.requestRefresh)

    def refresh(self) -> None:
        panel, ui, route = self._panel, self._panel.ui, self._panel.parameters.route
        offerOnly(ui.calibrationPosesSelector, holds_recorded_transforms)
        rows = {
            "length": (ui.lengthSpinBoxLabel, ui.lengthSpinBox),
            "poses": (ui.calibrationPosesSelectorLabel, ui.calibrationPosesSelector),
            "step": (ui.stepSpinBoxLabel, ui.stepSpinBox),
        }
        for name, widgets in rows.items():
            for widget in widgets:
                widget.visible = name == route
        ui.routeHint.text = {
            "length": _(
                "The distance between the probe's positions at the first and last of the chosen frames, "
                "measured with a ruler. The same sweep can then be reconstructed."
            ),
            "poses": _("A sweep over similar tissue, recorded with a position tracker."),
            "step": _("A speckle phantom, with the probe moved by a stage in equal steps."),
        }[route]
        self.bar.block(panel.busyReason() or panel.frames.obstacle or self._missing())

    def _source(self) -> dict[str, Any]:
        parameters = self._panel.parameters
        route = parameters.route
        return {route: parameters.getValue("calibrationPoses" if route == "poses" else route)}

    def _missing(self) -> str | None:
        ((route, value),) = self._source().items()
        if not value:
            return {
                "length": _("Enter the sweep's length."),
                "poses": _("Choose the tracker's poses."),
                "step": _("Enter the stage's step."),
            }[route]
        return None if self._panel.ui.calibrationNameEdit.text.strip() else _("Name the calibration.")

    def _calibrate(self) -> None:
        panel = self._panel
        name = panel.ui.calibrationNameEdit.text.strip()
        if not panel.calibrations.mayKeepAs(name):
            return
        job = scene.CalibrationJob(panel.parameters.sweep, **self._source(), **frameOptions(panel.parameters))

        def finish(text: str) -> None:
            node = scene.add_calibration(slicer.mrmlScene, text, name)
            panel.parameters.calibration = node  # first, so that a full disk does not lose it
            panel.logic.keepCalibration(node, replace=True)
            panel.calibrations.use(node)
            panel.calibrations.showCurves()
            panel.ui.newCalibrationSection.collapsed = True

        panel.run(self.bar, job.compute, finish, job.inputs)
