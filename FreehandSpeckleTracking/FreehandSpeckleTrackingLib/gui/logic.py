"""The module's Logic. Calls block until they are done, and take `progress=` as the library's do."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.gui.parameters import SweepParameters, describeAfresh, describeResult
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file, write_text_atomically
from ImagePoseLib.gui.module import wakePanel
from ImagePoseLib.runtime.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from FreehandSpeckleTrackingLib.geometry.region import Box
    from FreehandSpeckleTrackingLib.scene.calibration_store import CalibrationShelf
    from FreehandSpeckleTrackingLib.scene.results import SweepResult
    from FreehandSpeckleTrackingLib.tracking.calibration_check import CalibrationCheck
    from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
    from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement, Reading
    from ImagePoseLib.scene.nodes import Node

Spacing = float | Sequence[float] | None


class SweepLogic(ScriptedLoadableModuleLogic):
    """A sweep is a sequence, its browser, or a volume whose third axis is time. A calibration is a text node.

    The calls that read a sweep all take `start` and `stop` (frames from 0, as its browser counts them; `stop`
    is left out), `spacing` (the pixel size in mm), `box` (left, top, right, bottom pixels) and `upsideDown`.
    """

    def getParameterNode(self) -> Any:
        parameters: Any = SweepParameters
        return parameters(super().getParameterNode())

    @property
    def shelf(self) -> CalibrationShelf:
        """The calibrations that are kept by name, beside Slicer's settings."""
        settings = Path(slicer.app.slicerUserSettingsFilePath)
        return scene.CalibrationShelf(settings.with_name(f"{settings.stem}-ImagePose-calibrations"))

    def loadSweep(
        self,
        path: str | Path,
        *,
        spacing: Spacing = None,
        start: int = 0,
        stop: int | None = None,
        box: Box | None = None,
        upside_down: bool = False,
        transform: str | None = None,
        image_to_probe: ArrayLike | None = None,
    ) -> Node:
        """A sequence, with its browser and poses, from anything that `read_sweep` reads, with its options."""
        frames = _frames(start, stop, spacing, box, upside_down)
        sweep = library.read_sweep(path, transform=transform, image_to_probe=image_to_probe, **frames)
        return scene.completed(scene.adding_sweep(slicer.mrmlScene, sweep, scene.name_of(path)))

    def loadSample(self) -> tuple[Node, Node]:
        """A simulated freehand sweep, and a calibration of its probe."""
        return scene.completed(scene.adding_sample(slicer.mrmlScene, scene.make_sample()))

    def loadPoses(
        self,
        sweep: Node,
        path: str | Path,
        *,
        transform: str | None = None,
        image_to_probe: ArrayLike | None = None,
        spacing: Spacing = None,
        upsideDown: bool = False,
    ) -> Node:
        """A tracker's file as a transform sequence, matched to the sweep's frames as the command matches it.

        Give the result to `calibrate` as `poses`, or to `reconstruct` as `tracker`.
        """
        choice = {"spacing": spacing, "upside_down": upsideDown}
        return scene.load_poses(sweep, path, transform=transform, image_to_probe=image_to_probe, **choice)

    def calibrate(
        self,
        sweep: Node | Sequence[Node],
        *,
        step: float | Sequence[float | None] | None = None,
        poses: Node | Sequence[Node] = None,
        length: float | Sequence[float | None] | None = None,
        extend: Node = None,
        name: str = "Calibration",
        start: int = 0,
        stop: int | None = None,
        spacing: Spacing = None,
        box: Box | None = None,
        upsideDown: bool = False,
        progress: Progress | None = None,
    ) -> Node:
        """Learn how fast the probe's picture changes with distance.

        Parameters
        ----------
        sweep : node or list of nodes
            Several are pooled, and `step`, `poses` or `length` is then a list too.
        step : float, optional
            The mm between the frames of a phantom on a stage.
        poses : transform sequence, optional
            A tracker's poses of the image.
        length : float, optional
            The mm from the first frame to the last, by a ruler.
        extend : calibration node, optional
            Its sweeps are pooled with these. It is left as it is.
        name : str
            Of the new node.

        Returns
        -------
        vtkMRMLTextNode

        Examples
        --------
        >>> probe = logic.calibrate([first, second], length=[31, 42])  # doctest: +SKIP
        """
        frames = _frames(start, stop, spacing, box, upsideDown)
        job = scene.CalibrationJob(sweep, step=step, poses=poses, length=length, extend=extend, **frames)
        return scene.add_calibration(slicer.mrmlScene, job.compute(progress), name)

    def checkCalibration(
        self,
        calibration: Node,
        sweep: Node,
        *,
        length: float,
        start: int = 0,
        stop: int | None = None,
        spacing: Spacing = None,
        box: Box | None = None,
        upsideDown: bool = False,
        progress: Progress | None = None,
    ) -> CalibrationCheck:
        """Measure another sweep, whose `length` in mm is known. The verdict is reliable if the two agree."""
        frames = _frames(start, stop, spacing, box, upsideDown)
        return scene.CheckJob(calibration, sweep, length=length, **frames).compute(progress)

    def keepCalibration(self, calibration: Node, *, replace: bool = False) -> None:
        """Keep it under its node's name for later sessions."""
        scene.calibration_from_node(calibration)
        self.shelf.keep(calibration.GetName(), calibration.GetText(), replace=replace)

    def keptCalibration(self, name: str) -> Node:
        return scene.add_calibration(slicer.mrmlScene, self.shelf.load(name).to_json(), name)

    def importCalibration(self, path: str | Path) -> Node:
        text = library.Calibration.load(path).to_json()
        return scene.add_calibration(slicer.mrmlScene, text, Path(path).stem)

    def exportCalibration(self, calibration: Node, path: str | Path, *, overwrite: bool = False) -> None:
        scene.calibration_from_node(calibration).save(path, overwrite=overwrite)

    def reconstruct(
        self,
        sweep: Node | Sequence[Node],
        calibration: Node = None,
        *,
        direction: int | None = None,
        placement: tuple[str, str] | None = None,
        tracker: Node | Sequence[Node] = None,
        orientationsOnly: bool = False,
        output: Node = "latest",
        method: str = TrackSettings.method,
        tracker_position_error: float = TrackSettings.tracker_position_error,
        tracker_angle_error: float = TrackSettings.tracker_angle_error,
        mode: str = CompoundSettings.mode,
        voxel_size: float = CompoundSettings.voxel_size,
        start: int = 0,
        stop: int | None = None,
        spacing: Spacing = None,
        box: Box | None = None,
        upsideDown: bool = False,
        progress: Progress | None = None,
    ) -> Node:
        """Track a sweep and build its volume. The sweep, the calibration and the tracker are left untouched.

        Parameters
        ----------
        sweep : node or list of nodes
            Several make one volume, if `tracker` lists each one's poses. `start` and `stop` are the first's.
        calibration : calibration node, optional
            Without one, the tracker's poses alone place the frames.
        direction : {+1, -1}
            Into the displayed image, or out of it. Required unless a tracker's positions give it.
        placement : (str, str), optional
            The patient's side that the probe was on, and the side that the image's left faced, such as
            ("anterior", "right"). It turns the volume to the patient.
        tracker : transform sequence or list of them, optional
            The image's poses. With `orientationsOnly`, only their rotations are used.
        output : volume node, optional
            By default the one last made from this sweep; None makes a new one.
            Its lines move with the anatomy.
        method, tracker_position_error, tracker_angle_error, mode, voxel_size
            As for `track` and `compound`.

        Returns
        -------
        vtkMRMLScalarVolumeNode
            It keeps its result and its poses.

        Examples
        --------
        >>> volume = logic.reconstruct(*logic.loadSample(), direction=+1)  # doctest: +SKIP
        """
        sweeps = list(sweep) if isinstance(sweep, Sequence) else [sweep]
        (first, poses), *joined = zip(
            sweeps, scene.one_for_each(tracker, len(sweeps), "tracker"), strict=True
        )
        job = scene.ReconstructionJob(
            first,
            calibration,
            direction=direction,
            placement=None if placement is None else Placement(*placement),
            tracker=poses,
            orientations_only=orientationsOnly,
            joined=joined,
            output=output,
            method=method,
            tracker_position_error=tracker_position_error,
            tracker_angle_error=tracker_angle_error,
            mode=mode,
            voxel_size=voxel_size,
            **_frames(start, stop, spacing, box, upsideDown),
        )
        volume = scene.completed(job.storing(job.compute(progress)))
        parameterNode = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if parameterNode and parameterNode.GetNodeReference("outputVolume") is volume:
            self.select(volume)  # or the panel would hold the new result to the old settings
        return volume

    def result(self, volume: Node) -> Trajectory:
        """The poses, error bars and verdict. InputError if the sweep or the result has changed since."""
        return self._current(volume).trajectory

    def poses(self, volume: Node) -> Node:
        """The transform sequence from each frame's node to the world."""
        return volume.GetNodeReference("poses")

    def measureLine(self, volume: Node, line: Node) -> Measurement:
        """The line's mm. It belongs to this volume from now on; InputError if it was drawn on another."""
        return scene.measure_line(self._current(volume), line)

    def measureEllipsoid(self, volume: Node, axes: Sequence[Node]) -> Measurement:
        """The mL from three lines at right angles: π/6 times the product of their lengths."""
        return scene.measure_axes(self._current(volume), axes)

    def measureSegment(self, volume: Node, segmentation: Node, segment: str) -> Measurement:
        """The mL of a segment, given by its name or ID. InputError if it was drawn on another volume."""
        return scene.measure_segment(self._current(volume), segmentation, segment)

    def measurements(self, volume: Node) -> list[Reading]:
        """The rows of the panel's table: all that was drawn or measured on this volume."""
        return scene.readings_of(self._current(volume))

    def exportMeasurements(self, volume: Node, path: str | Path, *, overwrite: bool = False) -> None:
        """Write `measurements` as CSV."""
        from FreehandSpeckleTrackingLib.files.results import write_readings

        with output_file(path, overwrite=overwrite) as file:
            write_readings(file, self.measurements(volume))

    def exportReport(self, volume: Node, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the verdict, the measurements and pictures as one HTML file, which names no node or file."""
        write_text_atomically(path, scene.report_of(self._current(volume)), overwrite=overwrite)

    def show(self, volume: Node) -> None:
        """Show the result as the panel does: verdict, slices, rendering, outlines, playback and plot."""
        self._current(volume)
        self.select(volume)
        panel = wakePanel(self.moduleName)
        if panel is not None:
            panel.ready().updateNow()
            panel.displays.showAtOnce()

    def select(self, volume: Node) -> None:
        """Choose this result, with its inputs and settings, in the panel."""
        parameters, result = self.getParameterNode(), scene.SweepResult(volume)
        recording = result.recording()
        sweep = None if recording is None else recording.node
        with slicer.util.NodeModify(parameters):
            if parameters.describedSweep is not sweep or parameters.sweep is None:
                describeAfresh(parameters, sweep)
                parameters.sweep = sweep
            describeResult(parameters, result)

    def _current(self, volume: Node) -> SweepResult:
        result = scene.SweepResult(volume)
        if reason := result.why_withdrawn():
            raise InputError(f"{reason} Undo that, or reconstruct the sweep again.")
        return result


def _frames(
    start: int, stop: int | None, spacing: Spacing, box: Box | None, upsideDown: bool
) -> dict[str, Any]:
    return {"start": start, "stop": stop, "spacing": spacing, "box": box, "upside_down": upsideDown}
