"""All that the panel's sections show, read from the parameters and the scene without changing either."""

from dataclasses import dataclass, replace
from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from FreehandSpeckleTrackingLib.gui.parameters import chosenPlacement, reconstructionOptions
from FreehandSpeckleTrackingLib.scene.calibrations import calibration_from_node, misfit
from FreehandSpeckleTrackingLib.scene.jobs import text_checksum
from FreehandSpeckleTrackingLib.scene.results import SWEEP, TRACKER, SweepResult
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import scene_geometry
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.section import Host, Section


@dataclass(frozen=True, eq=False)
class Frames:
    """The chosen sweep. `shownItem` is the frame on show, and `error` says why a chosen node is no sweep."""

    recording: Recording | None = None
    spacing: tuple[float, float] | None = None
    shownItem: int = 0
    error: str = ""

    @property
    def obstacle(self) -> str | None:
        if self.recording is None:
            return _("Choose another sweep.") if self.error else _("Open or choose a sweep.")
        return None if self.spacing else _("Enter the pixel size.")

    @property
    def pixelToNode(self) -> Array:
        """Of the frame on show."""
        assert self.recording is not None
        return self.recording.pixel_to_node(range(self.shownItem, self.shownItem + 1))[0]


@dataclass(frozen=True, eq=False)
class Outcome:
    """`stored` is the chosen volume's result. `withdrawn` says why there is a volume but no verdict."""

    stored: SweepResult | None = None
    withdrawn: str = ""

    @property
    def current(self) -> SweepResult | None:
        """The result, if it still holds."""
        return None if self.withdrawn else self.stored


@dataclass(frozen=True, eq=False)
class SweepState:
    """preview: a few of the chosen frames, with their region; None until those have been looked at.

    calibration: the chosen one. `calibrationProblem` says why it cannot be read, or does not fit the preview.
    """

    frames: Frames
    preview: Sweep | None
    calibration: Calibration | None
    calibrationProblem: str
    outcome: Outcome


SweepHost = Host[SweepState, SweepLogic]
SweepSection = Section[SweepState, SweepLogic]


def readState(parameters: Any, preview: Sweep | None) -> SweepState:
    frames, calibration, problem = readFrames(parameters), None, ""
    if parameters.calibration is not None:
        try:
            calibration = calibration_from_node(parameters.calibration)
        except InputError as error:
            problem = str(error)
    if calibration is not None and preview is not None and frames.spacing is not None:
        problem = misfit(calibration, preview) or ""
    return SweepState(frames, preview, calibration, problem, _readOutcome(parameters))


def readFrames(parameters: Any) -> Frames:
    if parameters.sweep is None:
        return Frames()
    try:
        recording = replace(Recording.of(parameters.sweep), upside_down=parameters.upsideDown)
        first = min(parameters.start, len(recording) - 1)
        own = scene_geometry(recording, range(first, first + 1))[0]
    except InputError as error:
        return Frames(error=str(error))
    shown = recording.shown_item() if recording.is_sequence else min(parameters.stackItem, len(recording) - 1)
    return Frames(recording, tuple(parameters.spacing) or own, shown)


def _readOutcome(parameters: Any) -> Outcome:
    stored = None
    if parameters.outputVolume is None:
        return Outcome()
    try:
        stored = SweepResult(parameters.outputVolume)
        return Outcome(stored, stored.why_withdrawn() or _otherChoices(parameters, stored))
    except InputError as error:
        return Outcome(stored, str(error))


def _otherChoices(parameters: Any, result: SweepResult) -> str:
    volume, calibration = result.volume, parameters.calibration
    if parameters.sweep is None:
        return ""
    if volume.GetNodeReference(SWEEP) is not parameters.describedSweep:
        return _("This volume was made from another sweep.")
    if calibration and text_checksum(calibration) != result.reconstruction.settings["calibration_checksum"]:
        return _("Another calibration was chosen.")
    same = (
        reconstructionOptions(parameters) == result.options
        and chosenPlacement(parameters) == result.reconstruction.placement
        and parameters.tracker is volume.GetNodeReference(TRACKER)
        and set(filter(None, parameters.joined)) == {one.node for one, _poses in result.inputs()[1:] if one}
    )
    return "" if same else _("The settings were changed.")
