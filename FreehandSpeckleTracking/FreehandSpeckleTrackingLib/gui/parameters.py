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
    stackItem: int = 0  # the frame on show, if the sweep is a stack
    directionChosen: bool = False
    probeOn: Side = ""
    imageLeft: Side = ""
    tracker: slicer.vtkMRMLSequenceNode
    orientationsOnly: bool = False
    joined: list[slicer.vtkMRMLSequenceNode]  # further sweeps for the same volume
    outputVolume: slicer.vtkMRMLScalarVolumeNode
    calibrationPoses: slicer.vtkMRMLSequenceNode
    step: Annotated[float, WithinRange(0, 5)] = 0.0
    length: Annotated[float, WithinRange(0, 2000)] = 0.0

    liveSource: slicer.vtkMRMLScalarVolumeNode
    liveDirection: int = 0  # 0 until it is chosen
    liveSpacing: Annotated[float, WithinRange(0, 5)] = 0.0  # 0 for the source's own
    liveUpsideDown: bool = False
    recordOnly: bool = False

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
        "direction": chosenDirection(parameters),
    }


def chosenDirection(parameters: Any) -> int | None:
    return parameters.direction if parameters.directionChosen else None


def chooseDirection(parameters: Any, direction: int | None) -> None:
    with slicer.util.NodeModify(parameters):
        parameters.direction, parameters.directionChosen = direction or 1, direction is not None


def knownMotion(parameters: Any) -> dict[str, Any]:
    """What a `CalibrationJob` is told of the sweep; empty until the user has said it."""
    route = parameters.route
    value = parameters.getValue("calibrationPoses" if route == "poses" else route)
    return {route: value} if value else {}


def chosenPlacement(parameters: Any) -> Placement | None:
    """None until both sides are chosen; InputError if they contradict each other."""
    sides = parameters.probeOn, parameters.imageLeft
    return Placement(*sides) if all(sides) else None


def describeAfresh(parameters: Any, sweep: Any, recordedPoses: Any = None) -> None:
    """Forget what was said of the last recording, which would be a silent error for this one."""
    with slicer.util.NodeModify(parameters):
        parameters.describedSweep, parameters.calibrationPoses = sweep, recordedPoses
        parameters.start = parameters.stop = parameters.stackItem = 0
        parameters.spacing, parameters.box, parameters.joined = [], [], []
        parameters.upsideDown = parameters.directionChosen = parameters.orientationsOnly = False
        parameters.probeOn = parameters.imageLeft = ""
        parameters.step = parameters.length = 0.0
        parameters.tracker = parameters.outputVolume = parameters.line = parameters.segmentation = None
        if recordedPoses is not None:
            parameters.route = "poses"
        elif parameters.route == "poses":
            parameters.route = "length"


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
        parameters.joined = [recording.node for recording, _poses in result.inputs()[1:] if recording]
        chooseDirection(parameters, options.pop("direction"))
        for name, value in options.items():
            parameters.setValue(name, type(parameters.getValue(name))(value))
