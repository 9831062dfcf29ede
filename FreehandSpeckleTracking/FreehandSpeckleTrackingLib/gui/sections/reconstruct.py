"""The sweep's direction and the probe's placement, and the button that reconstructs."""

from collections.abc import Generator
from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui.parameters import chosenPlacement, reconstructionOptions
from FreehandSpeckleTrackingLib.scene.sequences import holds_recorded_transforms
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.widgets import offerOnly

_DIRECTIONS = (None, 1, -1)  # the combo box's items


class RunningSection:
    def __init__(self, panel: Any) -> None:
        self._panel, ui = panel, panel.ui
        self.bar = panel.actionBar(ui.reconstructButton, ui.reconstructBar, self._reconstruct)
        ui.directionComboBox.connect("activated(int)", self._chooseDirection)
        self._directionLabels = [ui.directionComboBox.itemText(index) for index in range(len(_DIRECTIONS))]

    def refresh(self) -> None:
        panel, parameters, ui = self._panel, self._panel.parameters, self._panel.ui
        offerOnly(ui.trackerSelector, holds_recorded_transforms)
        offerOnly(ui.outputSelector, scene.is_result)
        ui.trackerDetails.enabled = parameters.tracker is not None
        direction = parameters.direction if parameters.directionChosen else None
        ui.directionComboBox.currentIndex = _DIRECTIONS.index(direction)
        unchosen = None if direction else _("Choose which way the probe moved.")
        misplaced = self._refreshPlacement()
        self.bar.block(
            panel.busyReason()
            or panel.frames.obstacle
            or panel.calibrations.obstacle
            or misplaced
            or unchosen
        )

    def _refreshPlacement(self) -> str | None:
        """With a placement, the directions are named as a clinician knows them."""
        parameters, comboBox = self._panel.parameters, self._panel.ui.directionComboBox
        placement, obstacle = None, None
        try:
            placement = chosenPlacement(parameters)
        except InputError as error:
            obstacle = str(error)
        if bool(parameters.probeOn) != bool(parameters.imageLeft):
            obstacle = _("Give both sides of the probe's placement, or neither.")
        for index, direction in enumerate(_DIRECTIONS):
            label = self._directionLabels[index]
            if placement and direction:
                label = _("Towards {side}").format(side=_(placement.travel(direction)))
            comboBox.setItemText(index, label)
        return obstacle

    def _chooseDirection(self, index: int) -> None:
        parameters = self._panel.parameters
        parameters.direction, parameters.directionChosen = _DIRECTIONS[index] or 1, index > 0

    def _reconstruct(self) -> None:
        panel, parameters = self._panel, self._panel.parameters
        panel.endTools()
        job = scene.ReconstructionJob(
            parameters.sweep,
            parameters.calibration,
            tracker=parameters.tracker,
            placement=chosenPlacement(parameters),
            output=parameters.outputVolume,
            **reconstructionOptions(parameters),
        )
        sweep = parameters.describedSweep

        def finish(computed: Any) -> Generator[None, None, None]:
            volume = yield from job.storing(computed)
            if panel.parameters.describedSweep is sweep:  # the user may have gone on to another
                panel.parameters.outputVolume = volume
                panel.displays.showSoon()

        panel.run(self.bar, job.compute, finish, job.inputs)
