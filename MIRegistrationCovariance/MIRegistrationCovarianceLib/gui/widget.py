"""The module's widget. Its sections load when it is first shown."""

from typing import Any

from ImagePoseLib.gui.panel import Panel


class RegistrationPanel(Panel):
    def setupPanel(self) -> None:
        from MIRegistrationCovarianceLib.gui.sections import (
            inputs,
            overlay,
            parameter_table,
            targets,
            validation,
            verdict,
        )

        self.inputs = inputs.InputsSection(self)
        self.outcome = verdict.OutcomeSection(self)
        self.fusion = overlay.FusionSection(self)
        self.signOff = targets.SignOffSection(self)
        self.figures = parameter_table.FiguresSection(self)
        self.study = validation.StudySection(self)

    def chooseDefaults(self) -> None:
        self.inputs.chooseDefaults()

    def nodeDeleted(self, node: Any) -> None:
        self.outcome.nodeDeleted(node)

    def refresh(self) -> None:
        result = self.outcome.refresh()
        self.inputs.refresh()
        for section in (self.fusion, self.signOff, self.figures, self.study):
            section.refresh(result)

    def exit(self) -> None:
        self.fusion.stopMoving()

    def cleanup(self) -> None:
        self.fusion.cleanup()
        self.outcome.cleanup()
        Panel.cleanup(self)
