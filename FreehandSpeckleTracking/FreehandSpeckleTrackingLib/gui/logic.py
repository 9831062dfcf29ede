"""The module's Logic. Calls block until they are done, and take `progress=` as the library's do."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.gui.parameters import SweepParameters, describeAfresh, describeResult
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.module import wakePanel
from ImagePoseLib.progress import Progress

if TYPE_CHECKING:
    from FreehandSpeckleTrackingLib.scene.calibration_store import CalibrationShelf
    from FreehandSpeckleTrackingLib.scene.results import SweepResult
    from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
    from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
    from ImagePoseLib.scene.nodes import Node


class SweepLogic(ScriptedLoadableModuleLogic):
    """A sweep is a sequence, its browser, or a volume whose third axis is time. A calibration is a text node.

    `calibrate` and `reconstruct` both take `start` and `stop` (frames; `stop` is left out), `spacing`
    (the pixel size in mm), `box` (left, top, right, bottom pixels) and `upsideDown`.
    """

    def getParameterNode(self) -> Any:
        parameters: Any = SweepParameters
        return parameters(super().getParameterNode())

    @property
    def shelf(self) -> CalibrationShelf:
        """The calibrations that are kept by name, beside Slicer's settings."""
        settings = Path(slicer.app.slicerUserSettingsFilePath)
        return scene.CalibrationShelf(settings.with_name(f"{settings.stem}-ImagePose-calibrations"))

    def loadSweep(self, path: str | Path, **options: Any) -> Node:
        """A sequence, with its browser and poses, from anything that `read_sweep` reads, with its options."""
        sweep = library.read_sweep(path, **options)
        return scene.completed(scene.adding_sweep(slicer.mrmlScene, sweep, scene.name_of(path)))

    def loadSample(self) -> tuple[Node, Node]:
        """A simulated freehand sweep, and a calibration of its probe."""
        return scene.completed(scene.adding_sample(slicer.mrmlScene, scene.make_sample()))

    def calibrate(
        self,
        sweep: Node,
        *,
        name: str = "Calibration",
        upsideDown: bool = False,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """Give `step` (mm between a phantom's frames), `poses` (a transform sequence) or `length` (mm)."""
        job = scene.CalibrationJob(sweep, upside_down=upsideDown, **options)
        return scene.add_calibration(slicer.mrmlScene, job.compute(progress), name)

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
        sweep: Node,
        calibration: Node,
        *,
        placement: tuple[str, str] | None = None,
        orientationsOnly: bool = False,
        upsideDown: bool = False,
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A volume node that keeps its result and its poses. The inputs are left untouched.

        `placement` is the patient's side that the probe was on and the side that the image's left faced,
        such as ("anterior", "right"). `options`: `tracker` (a transform sequence), `output` (a volume; None
        makes a new one) and the settings of `track` and `compound`, such as `direction` and `voxel_size`.
        """
        job = scene.ReconstructionJob(
            sweep,
            calibration,
            placement=None if placement is None else Placement(*placement),
            orientations_only=orientationsOnly,
            upside_down=upsideDown,
            **options,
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
        return self._current(volume).distance(scene.line_ends(line))

    def measureSegment(self, volume: Node, segmentation: Node, segment: str) -> Measurement:
        """The mL of a segment, given by its name or ID."""
        return self._current(volume).volume_of(scene.segment_mask(segmentation, segment))

    def show(self, volume: Node) -> None:
        """Show the result as the panel does: verdict, slices, rendering, outlines, playback and plot."""
        self._current(volume)
        self.select(volume)
        panel = wakePanel(self.moduleName)
        if panel is not None:
            panel.ready().refreshNow()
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
