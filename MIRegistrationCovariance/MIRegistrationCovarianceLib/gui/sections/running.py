"""The Register and Assess buttons."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from ImagePoseLib.gui.widgets import scrollTo
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.parameters import chosenChecks, chosenInputs, chosenSettings
from MIRegistrationCovarianceLib.gui.sections.carrying import CarryingSection
from MIRegistrationCovarianceLib.gui.sections.fusion import FusionSection
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.result import Registration


class RunSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost, fusion: FusionSection, carrying: CarryingSection) -> None:
        super().__init__(panel)
        self._fusion, self._carrying = fusion, carrying
        self.bar = panel.actionBar(self.ui.registerButton, self.ui.registerBar, self._register)
        self.bar.alsoFor(self.ui.assessButton, self._assess)

    def refresh(self, state: State) -> None:
        self.bar.block(self.panel.busyReason() or self._whyNot())
        self.ui.assessButton.enabled = self.ui.registerButton.enabled

    def _whyNot(self) -> str | None:
        parameters = self.panel.parameters
        if parameters.fixedVolume is None:
            return _("Choose the fixed volume.")
        if parameters.movingVolume is None:
            return _("Choose the moving volume.")
        if parameters.fixedVolume is parameters.movingVolume:
            return _("Choose two different volumes.")
        return None

    def _register(self) -> None:
        fromLandmarks = self.panel.parameters.landmarksSetStart
        self._start(partial(scene.RegistrationJob, landmarks_set_start=fromLandmarks))

    def _assess(self) -> None:
        """An applied result that still holds; else the starting transform, or the volumes as they lie."""
        state = self.panel.readState()

        def again(_inputs: Any, settings: Any, checks: Any, *, output: Any, initial: Any) -> Any:
            return scene.AssessmentJob.again(output, settings, checks, initial)

        self._start(again if state.applied and not state.hardened else scene.AssessmentJob)

    def _start(self, makeJob: Any) -> None:
        parameters = self.panel.parameters
        self._fusion.stopMoving()
        inputs, output = chosenInputs(parameters), parameters.outputTransform
        if output is not None and (output.GetParentTransformNode() or scene.is_hardened(output)):
            output = None  # it has become part of where the volume lies
        choices = inputs, chosenSettings(parameters), chosenChecks(parameters)
        job = makeJob(*choices, output=output, initial=parameters.initialTransform)
        self.panel.run(self.bar, job.compute, partial(self._finish, job), [*inputs.nodes.values(), output])

    def _finish(self, job: Any, result: Registration) -> Iterator[None]:
        transform = self.panel.parameters.outputTransform = job.store(result)
        movesNothing = result.assessed and np.array_equal(result.moving_to_fixed, np.eye(4))
        if result.verdict.reliable or movesNothing:
            scene.apply_result(transform)
        if result.verdict.reliable:
            self._carrying.resampleAgain()
        yield
        self.panel.updateNow()
        yield
        self._fusion.showResult()
        scrollTo(self.ui.verdictBox)
