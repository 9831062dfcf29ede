"""Targets, the tolerance and landmark pairs."""

from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ImagePoseLib.gui.table_cells import fillCells, tintCell
from ImagePoseLib.scene.markups import placed_indices
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.wording import twoDigits
from MIRegistrationCovarianceLib.result import Registration

_ROLES = {"targets": "targets", "fixedLandmarks": "fixed_landmarks", "movingLandmarks": "moving_landmarks"}
_TOO_LARGE = (218, 54, 51)


class SignOffSection:
    def __init__(self, panel: Any) -> None:
        self._panel, self._ui = panel, panel.ui
        ui = self._ui
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._placing: str | None = None
        for name in _ROLES:
            getattr(ui, f"{name}AddButton").connect("clicked(bool)", partial(self._place, name))
        self.targetsBar = panel.actionBar(ui.targetsOpenButton, ui.targetsBar, self._openTargets)
        self.landmarksBar = panel.actionBar(ui.landmarksOpenButton, ui.landmarksBar, self._openLandmarks)
        ui.targetTable.connect("cellClicked(int,int)", partial(self._goTo, "targets"))
        ui.landmarkTable.connect("cellClicked(int,int)", partial(self._goTo, "fixedLandmarks"))
        panel.addObserver(
            self._interaction, self._interaction.InteractionModeChangedEvent, self._onModeChanged
        )

    def refresh(self, result: Registration | None) -> None:
        parameters = self._panel.parameters
        self._showTargets(result)
        self._showLandmarks(result)
        lists = (parameters.fixedLandmarks, parameters.movingLandmarks)
        fixed, moving = (len(placed_indices(node)) if node else 0 for node in lists)
        text = _("{fixed} fixed and {moving} moving: a point without a partner is not checked.")
        self._ui.unpairedLabel.text = text.format(fixed=fixed, moving=moving)
        self._ui.unpairedLabel.visible = fixed != moving

    def _showTargets(self, result: Registration | None) -> None:
        table = self._ui.targetTable
        if result is None or result.chosen_targets is None or not result.findings.reliable:
            fillCells(table, [])
            return
        expected, largest = scene.expected_error(result, result.targets), result.error_95(result.targets)
        headers = [_("Target"), _("Expected error"), _("At most (95%)")]
        self._fill(table, "targets", headers, expected, largest)
        self._markTooLarge(table, 2, largest, result)

    def _showLandmarks(self, result: Registration | None) -> None:
        table = self._ui.landmarkTable
        if result is None or result.landmarks is None:
            fillCells(table, [])
            return
        headers = [_("Pair"), _("Measured"), _("Predicted (95%)")]
        self._fill(
            table, "fixed_landmarks", headers, result.landmark_errors, result.predicted_landmark_errors
        )
        self._markTooLarge(table, 1, result.landmark_errors, result)

    def _fill(self, table: Any, role: str, headers: list[str], *columns: Any) -> None:
        labels = scene.point_labels(self._panel.parameters.outputTransform, role, len(columns[0]))
        texts = ([f"{twoDigits(value)} mm" for value in column] for column in columns)
        fillCells(table, list(zip(labels, *texts, strict=True)), headers)

    def _markTooLarge(self, table: Any, column: int, errors: Any, result: Registration) -> None:
        for row, error in enumerate(errors):
            if 0 < result.settings.tolerance < error:
                table.item(row, column).setText(f"✖ {table.item(row, column).text()}")
                tintCell(table, row, column, _TOO_LARGE, 0.4)

    def _place(self, name: str, placing: bool) -> None:
        """The next click in a view adds one point to the list, which is made if need be."""
        self._interaction.SwitchToViewTransformMode()
        if not placing:
            return
        parameters = self._panel.parameters
        if parameters.getValue(name) is None:
            parameters.setValue(name, scene.add_point_list(slicer.mrmlScene, _ROLES[name]))
        self._panel.refreshNow()  # a moving list must follow its volume before it gets points
        if name != "targets" and parameters.fixedVolume and parameters.movingVolume:
            self._panel.fusion.showOnly(fixed=name == "fixedLandmarks")
        slicer.modules.markups.logic().SetActiveList(parameters.getValue(name))
        self._interaction.SwitchToSinglePlaceMode()
        self._placing = name
        getattr(self._ui, f"{name}AddButton").checked = True

    def _onModeChanged(self, *_event: Any) -> None:
        if self._placing and self._interaction.GetCurrentInteractionMode() != self._interaction.Place:
            getattr(self._ui, f"{self._placing}AddButton").checked = False
            if self._placing != "targets" and self._panel.parameters is not None:
                self._panel.fusion.showBoth()
            self._placing = None

    def _goTo(self, name: str, row: int, _column: int) -> None:
        node = self._panel.parameters.getValue(name)
        slicer.modules.markups.logic().JumpSlicesToNthPointInMarkup(node.GetID(), placed_indices(node)[row])

    def _openTargets(self) -> None:
        if path := _askForFile(_("Open targets")):
            self._panel.parameters.targets = self._panel.logic.loadTargets(path)

    def _openLandmarks(self) -> None:
        if path := _askForFile(_("Open a table of landmark pairs")):
            parameters = self._panel.parameters
            parameters.fixedLandmarks, parameters.movingLandmarks = self._panel.logic.loadLandmarks(path)


def _askForFile(title: str) -> str:
    patterns = _("Points") + " (*.csv *.tsv *.txt *.json *.fcsv)"
    return qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", patterns)
