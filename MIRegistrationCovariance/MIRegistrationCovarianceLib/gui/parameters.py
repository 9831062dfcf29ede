"""What the panel remembers in the scene."""

from typing import Annotated, Any, Union

import slicer
from slicer.parameterNodeWrapper import Choice, WithinRange

from ImagePoseLib.gui.parameters import parameterNodeWith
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
    outputTransform: slicer.vtkMRMLTransformNode

    covarianceKind: Annotated[str, Choice(list(COVARIANCE_KINDS))] = "total"
    tint: bool = True
    showGrid: bool = True
    magnification: Annotated[int, WithinRange(0, 10_000)] = 0
    studyGroup: Annotated[str, Choice(["translation", "rotation", "scaling"])] = "translation"
    # A first look in a few minutes at most; the command line is for the full study.
    levels = 5
    trials = 20


def selectResult(parameters: Any, transform: Any, inputs: Any, settings: RegistrationSettings) -> None:
    """Make the parameters describe a stored result."""
    with slicer.util.NodeModify(parameters):
        parameters.outputTransform = transform
        parameters.fixedVolume, parameters.movingVolume = inputs.fixed, inputs.moving
        parameters.fixedMask, parameters.movingMask = inputs.fixed_mask, inputs.moving_mask
        parameters.fixedSegment, parameters.movingSegment = inputs.fixed_segment, inputs.moving_segment
        parameters.targets = transform.GetNodeReference("targets")
        parameters.fixedLandmarks = transform.GetNodeReference("fixed_landmarks")
        parameters.movingLandmarks = transform.GetNodeReference("moving_landmarks")
        parameters.tolerance = float(settings.tolerance)
        parameters.dof = int(settings.dof)
