"""The parameters with their standard deviations, and their correlations as a heat map."""

import numpy as np
from slicer.i18n import tr as _

from ImagePoseLib.formatting import with_deviation
from ImagePoseLib.gui.table_cells import fillCells, tintCell
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.result import Registration

_POSITIVE, _NEGATIVE = (230, 97, 1), (50, 120, 220)


class FiguresSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost) -> None:
        super().__init__(panel)
        self._shown = b""

    def refresh(self, state: State) -> None:
        result = state.result
        self.ui.figuresSection.visible = result is not None
        kind = self.panel.parameters.covarianceKind
        if result and self._shown != (
            shown := result.parameters.tobytes() + result.covariance[kind].tobytes()
        ):
            self._shown = shown
            self._showParameters(result, kind)
            self._showCorrelations(result, kind)

    def _showParameters(self, result: Registration, kind: str) -> None:
        meanings = {"t": _("Shift {axis}"), "r": _("Turn {axis}"), "s": _("Scale {axis}")}
        axes = dict(zip("xyz", "RAS", strict=True))
        figures = zip(result.parameters, result.deviations(kind), result.parameter_units, strict=True)
        rows = [
            (f"{meanings[name[0]].format(axis=axes[name[1]])} ({name})", with_deviation(*figure))
            for name, figure in zip(result.parameter_names, figures, strict=True)
        ]
        fillCells(self.ui.parameterTable, rows, [_("Parameter"), _("Value ± std. deviation")])

    def _showCorrelations(self, result: Registration, kind: str) -> None:
        table, matrix = self.ui.correlationTable, scene.correlations(result, kind)
        rows = [[f"{round(value, 2) + 0:.2f}" for value in row] for row in matrix]
        fillCells(table, rows, result.parameter_names)
        table.setVerticalHeaderLabels(list(result.parameter_names))
        for (row, column), value in np.ndenumerate(matrix):
            tintCell(table, row, column, _POSITIVE if value > 0 else _NEGATIVE, abs(value))
