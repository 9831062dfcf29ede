"""Choosing a calibration from the scene or from those kept by name; import and export."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.views.plot import showChart
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.widgets import quietly
from ImagePoseLib.scene.nodes import remove_node, remove_owned

_LAST_USED = "ImagePose/Calibration"


class CalibrationsSection:
    """After `refresh`, `obstacle` says why there is no calibration to use."""

    def __init__(self, panel: Any) -> None:
        self._panel, ui = panel, panel.ui
        self.message = MessageBox(ui.calibrationMessage)
        self.obstacle: str | None = None
        self._entries: list[tuple[str, Any]] = []  # name, and node if it is in the scene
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
        """Yesterday's. One for another probe or depth is refused when it is used."""
        parameters, name = self._panel.parameters, slicer.util.settingsValue(_LAST_USED, "")
        if parameters.calibration is None and parameters.outputVolume is None and name:
            with suppress(InputError):
                parameters.calibration = self._panel.logic.keptCalibration(name)

    def refresh(self) -> None:
        ui, chosen = self._panel.ui, self._panel.parameters.calibration
        inScene = [(node.GetName(), node) for node in scene.calibration_nodes(slicer.mrmlScene)]
        kept = [
            (name, None) for name in self._panel.logic.shelf.names() if not self._isInScene(name, inScene)
        ]
        entries = [(_("Choose a calibration") if inScene or kept else _("None yet"), None), *inScene, *kept]
        with quietly(ui.calibrationComboBox):
            if entries != self._entries:
                self._entries = entries
                ui.calibrationComboBox.clear()
                ui.calibrationComboBox.addItems([name for name, _node in entries])
            nodes = [node for _name, node in entries]
            ui.calibrationComboBox.currentIndex = nodes.index(chosen) if chosen in nodes else 0
        for action in self._needingOne:
            action.enabled = chosen is not None
        self.obstacle, ui.calibrationLabel.text = _("Choose a calibration, or make one for this probe."), ""
        if chosen is not None:
            try:
                self.obstacle, ui.calibrationLabel.text = None, scene.calibration_from_node(chosen).describe()
            except InputError as error:
                ui.calibrationLabel.text = str(error)
        ui.calibrationLabel.visible = chosen is not None

    def use(self, node: Any) -> None:
        self._panel.parameters.calibration = node
        if node is not None and node.GetName() in self._panel.logic.shelf:
            slicer.app.userSettings().setValue(_LAST_USED, node.GetName())

    def mayKeepAs(self, name: str) -> bool:
        question = _("A calibration with this name is kept already. Replace it?")
        return name not in self._panel.logic.shelf or slicer.util.confirmYesNoDisplay(question)

    def importFile(self, path: str) -> None:
        node = self._panel.logic.importCalibration(path)
        if self.mayKeepAs(node.GetName()):
            self._panel.logic.keepCalibration(node, replace=True)
        self.use(node)

    def showCurves(self) -> None:
        node = self._panel.parameters.calibration
        chart = scene.draw_decorrelation(node, scene.calibration_from_node(node))
        self._panel.frames.show(layouts.CALIBRATION_LAYOUT)
        showChart(chart)

    def _isInScene(self, name: str, inScene: list[tuple[str, Any]]) -> bool:
        """A scene may hold an older calibration under the same name; then both are listed."""
        return any(
            other == name and self._panel.logic.shelf.holds(name, node.GetText()) for other, node in inScene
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
        self._panel.requestRefresh()

    def _choose(self, index: int) -> None:
        name, node = self._entries[index]
        self.use(None if index == 0 else node or self._panel.logic.keptCalibration(name))

    def _import(self) -> None:
        path = qt.QFileDialog.getOpenFileName(
            self._panel.form, _("Import a calibration"), "", "JSON (*.json)"
        )
        if path:
            self.importFile(path)

    def _export(self) -> None:
        title = _("Export the calibration")
        path = qt.QFileDialog.getSaveFileName(self._panel.form, title, "probe.json", "JSON (*.json)")
        if path:  # the dialog has asked before it names a file that exists
            self._panel.logic.exportCalibration(self._panel.parameters.calibration, path, overwrite=True)

    def _delete(self) -> None:
        node, shelf = self._panel.parameters.calibration, self._panel.logic.shelf
        if slicer.util.confirmYesNoDisplay(
            _("Delete this calibration from the scene and from this computer?")
        ):
            if shelf.holds(node.GetName(), node.GetText()):
                shelf.remove(node.GetName())
            remove_owned(node, "chart")
            remove_node(node)
