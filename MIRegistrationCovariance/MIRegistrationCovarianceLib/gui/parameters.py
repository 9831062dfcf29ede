"""What the panel remembers in the scene."""

from dataclasses import asdict
from typing import Annotated, Any, Union

import slicer
from slicer.parameterNodeWrapper import Choice, WithinRange

from ImagePoseLib.gui.parameters import parameterNodeWith, settingsFrom
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.validation.settings import StudySettings

Mask = Union[  # noqa: UP007, as the connectors of Slicer 5.10 do not know the | form
    slicer.vtkMRMLSegmentationNode, slicer.vtkMRMLLabelMapVolumeNode, slicer.vtkMRMLMarkupsROINode, None
]


@parameterNodeWith(StudySettings, RegistrationSettings)
class RegistrationParameters:
    fixedVolume: slicer.vtkMRMLScalarVolumeNode
    movingVolume: slicer.vtkMRMLScalarVolumeNode
    initialTransform: slicer.vtkMRMLTransformNode
    fixedMask: Mask
    movingMask: Mask
    fixedSegment: str
    movingSegment: str
    targets: slicer.vtkMRMLMarkupsFiducialNode
    fixedLandmarks: slicer.vtkMRMLMarkupsFiducialNode
    movingLandmarks: slicer.vtkMRMLMarkupsFiducialNode
    structures: slicer.vtkMRMLSegmentationNode
    structureSegment: str
    landmarksSetStart: bool = False
    outputTransform: slicer.vtkMRMLTransformNode

    covarianceKind: Annotated[str, Choice(list(COVARIANCE_KINDS))] = "total"
    fusion: Annotated[str, Choice(["colours", "grey", "checkerboard", "edges", "spyglass"])] = "colours"
    showGrid: bool = False
    magnification: Annotated[int, WithinRange(0, 10_000)] = 0
    studyGroup: Annotated[str, Choice(["translation", "rotation", "scaling"])] = "translation"
    # A first look in a few minutes at most; the command line is for the full study.
    levels = 5
    trials = 20


def chosenInputs(parameters: Any) -> Any:
    return scene.Inputs(
        parameters.fixedVolume,
        parameters.movingVolume,
        parameters.fixedMask,
        parameters.movingMask,
        parameters.fixedSegment if isSegmentation(parameters.fixedMask) else "",
        parameters.movingSegment if isSegmentation(parameters.movingMask) else "",
    )


def chosenChecks(parameters: Any) -> Any:
    return scene.Checks(
        parameters.targets,
        parameters.fixedLandmarks,
        parameters.movingLandmarks,
        parameters.structures,
        parameters.structureSegment if parameters.structures else "",
        allow_unpaired=True,
    )


def chosenSettings(parameters: Any) -> RegistrationSettings:
    return RegistrationSettings(**settingsFrom(parameters, RegistrationSettings))


def isSegmentation(node: Any) -> bool:
    return isinstance(node, slicer.vtkMRMLSegmentationNode)


def selectResult(parameters: Any, transform: Any) -> None:
    """Make the parameters describe a stored result."""
    result, inputs = scene.stored_registration(transform), scene.inputs_of(transform)
    checks = scene.Checks.of(transform)
    with slicer.util.NodeModify(parameters):
        parameters.outputTransform = transform
        parameters.fixedVolume, parameters.movingVolume = inputs.fixed, inputs.moving
        parameters.fixedMask, parameters.movingMask = inputs.fixed_mask, inputs.moving_mask
        parameters.fixedSegment, parameters.movingSegment = inputs.fixed_segment, inputs.moving_segment
        parameters.initialTransform = transform.GetNodeReference(scene.START_ROLE)
        parameters.landmarksSetStart = result.starting_landmarks is not None
        parameters.targets = checks.targets
        parameters.fixedLandmarks, parameters.movingLandmarks = (
            checks.fixed_landmarks,
            checks.moving_landmarks,
        )
        parameters.structures, parameters.structureSegment = checks.structures, checks.segment
        for name, default in asdict(RegistrationSettings()).items():
            parameters.setValue(name, type(default)(getattr(result.settings, name)))
