"""Applying the result to other nodes, and resampled copies."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State


class CarryingSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost) -> None:
        super().__init__(panel)
        ui = self.ui
        self._resampleWhenFree = False
        self.moveBar = panel.actionBar(ui.moveButton, ui.resampleBar, self._move)
        self.bar = panel.actionBar(ui.resampleButton, ui.resampleBar, self._resampleChosen)
        ui.carriedSelector.connect("currentNodeChanged(vtkMRMLNode*)", panel.requestUpdate)

    def followChanges(self) -> None:
        if self._resampleWhenFree and not self.panel.busyReason():
            self._resampleWhenFree = False
            with self.panel.showingErrors(self.bar):
                self._resample(None, inverse=False)

    def refresh(self, state: State) -> None:
        ui, node = self.ui, self.ui.carriedSelector.currentNode()
        ui.carrySection.visible = state.transform is not None
        ready = state.result is not None and not self.panel.busyReason()
        ui.moveButton.enabled = ready and node is not None
        ui.resampleButton.enabled = ready and (
            node is None or isinstance(node, slicer.vtkMRMLScalarVolumeNode)
        )

    def resampleAgain(self) -> None:
        """If there is a resampled volume, it is to follow the new result."""
        transform = self.panel.parameters.outputTransform
        self._resampleWhenFree = transform.GetNodeReference(scene.RESAMPLED_ROLE) is not None

    def _move(self) -> None:
        node, transform = self.ui.carriedSelector.currentNode(), self.panel.parameters.outputTransform
        self.panel.logic.applyTo(transform, node, inverse=self.ui.inverseCheckBox.checked)
        self._say(self.moveBar, _('Moved "{name}"').format(name=node.GetName()))

    def _resampleChosen(self) -> None:
        self._resample(self.ui.carriedSelector.currentNode(), self.ui.inverseCheckBox.checked)

    def _resample(self, volume: Any, inverse: bool) -> None:
        parameters = self.panel.parameters
        job = scene.ResamplingJob(parameters.outputTransform, volume=volume, inverse=inverse)

        def finish(image: Any) -> None:
            self._say(self.bar, _('Made "{name}"').format(name=job.store(image).GetName()))

        inputs = [parameters.outputTransform, parameters.fixedVolume, parameters.movingVolume, volume]
        self.panel.run(self.bar, job.compute, finish, inputs)

    def _say(self, bar: Any, done: str) -> None:
        if scene.stored_registration(self.panel.parameters.outputTransform).verdict.reliable:
            bar.message.show("good", done)
        else:
            bar.message.show("warning", done, [_("The alignment is unreliable.")])
