"""What the panel remembers in the scene, and how that maps to the scene layer's options."""

from typing import Annotated, Any, Union

import slicer
from slicer.parameterNodeWrapper import Choice, WithinRange

from FreehandSpeckleTrackingLib.geometry.patient_orientation import SIDES, Placement
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from ImagePoseLib.gui.parameters import parameterNodeWith, settingsFrom

SweepNode = Union[  # noqa: UP007, as the connectors of Slicer 5.10 do not know the | form
    slicer.vtkMRMLSequenceNode, slicer.vtkMRMLSequenceBrowserNode, slicer.vtkMRMLScalarVolumeNode, None
]
Side = Annotated[str, Choice(["", *SIDES])]


@parameterNodeWith(TrackSettings, CompoundSettings)
class SweepParameters:
    sweep: SweepNode
    calibration: slicer.vtkMRMLTextNode

    # These describe one recording, `describedSweep`, and are reset when another is chosen.
    describedSweep: SweepNode
    start: int = 0
    stop: int = 0  # 0 is the end
    spacing: list[float]  # empty for the recording's own
    box: list[int]  # empty for the whole frame
    upsideDown: bool = False
    directionChosen: bool = False
    probeOn: Side = ""
    imageLeft: Side = ""
    tracker: slicer.vtkMRMLSequenceNode
    orientationsOnly: bool = False
    outputVolume: slicer.vtkMRMLScalarVolumeNode
    calibrationPoses: slicer.vtkMRMLSequenceNode
    step: Annotated[float, WithinRange(0, 5)] = 0.0
    length: Annotated[float, WithinRange(0, 2000)] = 0.0

    route: Annotated[str, Choice(["length", "poses", "step"])] = "length"
    showOutlines: bool = True
    showRendering: bool = True
    showPatches: bool = False
    plot: Annotated[str, Choice(["displacement", "tilt", "yaw"])] = "displacement"
    line: slicer.vtkMRMLMarkupsLineNode
    segmentation: slicer.vtkMRMLSegmentationNode


def frameOptions(parameters: Any) -> dict[str, Any]:
    """The fields of a `FrameChoice`."""
    return {
        "start": parameters.start,
        "stop": parameters.stop or None,
        "spacing": list(parameters.spacing) or None,
        "box": list(parameters.box) or None,
        "upside_down": parameters.upsideDown,
    }


def reconstructionOptions(parameters: Any) -> dict[str, Any]:
    """In the form in which a result stores them."""
    return {
        **frameOptions(parameters),
        "orientations_only": parameters.orientationsOnly,
        **settingsFrom(parameters, TrackSettings),
        **settingsFrom(parameters, CompoundSettings),
    }


def chosenPlacement(parameters: Any) -> Placement | None:
    """None until both sides are chosen; InputError if they contradict each other."""
    sides = parameters.probeOn, parameters.imageLeft
    return Placement(*sides) if all(sides) else None


def describeAfresh(parameters: Any, sweep: Any, recordedPoses: Any = None) -> None:
    """Forget what was said of the last recording, which would be a silent error for this one."""
    with slicer.util.NodeModify(parameters):
        parameters.describedSweep, parameters.calibrationPoses = sweep, recordedPoses
        parameters.start = parameters.stop = 0
        parameters.spacing, parameters.box = [], []
        parameters.upsideDown = parameters.directionChosen = parameters.orientationsOnly = False
        parameters.probeOn = parameters.imageLeft = ""
        parameters.step = parameters.length = 0.0
        parameters.tracker = parameters.outputVolume = parameters.line = parameters.segmentation = None
        if recordedPoses is not None:
            parameters.route = "poses"


def describeResult(parameters: Any, result: Any) -> None:
    """Make the parameters those that made a `SweepResult`."""
    options, placement = dict(result.options), result.reconstruction.placement
    with slicer.util.NodeModify(parameters):
        parameters.outputVolume = result.volume
        parameters.calibration = result.volume.GetNodeReference("calibration")
        parameters.tracker = result.volume.GetNodeReference("tracker")
        parameters.start, parameters.stop = options.pop("start"), options.pop("stop") or 0
        parameters.spacing, parameters.box = options.pop("spacing") or [], options.pop("box") or []
        parameters.upsideDown = options.pop("upside_down")
        parameters.orientationsOnly = options.pop("orientations_only")
        parameters.probeOn = placement.probe_on if placement else ""
        parameters.imageLeft = placement.image_left if placement else ""
        parameters.directionChosen = True
        for name, value in options.items():
            parameters.setValue(name, type(parameters.getValue(name))(value))
