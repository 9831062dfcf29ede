"""The inputs and the Register button."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from ImagePoseLib.gui.parameters import settingsFrom
from ImagePoseLib.scene.nodes import nodes_of_class
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.settings import RegistrationSettings


def chosenInputs(parameters: Any) -> Any:
    return scene.Inputs(
        parameters.fixedVolume,
        parameters.movingVolume,
        parameters.fixedMask,
        parameters.movingMask,
        parameters.fixedSegment if _isSegmentation(parameters.fixedMask) else "",
        parameters.movingSegment if _isSegmentation(parameters.movingMask) else "",
    )


class InputsSection:
    def __init__(self, panel: Any) -> None:
        self._panel, self._ui = panel, panel.ui
        self.bar = panel.actionBar(self._ui.registerButton, self._ui.registerBar, self._register)
        self._ui.sampleButton.connect("clicked()", self._loadSample)
        for side in ("fixed", "moving"):
            getattr(self._ui, f"{side}VolumeSelector").hideChildNodeTypes = ["vtkMRMLLabelMapVolumeNode"]
            box = getattr(self._ui, f"{side}SegmentBox")
            box.connect("activated(int)", lambda index, side=side, box=box: self._chooseSegment(side, box))

    def chooseDefaults(self) -> None:
        """Only when there are just two volumes; among more, a guess would invite a mistake."""
        parameters = self._panel.parameters
        volumes = [
            node
            for node in nodes_of_class(slicer.mrmlScene, "vtkMRMLScalarVolumeNode")
            if node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
        ]
        if len(volumes) == 2 and not (parameters.fixedVolume or parameters.movingVolume):
            parameters.fixedVolume, parameters.movingVolume = volumes

    def refresh(self) -> None:
        transform = self._panel.parameters.outputTransform
        errorMap = transform and transform.GetNodeReferenceID(scene.ERROR_MAP_ROLE)
        for side in ("fixed", "moving"):
            self._listSegments(side)
            volumes = getattr(self._ui, f"{side}VolumeSelector").sortFilterProxyModel()
            volumes.hiddenNodeIDs = [errorMap] if errorMap else []
        self._ui.sampleButton.visible = not self._panel.parameters.fixedVolume
        self._ui.advancedSection.text = self._advancedTitle()
        self.bar.block(self._panel.busyReason() or self._whyNot())
        self._ui.inputsSection.enabled = self._ui.advancedSection.enabled = self._panel.job is None

    def _advancedTitle(self) -> str:
        """Names what is in use, since the section is usually closed."""
        parameters = self._panel.parameters
        used = {
            _("starting transform"): parameters.initialTransform,
            _("no search"): not parameters.search,
            _("mask"): parameters.fixedMask or parameters.movingMask,
        }
        names = ", ".join(name for name, isUsed in used.items() if isUsed)
        return _("Advanced ({settings})").format(settings=names) if names else _("Advanced")

    def _loadSample(self) -> None:
        with slicer.util.WaitCursor():
            self._panel.logic.loadSample()

    def _whyNot(self) -> str | None:
        parameters = self._panel.parameters
        if parameters.fixedVolume is None:
            return _("Choose the fixed volume.")
        if parameters.movingVolume is None:
            return _("Choose the moving volume.")
        if parameters.fixedVolume is parameters.movingVolume:
            return _("Choose two different volumes.")
        return None

    def _register(self) -> None:
        panel, parameters = self._panel, self._panel.parameters
        panel.fusion.stopMoving()
        inputs, output = chosenInputs(parameters), parameters.outputTransform
        if output is not None and (output.GetParentTransformNode() or scene.is_hardened(output)):
            output = None  # it has become part of where the volume lies
        settings = settingsFrom(parameters, RegistrationSettings)
        job = scene.RegistrationJob(inputs, output=output, initial=parameters.initialTransform, **settings)
        panel.run(self.bar, job.compute, partial(self._finish, job), [*inputs.nodes.values(), output])

    def _finish(self, job: Any, result: Any) -> Iterator[None]:
        panel, parameters = self._panel, self._panel.parameters
        transform = parameters.outputTransform = job.store(result)
        landmarks = (parameters.fixedLandmarks, parameters.movingLandmarks)
        scene.refer_to_points(transform, parameters.targets, landmarks)
        scene.apply_result(transform)
        panel.fusion.resampleAgain()
        yield
        panel.refreshNow()
        yield
        panel.fusion.showResult()

    def _listSegments(self, side: str) -> None:
        parameters, box = self._panel.parameters, getattr(self._ui, f"{side}SegmentBox")
        mask, chosen = parameters.getValue(f"{side}Mask"), parameters.getValue(f"{side}Segment")
        box.visible = _isSegmentation(mask)
        if not _isSegmentation(mask):
            return
        segmentation = mask.GetSegmentation()
        box.clear()
        box.addItem(_("All segments"), "")
        for segmentId in segmentation.GetSegmentIDs():
            box.addItem(segmentation.GetSegment(segmentId).GetName(), segmentId)
        if box.findData(chosen) < 0 and box.findText(chosen) < 0:
            box.addItem(_("Missing segment"), chosen)
        box.currentIndex = max(box.findData(chosen), box.findText(chosen))

    def _chooseSegment(self, side: str, box: Any) -> None:
        self._panel.parameters.setValue(f"{side}Segment", box.itemData(box.currentIndex))


def _isSegmentation(node: Any) -> bool:
    return isinstance(node, slicer.vtkMRMLSegmentationNode)
