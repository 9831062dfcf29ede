"""Keeps the verdict and the error displays true to the scene, and withdraws them when they are not."""

from typing import Any

from slicer.i18n import tr as _

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.node_watcher import NodeWatcher
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.sections.inputs import chosenInputs
from MIRegistrationCovarianceLib.gui.wording import showVerdict
from MIRegistrationCovarianceLib.result import Registration


class OutcomeSection:
    def __init__(self, panel: Any) -> None:
        self._panel = panel
        self.verdict = MessageBox(panel.ui.verdictBox)
        self.magnification = 1.0
        self._shown: Any = None  # the transform
        self._drawn: Any = None  # what its displays were drawn from
        # Checking reads every voxel, so it is repeated after an edit only, not while a target is dragged.
        self._checked: Any = None
        self._withdrawn: str | None = None
        self._inputWatcher = NodeWatcher(self._onInputEdited)

    def refresh(self) -> Registration | None:
        """The result, if there is one that holds for the chosen inputs."""
        parameters = self._panel.parameters
        self._panel.watch([parameters.targets, parameters.fixedLandmarks, parameters.movingLandmarks])
        try:
            transform = self._followMovingVolume()
            self._inputWatcher.watch([transform, *chosenInputs(parameters).nodes.values()])
            if transform is None:
                self.verdict.clear()
                return None
            result = self._judged(transform)
        except InputError as error:
            self.verdict.show("warning", _("No verdict for the scene as it is now"), [str(error)])
            self._removeDisplays()
            return None
        self._draw(transform, result)
        showVerdict(self.verdict, result, scene.is_applied(transform))
        return result

    def redraw(self) -> None:
        """At the next refresh, even what the user has deleted."""
        self._drawn = None

    def nodeDeleted(self, node: Any) -> None:
        if node is self._shown:
            self._removeDisplays()
            scene.remove_result(node)

    def cleanup(self) -> None:
        self._inputWatcher.watch([])

    def _onInputEdited(self, *_event: Any) -> None:
        self._checked = None
        self._panel.requestRefresh()

    def _followMovingVolume(self) -> Any:
        """Each moving volume has its own transform, so that registering one never moves another."""
        parameters = self._panel.parameters
        transform, moving = parameters.outputTransform, parameters.movingVolume
        if transform is not None and transform.GetNodeReference("moving") is not moving:
            self._dropCompanions(transform)
            parameters.outputTransform = None
        if parameters.outputTransform is None and moving is not None:
            self._resume(scene.latest_result(moving))
        transform = parameters.outputTransform
        if transform is not self._shown:
            self._removeDisplays()
            self._shown = transform
        return transform

    def _resume(self, transform: Any) -> None:
        """An earlier result of the same pair brings back its masks, targets and tolerance."""
        if transform is not None:
            self._panel.parameters.outputTransform = transform
            if transform.GetNodeReference("fixed") is self._panel.parameters.fixedVolume:
                self._panel.logic.select(transform)

    def _dropCompanions(self, transform: Any) -> None:
        """The last moving volume's mask and landmarks say nothing about the next one."""
        for name, role in (("movingMask", "moving_mask"), ("movingLandmarks", "moving_landmarks")):
            if self._panel.parameters.getValue(name) is transform.GetNodeReference(role):
                self._panel.parameters.setValue(name, None)

    def _judged(self, transform: Any) -> Registration:
        parameters = self._panel.parameters
        registration = scene.stored_registration(transform).parameters.tobytes()
        state = (transform, registration, chosenInputs(parameters))
        if self._checked != state:
            self._withdrawn = scene.why_withdrawn(transform)
            if not self._withdrawn and scene.inputs_of(transform) != chosenInputs(parameters):
                self._withdrawn = _("The last registration was of other volumes or masks.")
            self._checked = state
        if self._withdrawn:
            raise InputError(_("{reason} Press Register to run it again.").format(reason=self._withdrawn))
        landmarks = (parameters.fixedLandmarks, parameters.movingLandmarks)
        earlier = transform.GetNodeReference("moving_landmarks")
        if earlier not in (None, landmarks[1]) and earlier.GetParentTransformNode() is transform:
            earlier.SetAndObserveTransformNodeID(None)  # a list chosen by mistake goes back where it was
        result = scene.judge(
            transform, parameters.targets, landmarks, parameters.tolerance, allow_unpaired=True
        )
        if landmarks[1] is not None and scene.is_applied(transform) and not scene.is_hardened(transform):
            scene.carry(transform, [landmarks[1]])
        return result

    def _draw(self, transform: Any, result: Registration) -> None:
        parameters = self._panel.parameters
        kind = parameters.covarianceKind
        wanted = (transform, result.covariance[kind].tobytes(), kind, parameters.magnification)
        if wanted != self._drawn:
            self.magnification = scene.draw_errors(transform, result, kind, parameters.magnification)
            self._drawn = wanted
        else:
            scene.draw_targets(transform, result, kind, self.magnification)
        grid = transform.GetNodeReference(scene.GRID_ROLE)
        if grid is not None:
            grid.GetDisplayNode().SetVisibility(parameters.showGrid)

    def _removeDisplays(self) -> None:
        self._drawn = None
        if self._shown is not None and self._shown.GetScene() is not None:
            self._panel.fusion.leaveDisplays(self._shown)
            scene.remove_displays(self._shown)
