"""The parameters with their standard deviations, and their correlations as a heat map."""

from typing import Any

import numpy as np
from slicer.i18n import tr as _

from ImagePoseLib.gui.table_cells import fillCells, tintCell
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.wording import twoDigits
from MIRegistrationCovarianceLib.result import Registration

_POSITIVE, _NEGATIVE = (230, 97, 1), (50, 120, 220)


class FiguresSection:
    def __init__(self, panel: Any) -> None:
        self._panel, self._ui = panel, panel.ui
        self._shown = b""

    def refresh(self, result: Registration | None) -> None:
        self._ui.figuresSection.visible = result is not None
        kind = self._panel.parameters.covarianceKind
        if result is not None and self._shown != result.covariance[kind].tobytes():
            self._shown = result.covariance[kind].tobytes()
            self._showParameters(result, kind)
            self._showCorrelations(result, kind)

    def _showParameters(self, result: Registration, kind: str) -> None:
        meanings = (_("Shift {axis}"), _("Turn {axis}"), _("Scale {axis}"))
        labels = [meaning.format(axis=axis) for meaning in meanings for axis in "RAS"]
        units, decimals = np.repeat([" mm", "°", ""], 3), np.repeat([2, 2, 4], 3)
        rows = [
            (
                f"{labels[n]} ({name})",
                f"{value:.{decimals[n]}f}{units[n]}",
                f"± {twoDigits(deviation)}{units[n]}",
            )
            for n, (name, value, deviation) in enumerate(
                zip(result.parameter_names, result.parameters, result.deviations(kind), strict=True)
            )
        ]
        fillCells(self._ui.parameterTable, rows, [_("Parameter"), _("Value"), _("Std. deviation")])

    def _showCorrelations(self, result: Registration, kind: str) -> None:
        table, matrix = self._ui.correlationTable, scene.correlations(result, kind)
        rows = [[f"{round(value, 2) + 0:.2f}" for value in row] for row in matrix]
        fillCells(table, rows, result.parameter_names)
        table.setVerticalHeaderLabels(list(result.parameter_names))
        for (row, column), value in np.ndenumerate(matrix):
            tintCell(table, row, column, _POSITIVE if value > 0 else _NEGATIVE, abs(value))
