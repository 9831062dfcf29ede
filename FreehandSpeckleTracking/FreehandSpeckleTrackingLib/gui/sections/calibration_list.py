"""Choosing a calibration from the scene or from those kept by name; import and export."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.sections.frames import FramesSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.gui.views.plot import showChart
from FreehandSpeckleTrackingLib.scene.calibrations import fitting
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.file_dialogs import chooseFile, chooseFileToSave
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.widgets import quietly, setText
from ImagePoseLib.scene.nodes import remove_node, remove_owned

_LAST_USED = "ImagePose/Calibration"
Entry = tuple[str, Any]  # a name, and the node if the calibration is in the scene


class CalibrationsSection(SweepSection):
    def __init__(self, panel: SweepHost, frames: FramesSection) -> None:
        super().__init__(panel)
        self._frames, ui = frames, self.ui
        self.message, self.advice = MessageBox(ui.calibrationMessage), MessageBox(ui.calibrationAdvice)
        self._job = panel.previewJob()
        self._matched: tuple[Any, list[str]] = (None, [])  # a preview, and the names of those that fit it
        self._entries: list[Entry] = []
        ui.calibrationComboBox.connect("activated(int)", lambda index: self._trying(self._choose, index))
        self._menu = qt.QMenu(ui.calibrationMenuButton)
        ui.calibrationMenuButton.setMenu(self._menu)
        self._add(_("Import…"), self._import)
        self._needingOne = [
            self._add(_("Export…"), self._export),
            self._add(_("Show its curves"), self.showCurves),
            self._add(_("Delete…"), self._delete),
        ]

    def chooseDefaults(self) -> None:
        """Yesterday's, until a sweep shows which one fits."""
        parameters, name = self.panel.parameters, slicer.util.settingsValue(_LAST_USED, "")
        if name and not (parameters.calibration or parameters.outputVolume or parameters.sweep):
            with suppress(InputError):
                parameters.calibration = self.panel.logic.keptCalibration(name)

    def draw(self, state: SweepState) -> None:
        """Find out in the background which calibrations fit each new preview."""
        preview = state.preview if state.frames.spacing else None
        if preview is None:
            self._job.cancel()
        elif self._job.isDue(preview):
            entries, shelf = self._available(), self.panel.logic.shelf
            sources = [shelf.path(name) if node is None else node.GetText() for name, node in entries]
            self._job.start(
                lambda _progress: fitting(sources, preview),
                lambda indices: self._chooseMatch(preview, [entries[index] for index in indices]),
            )

    def refresh(self, state: SweepState) -> None:
        ui, chosen, available = self.ui, self.panel.parameters.calibration, self._available()
        entries = [(_("None chosen") if available else _("None yet"), None), *available]
        with quietly(ui.calibrationComboBox):
            if entries != self._entries:
                self._entries = entries
                ui.calibrationComboBox.clear()
                ui.calibrationComboBox.addItems([name for name, _node in entries])
            nodes = [node for _name, node in entries]
            ui.calibrationComboBox.currentIndex = nodes.index(chosen) if chosen in nodes else 0
        for action in self._needingOne:
            action.enabled = chosen is not None
        setText(ui.calibrationLabel, "" if state.calibration is None else state.calibration.describe())
        self._advise(state)

    def watchedNodes(self, state: SweepState) -> Iterable[Any]:
        return [self.panel.parameters.calibration]

    def nodeDeleted(self, node: Any) -> None:
        if node is self.panel.parameters.calibration:
            self.panel.parameters.calibration = None

    def sceneClosing(self) -> None:
        self._matched = None, []

    def _advise(self, state: SweepState) -> None:
        parameters, (preview, names) = self.panel.parameters, self._matched
        unchosen = parameters.calibration is None and parameters.tracker is None
        if state.calibrationProblem:
            self.advice.show("bad", _("This calibration cannot be used"), [state.calibrationProblem])
        elif not unchosen or preview is None or preview is not state.preview:
            self.advice.clear()
        elif names:
            self.advice.show(
                "warning", _("Choose the one for this preset"), [_("These fit: ") + "; ".join(names)]
            )
        else:
            self.advice.show("warning", _("No calibration fits this sweep. Make one from it."))

    def _available(self) -> list[Entry]:
        inScene = [(node.GetName(), node) for node in scene.calibration_nodes(slicer.mrmlScene)]
        names = self.panel.logic.shelf.names()
        return inScene + [(name, None) for name in names if not self._isInScene(name, inScene)]

    def _chooseMatch(self, preview: Sweep, entries: list[Entry]) -> None:
        """The chosen one if it fits, else the last used, else the only one. A result keeps its own.

        The pictures do not show the preset, so between several others only the user can choose.
        """
        parameters, lastUsed = self.panel.parameters, slicer.util.settingsValue(_LAST_USED, "")
        self._matched = preview, [name for name, _node in entries]
        chosen = parameters.calibration
        if parameters.outputVolume is not None or (chosen and not self.panel.readState().calibrationProblem):
            return
        candidates = [entry for entry in entries if entry[0] == lastUsed] or entries
        parameters.calibration = None
        with suppress(InputError):
            parameters.calibration = self._node(candidates[0]) if len(candidates) == 1 else None
        if not entries and parameters.tracker is None:
            self.ui.newCalibrationSection.collapsed = False

    def use(self, node: Any) -> None:
        self.panel.parameters.calibration = node
        if node is not None and node.GetName() in self.panel.logic.shelf:
            slicer.app.userSettings().setValue(_LAST_USED, node.GetName())

    def mayKeepAs(self, name: str) -> bool:
        question = _("A calibration with this name is kept already. Replace it?")
        return name not in self.panel.logic.shelf or slicer.util.confirmYesNoDisplay(question)

    def importFile(self, path: str) -> None:
        node = self.panel.logic.importCalibration(path)
        if self.mayKeepAs(node.GetName()):
            self.panel.logic.keepCalibration(node, replace=True)
        self.use(node)

    def showCurves(self) -> None:
        node = self.panel.parameters.calibration
        chart = scene.draw_decorrelation(node, scene.calibration_from_node(node))
        self._frames.show(layouts.CALIBRATION_LAYOUT)
        showChart(chart)

    def _isInScene(self, name: str, inScene: list[Entry]) -> bool:
        """A scene may hold an older calibration under the same name; then both are listed."""
        return any(
            other == name and self.panel.logic.shelf.holds(name, node.GetText()) for other, node in inScene
        )

    def _add(self, text: str, act: Callable[[], None]) -> Any:
        action = self._menu.addAction(text)
        action.connect("triggered()", lambda: self._trying(act))
        return action

    def _trying(self, act: Callable[..., None], *arguments: Any) -> None:
        self.message.clear()
        try:
            act(*arguments)
        except (InputError, OSError) as error:
            self.message.show("bad", _("That did not work"), [str(error)])
        self.panel.requestUpdate()

    def _choose(self, index: int) -> None:
        self.use(None if index == 0 else self._node(self._entries[index]))

    def _node(self, entry: Entry) -> Any:
        name, node = entry
        return node or self.panel.logic.keptCalibration(name)

    def _import(self) -> None:
        if path := chooseFile(self.panel.form, _("Import a calibration"), "JSON (*.json)"):
            self.importFile(path)

    def _export(self) -> None:
        if path := chooseFileToSave(
            self.panel.form, _("Export the calibration"), "probe.json", "JSON (*.json)"
        ):
            self.panel.logic.exportCalibration(self.panel.parameters.calibration, path, overwrite=True)

    def _delete(self) -> None:
        node, shelf = self.panel.parameters.calibration, self.panel.logic.shelf
        if slicer.util.confirmYesNoDisplay(
            _("Delete this calibration from the scene and from this computer?")
        ):
            if shelf.holds(node.GetName(), node.GetText()):
                shelf.remove(node.GetName())
            remove_owned(node, "chart")
            remove_node(node)
