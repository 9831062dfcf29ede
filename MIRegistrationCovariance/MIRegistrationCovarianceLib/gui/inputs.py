"""The inputs and the Register button."""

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
        for side in ("fixed", "moving"):
            self._listSegments(side)
        self.bar.block(self._panel.busyReason() or self._whyNot())
        self._ui.inputsSection.enabled = self._ui.advancedSection.enabled = self._panel.job is None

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

    def _finish(self, job: Any, result: Any) -> None:
        panel = self._panel
        transform = job.store(result)
        panel.parameters.outputTransform = transform
        panel.refreshNow()  # tells the transform which landmarks go with which volume
        scene.apply_result(transform)
        panel.fusion.showResult()
        panel.fusion.resampleAgain()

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
