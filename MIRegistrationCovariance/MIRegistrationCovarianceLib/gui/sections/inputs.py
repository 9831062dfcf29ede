"""The two volumes, the start and the masks."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from ImagePoseLib.files.stored_image import SeveralVolumes
from ImagePoseLib.gui import file_dialogs
from ImagePoseLib.gui.widgets import offerOnly
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import nodes_of_class
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui import controls
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.settings import RegistrationSettings

_SIDES = ("fixed", "moving")


class InputsSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost) -> None:
        super().__init__(panel)
        ui = self.ui
        self._seen: list[Any] = []
        self._segmentBoxes = []
        ui.sampleButton.connect("clicked()", self._loadSample)
        for side in _SIDES:
            getattr(ui, f"{side}VolumeSelector").hideChildNodeTypes = ["vtkMRMLLabelMapVolumeNode"]
            box = getattr(ui, f"{side}SegmentBox")
            self._segmentBoxes.append(controls.SegmentBox(panel, box, f"{side}Mask", f"{side}Segment"))
        self.bar = panel.actionBar(ui.fixedDicomButton, ui.inputsBar, partial(self._openDicom, "fixed"))
        self.bar.alsoFor(ui.movingDicomButton, partial(self._openDicom, "moving"))
        self.advancedBar = panel.actionBar(ui.initialOpenButton, ui.advancedBar, self._openStart)
        self.advancedBar.alsoFor(ui.drawBoxButton, self._drawBox)
        self.advancedBar.alsoFor(ui.maskOpenButton, self._openMask)
        self._tag = slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)

    def chooseDefaults(self) -> None:
        """Only when there are just two volumes; among more, a guess would invite a mistake."""
        parameters = self.panel.parameters
        self._seen = volumes = _plainVolumes()
        if len(volumes) == 2:
            for name, other in (("fixedVolume", "movingVolume"), ("movingVolume", "fixedVolume")):
                if parameters.getValue(name) is None:
                    parameters.setValue(
                        name, next(each for each in volumes if each is not parameters.getValue(other))
                    )

    def followChanges(self) -> None:
        volumes = _plainVolumes()
        if self.panel.entered and any(each not in self._seen for each in volumes):
            self.chooseDefaults()
        self._seen = volumes

    def refresh(self, state: State) -> None:
        ui, parameters = self.ui, self.panel.parameters
        errorMap = parameters.outputTransform and parameters.outputTransform.GetNodeReference(
            scene.ERROR_MAP_ROLE
        )
        for side, box in zip(_SIDES, self._segmentBoxes, strict=True):
            box.refresh()
            offerOnly(getattr(ui, f"{side}VolumeSelector"), lambda node: node is not errorMap)
        volumes = parameters.fixedVolume, parameters.movingVolume
        ids = dicom_origin.patient_ids(*volumes) if all(volumes) else ("", "")
        ui.patientsCheckBox.visible = ids[0] != ids[1] or parameters.different_patients
        ui.sampleButton.visible = not any(volumes)
        ui.advancedSection.text = self._advancedTitle()
        ui.initialOpenButton.enabled = all(volumes)
        ui.drawBoxButton.enabled = ui.maskOpenButton.enabled = volumes[0] is not None
        ui.inputsSection.enabled = ui.advancedSection.enabled = not self.panel.busyReason()

    def watchedNodes(self, state: State) -> Iterable[Any]:
        return [self.panel.parameters.initialTransform]

    def sceneClosing(self) -> None:
        self._seen = []

    def cleanup(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._tag)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, _scene: Any, _event: str, node: Any) -> None:
        if isinstance(node, slicer.vtkMRMLScalarVolumeNode):
            self.panel.requestUpdate()

    def _advancedTitle(self) -> str:
        """Names what is in use, since the section is usually closed."""
        parameters = self.panel.parameters
        used = {
            _("start"): parameters.initialTransform,
            _("no search"): not parameters.search,
            _("mask"): parameters.fixedMask or parameters.movingMask,
            parameters.ct_window: parameters.ct_window != RegistrationSettings.ct_window,
            parameters.metric: parameters.metric != RegistrationSettings.metric,
        }
        names = ", ".join(name for name, isUsed in used.items() if isUsed)
        return _("Advanced ({settings})").format(settings=names) if names else _("Advanced")

    def _loadSample(self) -> None:
        with slicer.util.WaitCursor():
            self.panel.logic.loadSample()

    def _openDicom(self, side: str) -> None:
        folder = file_dialogs.chooseFolder(self.panel.form, _("Open the folder of one DICOM series"))
        if not folder:
            return
        try:
            node = self._readSeries(folder, None)
        except SeveralVolumes as error:
            index = controls.askForIndex(_("Several volumes"), str(error))
            if index is None:
                return
            node = self._readSeries(folder, index)
        parameters = self.panel.parameters
        parameters.setValue(f"{side}Volume", node)
        volumes = [each for each in (parameters.fixedVolume, parameters.movingVolume) if each]
        slicer.util.setSliceViewerLayers(volumes[0], (*volumes, None)[1], foregroundOpacity=0.5, fit=True)

    def _readSeries(self, folder: str, index: int | None) -> Any:
        with slicer.util.WaitCursor():
            node = self.panel.logic.loadDicom(folder, index)
        self._seen.append(node)  # the button has said which of the two it is
        return node

    def _openStart(self) -> None:
        patterns = _("Transforms") + " (*.dcm *.tfm *.txt *.h5 *.mat *.lta);;" + _("All files") + " (*)"
        if path := file_dialogs.chooseFile(
            self.panel.form, _("Open a transform of the moving volume"), patterns
        ):
            parameters = self.panel.parameters
            parameters.initialTransform = self.panel.logic.loadTransform(
                path, parameters.fixedVolume, parameters.movingVolume
            )

    def _drawBox(self) -> None:
        parameters = self.panel.parameters
        parameters.fixedMask = box = scene.add_box(parameters.fixedVolume)
        slicer.modules.markups.logic().JumpSlicesToLocation(*box.GetCenterWorld(), False)

    def _openMask(self) -> None:
        if path := file_dialogs.chooseFile(
            self.panel.form, _("Open an RTSTRUCT of the fixed volume"), _("All files") + " (*)"
        ):
            parameters = self.panel.parameters
            with slicer.util.WaitCursor():
                parameters.fixedMask = self.panel.logic.loadStructures(path, parameters.fixedVolume)
            parameters.fixedSegment = ""


def _plainVolumes() -> list[Any]:
    return [
        node
        for node in nodes_of_class(slicer.mrmlScene, "vtkMRMLScalarVolumeNode")
        if node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
    ]
