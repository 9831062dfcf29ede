"""The module's widget. Its sections load when it is first shown."""

from typing import TYPE_CHECKING

from ImagePoseLib.gui.panel import Panel
from MIRegistrationCovarianceLib.gui.logic import RegistrationLogic

if TYPE_CHECKING:
    from MIRegistrationCovarianceLib.gui.state import State


class RegistrationPanel(Panel["State", RegistrationLogic]):
    def setupPanel(self) -> None:
        from MIRegistrationCovarianceLib.gui.sections import (
            carrying,
            export,
            fusion,
            inputs,
            parameter_table,
            running,
            targets,
            validation,
            verdict,
        )
        from MIRegistrationCovarianceLib.gui.state import StateReader

        self._reader = StateReader(self.requestUpdate)
        self.inputs = self.add(inputs.InputsSection(self))
        self.outcome = self.add(verdict.VerdictSection(self))
        self.fusion = self.add(fusion.FusionSection(self, self.outcome))
        self.carrying = self.add(carrying.CarryingSection(self))
        self.running = self.add(running.RunSection(self, self.fusion, self.carrying))
        self.signOff = self.add(targets.SignOffSection(self, self.fusion))
        self.export = self.add(export.ExportSection(self))
        self.figures = self.add(parameter_table.FiguresSection(self))
        self.study = self.add(validation.StudySection(self, self.fusion))

    def readState(self) -> "State":
        return self._reader.read(self.parameters)

    def cleanup(self) -> None:
        Panel.cleanup(self)
        self._reader.close()
