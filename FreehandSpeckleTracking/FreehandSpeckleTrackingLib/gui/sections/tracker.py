"""A position tracker's poses: the sweep's own, a sequence or a file, and further sweeps that they join."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui.sections.frames import isOffered
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.scene.sequences import holds_recorded_transforms
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import recorded_poses
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.file_dialogs import chooseFile
from ImagePoseLib.gui.widgets import offerOnly, quietly
from ImagePoseLib.scene.nodes import nodes_of_class


class TrackerSection(SweepSection):
    def __init__(self, panel: SweepHost) -> None:
        super().__init__(panel)
        ui = self.ui
        self.bar = panel.actionBar(ui.loadPosesButton, ui.loadPosesBar, self._chooseFile)
        self._others: list[Any] = []
        ui.usePosesCheckBox.connect("clicked(bool)", self._useRecorded)
        ui.joinList.connect("itemChanged(QListWidgetItem*)", lambda _item: self._join())

    def load(self, path: str) -> None:
        parameters = self.panel.parameters
        with self.panel.showingErrors(self.bar):
            spacing, flipped = list(parameters.spacing) or None, parameters.upsideDown
            poses = self.panel.logic.loadPoses(parameters.sweep, path, spacing=spacing, upsideDown=flipped)
            parameters.tracker = parameters.calibrationPoses = poses
            parameters.route = "poses"

    def refresh(self, state: SweepState) -> None:
        parameters, ui, recording = self.panel.parameters, self.ui, state.frames.recording
        offerOnly(ui.trackerSelector, holds_recorded_transforms)
        ui.trackerDetails.visible = ui.usePosesCheckBox.checked = parameters.tracker is not None
        ui.usePosesCheckBox.visible = bool(recording and (parameters.tracker or recorded_poses(recording)))
        ui.loadPosesButton.enabled = state.frames.obstacle is None
        others = list(_trackedSweeps(parameters.describedSweep)) if parameters.tracker else []
        ui.joinList.visible = ui.joinListLabel.visible = bool(others)
        with quietly(ui.joinList):
            if others != self._others:
                self._others = others
                ui.joinList.clear()
                ui.joinList.addItems([""] * len(others))
            for row, node in enumerate(others):
                ui.joinList.item(row).setText(node.GetName())
                ui.joinList.item(row).setCheckState(
                    qt.Qt.Checked if node in parameters.joined else qt.Qt.Unchecked
                )

    def followChanges(self) -> None:
        parameters = self.panel.parameters
        kept = [node for node in parameters.joined if node is not None and parameters.tracker is not None]
        if kept != list(parameters.joined):
            parameters.joined = kept

    def sceneClosing(self) -> None:
        self._others = []

    def _useRecorded(self, use: bool) -> None:
        parameters = self.panel.parameters
        parameters.tracker = recorded_poses(Recording.of(parameters.sweep)) if use else None

    def _join(self) -> None:
        ticked = (
            self.ui.joinList.item(row).checkState() == qt.Qt.Checked for row in range(len(self._others))
        )
        self.panel.parameters.joined = [node for node, on in zip(self._others, ticked, strict=True) if on]

    def _chooseFile(self) -> None:
        kinds = f"{_('Poses')} (*.csv *.tsv *.txt *.mha *.mhd *.nrrd);;{_('All files')} (*)"
        if path := chooseFile(self.panel.form, _("Open a tracker's poses"), kinds):
            self.load(path)


def _trackedSweeps(but: Any) -> Iterable[Any]:
    for node in nodes_of_class(slicer.mrmlScene, "vtkMRMLSequenceNode"):
        with suppress(InputError):
            if node is not but and isOffered(node) and recorded_poses(Recording.of(node)):
                yield node
