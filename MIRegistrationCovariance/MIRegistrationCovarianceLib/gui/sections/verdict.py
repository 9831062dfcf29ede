"""Keeps the verdict and the error displays true to the scene, and assesses an alignment that was nudged."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from slicer.i18n import tr as _

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.verdict_box import VerdictBox
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.parameters import chosenChecks, chosenSettings, selectResult
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.gui.views import slice_layers
from MIRegistrationCovarianceLib.gui.wording import showVerdict


class VerdictSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost) -> None:
        super().__init__(panel)
        self.verdict = VerdictBox(self.ui.verdictBox)
        self._assessment = panel.previewJob()
        self._refusal = ""  # why the nudged alignment cannot be assessed
        self._shown: Any = None  # the transform whose errors are drawn
        self._drawn: Any = None  # what they were drawn from

    def followChanges(self) -> None:
        self._followMovingVolume()
        state = self.panel.readState()
        if state.nudged and not self.panel.busyReason():
            self._assessAgain(state.transform)
        else:
            self._assessment.cancel()
        if state.result is not None:
            self._holdToChecks(state)

    def draw(self, state: State) -> None:
        if state.result is None or state.transform is not self._shown:
            self._removeDisplays()
        self._shown = self.panel.parameters.outputTransform
        if state.result is None:
            self._removeDisplays()  # also those that a scene was saved with
            return
        transform, result, kind = state.transform, state.result, self.panel.parameters.covarianceKind
        wanted = (
            result.moving_to_fixed.tobytes(),
            result.covariance[kind].tobytes(),
            kind,
            state.magnification,
        )
        if wanted != self._drawn:
            scene.draw_errors(transform, result, kind, state.magnification)
            self._drawn = wanted
        else:
            scene.draw_targets(transform, result, kind, state.magnification)
        scene.show_grid(transform, self.panel.parameters.showGrid)

    def refresh(self, state: State) -> None:
        if state.result is not None:
            showVerdict(self.verdict, state.result, state.applied)
        elif state.nudged and not self._refusal:
            self.verdict.show("warning", _("Assessing the alignment as it is now…"), nextStep=state.problem)
        elif state.problem:
            advice = _("{reason} Undo that, or press Register or Assess.").format(reason=state.problem)
            nextStep = self._refusal if state.nudged else advice
            self.verdict.show("warning", _("No verdict for the scene as it is now"), nextStep=nextStep)
        else:
            self.verdict.clear()

    def watchedNodes(self, state: State) -> Iterable[Any]:
        return chosenChecks(self.panel.parameters).nodes

    def redraw(self) -> None:
        """At the next update, even what the user has deleted."""
        self._drawn = None

    def nodeDeleted(self, node: Any) -> None:
        if node is self._shown:
            self._assessment.cancel()
            self._removeDisplays()
            scene.remove_result(node)

    def sceneClosing(self) -> None:
        self._shown = self._drawn = None

    def _followMovingVolume(self) -> None:
        """Each moving volume has its own transform, so that registering one never moves another."""
        parameters = self.panel.parameters
        transform, moving = parameters.outputTransform, parameters.movingVolume
        if transform is not None and transform.GetNodeReference("moving") is not moving:
            # The last moving volume's start, mask and landmarks say nothing about the next one.
            roles = {
                "initialTransform": scene.START_ROLE,
                "movingMask": "moving_mask",
                "movingLandmarks": "moving_landmarks",
            }
            for name, role in roles.items():
                if parameters.getValue(name) is transform.GetNodeReference(role):
                    parameters.setValue(name, None)
            parameters.outputTransform = None
        if parameters.outputTransform is None and moving and (earlier := scene.latest_result(moving)):
            parameters.outputTransform = earlier
            if earlier.GetNodeReference("fixed") is parameters.fixedVolume:
                with suppress(InputError):  # a damaged result is reported with the verdict
                    selectResult(parameters, earlier)

    def _holdToChecks(self, state: State) -> None:
        transform, checks = state.transform, chosenChecks(self.panel.parameters)
        earlier = transform.GetNodeReference("moving_landmarks")
        if earlier not in (None, checks.moving_landmarks) and earlier.GetParentTransformNode() is transform:
            earlier.SetAndObserveTransformNodeID(None)  # a list chosen by mistake goes back where it was
        scene.mark_resampled(transform, scene.judge(transform, checks, self.panel.parameters.tolerance))
        if checks.moving_landmarks is not None and state.applied and not state.hardened:
            scene.carry(transform, [checks.moving_landmarks])

    def _assessAgain(self, transform: Any) -> None:
        parameters = self.panel.parameters
        settings, checks = chosenSettings(parameters), chosenChecks(parameters)
        if not self._assessment.isDue((scene.placement(transform), settings, checks)):
            return
        self._refusal = ""
        try:
            job = scene.AssessmentJob.again(transform, settings, checks, parameters.initialTransform)
        except InputError as error:
            self._refuse(str(error))
        else:
            self._assessment.start(job.compute, job.store, self._refuse)

    def _refuse(self, reason: str) -> None:
        self._refusal = reason

    def _removeDisplays(self) -> None:
        self._drawn, transform = None, self._shown
        if transform is not None and transform.GetScene() is not None:
            for role in (scene.ERROR_MAP_ROLE, scene.PICTURE_ROLE):
                if layer := transform.GetNodeReference(role):
                    slice_layers.replaceForeground(layer, transform.GetNodeReference("moving"))
            scene.remove_displays(transform)
