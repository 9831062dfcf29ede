"""Targets, structures, the tolerance and landmark pairs."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from ImagePoseLib.formatting import length
from ImagePoseLib.gui import file_dialogs
from ImagePoseLib.gui.table_cells import fillCells, tintCell
from ImagePoseLib.scene.markups import placed_indices
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui import controls
from MIRegistrationCovarianceLib.gui.sections.fusion import FusionSection
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State

_ROLES = {"targets": "targets", "fixedLandmarks": "fixed_landmarks", "movingLandmarks": "moving_landmarks"}
_TOO_LARGE = (218, 54, 51)


class SignOffSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost, fusion: FusionSection) -> None:
        super().__init__(panel)
        ui, self._fusion = self.ui, fusion
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._placing: str | None = None
        self._positions: dict[str, Any] = {}  # of each table's rows
        self._segmentBox = controls.SegmentBox(
            panel, ui.structureSegmentBox, "structures", "structureSegment"
        )
        for name in _ROLES:
            getattr(ui, f"{name}AddButton").connect("clicked(bool)", partial(self._place, name))
        self.targetsBar = panel.actionBar(ui.targetsOpenButton, ui.targetsBar, self._openTargets)
        self.targetsBar.alsoFor(ui.structuresOpenButton, self._openStructures)
        self.landmarksBar = panel.actionBar(ui.landmarksOpenButton, ui.landmarksBar, self._openLandmarks)
        ui.targetTable.connect("cellClicked(int,int)", partial(self._goTo, "targets"))
        ui.landmarkTable.connect("cellClicked(int,int)", partial(self._goTo, "landmarks"))
        self._tag = self._interaction.AddObserver(
            self._interaction.InteractionModeChangedEvent, self._onModeChanged
        )

    def refresh(self, state: State) -> None:
        parameters = self.panel.parameters
        self._segmentBox.refresh()
        self._showTargets(state)
        self._showLandmarks(state)
        lists = (parameters.fixedLandmarks, parameters.movingLandmarks)
        fixed, moving = (len(placed_indices(node)) if node else 0 for node in lists)
        text = _("{fixed} fixed and {moving} moving: a point without a partner is not checked.")
        self.ui.unpairedLabel.text = text.format(fixed=fixed, moving=moving)
        self.ui.unpairedLabel.visible = fixed != moving

    def cleanup(self) -> None:
        self._interaction.RemoveObserver(self._tag)

    def _showTargets(self, state: State) -> None:
        rows = scene.error_rows(state.result) if state.result else []
        cells = [
            (
                row.name,
                length(row.shift) if np.isfinite(row.shift) else _("not measured"),
                length(row.error_95),
            )
            for row in rows
        ]
        fillCells(self.ui.targetTable, cells, [_("Target"), _("Local shift"), _("At most (95%)")])
        self._markTooLarge(self.ui.targetTable, 2, [row.error_95 for row in rows])
        self._positions["targets"] = [row.position for row in rows]

    def _showLandmarks(self, state: State) -> None:
        table, result = self.ui.landmarkTable, state.result
        if result is None or result.landmarks is None:
            fillCells(table, [])
            return
        labels = zip(
            scene.landmark_labels(state.transform, result), result.independent_landmarks, strict=True
        )
        names = [
            label if independent else _("{label} (start)").format(label=label)
            for label, independent in labels
        ]
        errors = map(length, result.landmark_errors), map(length, result.predicted_landmark_errors)
        fillCells(
            table, list(zip(names, *errors, strict=True)), [_("Pair"), _("Measured"), _("Predicted (95%)")]
        )
        self._markTooLarge(table, 1, result.landmark_errors)
        self._positions["landmarks"] = result.landmarks[0]

    def _markTooLarge(self, table: Any, column: int, errors: Iterable[float]) -> None:
        for row, error in enumerate(errors):
            if 0 < self.panel.parameters.tolerance < error:
                table.item(row, column).setText(f"✖ {table.item(row, column).text()}")
                tintCell(table, row, column, _TOO_LARGE, 0.4)

    def _place(self, name: str, placing: bool) -> None:
        """The next click in a view adds one point to the list, which is made if need be."""
        self._interaction.SwitchToViewTransformMode()
        if not placing:
            return
        parameters = self.panel.parameters
        if parameters.getValue(name) is None:
            parameters.setValue(name, scene.add_point_list(slicer.mrmlScene, _ROLES[name]))
        self.panel.updateNow()  # a moving list must follow its volume before it gets points
        if name != "targets" and parameters.fixedVolume and parameters.movingVolume:
            self._fusion.showOnly(fixed=name == "fixedLandmarks")
        slicer.modules.markups.logic().SetActiveList(parameters.getValue(name))
        self._interaction.SwitchToSinglePlaceMode()
        self._placing = name
        getattr(self.ui, f"{name}AddButton").checked = True

    def _onModeChanged(self, *_event: Any) -> None:
        if self._placing and self._interaction.GetCurrentInteractionMode() != self._interaction.Place:
            placed, self._placing = self._placing, None
            getattr(self.ui, f"{placed}AddButton").checked = False
            if placed != "targets" and self.panel.parameters is not None:
                self._fusion.showBoth()

    def _goTo(self, table: str, row: int, _column: int) -> None:
        slicer.modules.markups.logic().JumpSlicesToLocation(*self._positions[table][row], False)

    def _openTargets(self) -> None:
        if path := _askForPoints(_("Open targets")):
            self.panel.parameters.targets = self.panel.logic.loadTargets(path)

    def _openStructures(self) -> None:
        if path := file_dialogs.chooseFile(
            self.panel.form, _("Open an RTSTRUCT of the fixed volume"), _("All files") + " (*)"
        ):
            parameters = self.panel.parameters
            with slicer.util.WaitCursor():
                parameters.structures = self.panel.logic.loadStructures(path, parameters.fixedVolume)
            parameters.structureSegment = ""

    def _openLandmarks(self) -> None:
        if path := _askForPoints(_("Open a table of landmark pairs")):
            parameters = self.panel.parameters
            parameters.fixedLandmarks, parameters.movingLandmarks = self.panel.logic.loadLandmarks(path)


def _askForPoints(title: str) -> str:
    return file_dialogs.chooseFile(
        slicer.util.mainWindow(), title, _("Points") + " (*.csv *.tsv *.txt *.json *.fcsv)"
    )
