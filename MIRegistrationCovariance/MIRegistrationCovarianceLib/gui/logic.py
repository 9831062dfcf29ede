"""The module's Logic. Calls block until they are done, and take `progress=` as the library's do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.module import wakePanel
from ImagePoseLib.runtime.progress import Progress
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.parameters import RegistrationParameters, selectResult
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.settings import StudySettings

if TYPE_CHECKING:
    from ImagePoseLib.scene.nodes import Node
    from MIRegistrationCovarianceLib.result import Registration
    from MIRegistrationCovarianceLib.validation.result import Study


class RegistrationLogic(ScriptedLoadableModuleLogic):
    def getParameterNode(self) -> Any:
        parameters: Any = RegistrationParameters
        return parameters(super().getParameterNode())

    def loadSample(self) -> tuple[Node, Node]:
        """Add a simulated fixed and moving volume, and choose them in the panel."""
        fixed, moving = scene.add_sample(slicer.mrmlScene)
        parameters = self.getParameterNode()
        parameters.fixedVolume, parameters.movingVolume = fixed, moving
        if slicer.app.layoutManager():
            slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
            slicer.util.setSliceViewerLayers(fixed, moving, foregroundOpacity=0.5, fit=True)
        return fixed, moving

    def loadTargets(self, path: str, coordinates: str | None = None) -> Node:
        """A point list from a markups file or a spreadsheet's table."""
        from ImagePoseLib.files.points import read_points

        return scene.add_point_list(slicer.mrmlScene, "targets", read_points(path, coordinates))

    def loadLandmarks(self, path: str, coordinates: str | None = None) -> tuple[Node, Node]:
        """The fixed and the moving point list from one table of pairs."""
        from ImagePoseLib.files.points import read_point_pairs

        fixed, moving = read_point_pairs(path, coordinates)
        return (
            scene.add_point_list(slicer.mrmlScene, "fixed_landmarks", fixed),
            scene.add_point_list(slicer.mrmlScene, "moving_landmarks", moving),
        )

    def loadDicom(self, path: str, index: int | None = None) -> Node:
        """A volume from the folder of a DICOM series, or one of its files. `index` is for a 4D one."""
        from ImagePoseLib.scene.dicom_origin import open_series

        return open_series(slicer.mrmlScene, path, index)

    def loadStructures(self, path: str, volume: Node = None) -> Node:
        """A segmentation from an RTSTRUCT, for use as a mask or as structures. It is put on `volume`."""
        return scene.add_structures(slicer.mrmlScene, path, volume)

    def loadTransform(self, path: str, fixed: Node, moving: Node) -> Node:
        """A transform node from a DICOM, ITK, FSL or FreeSurfer file, to start from or to assess."""
        return scene.import_transform(path, fixed, moving)

    def register(
        self,
        fixed: Node,
        moving: Node,
        *,
        initial: Node = None,
        output: Node = None,
        fixedMask: Node = None,
        movingMask: Node = None,
        fixedSegment: str = "",
        movingSegment: str = "",
        targets: Node = None,
        structures: Node = None,
        structureSegment: str = "",
        landmarks: tuple[Node, Node] | None = None,
        landmarksSetStart: bool = False,
        dof: int = RegistrationSettings.dof,
        tolerance: float = RegistrationSettings.tolerance,
        search: bool = RegistrationSettings.search,
        seed: int = RegistrationSettings.seed,
        metric: str = RegistrationSettings.metric,
        ct_window: str = RegistrationSettings.ct_window,
        different_patients: bool = RegistrationSettings.different_patients,
        progress: Progress | None = None,
    ) -> Node:
        """Register two volume nodes, which are left as they are.

        Parameters
        ----------
        fixed, moving : volume nodes
            They are taken where their parent transforms put them.
        initial, output : transform nodes, optional
            A start for the moving volume, and the node to overwrite with the result.
        fixedMask, movingMask : segmentation, label map or ROI nodes, optional
            `fixedSegment` and `movingSegment` pick one segment, by ID or name.
        targets : point list, optional
            Where the error is reported and held to the tolerance.
        structures : segmentation node, optional
            Likewise over each segment, or over `structureSegment` alone.
        landmarks : two point lists, optional
            Fixed and moving points, which check the result unless `landmarksSetStart`.

        The settings from `dof` on are those of the library's `register`; the tolerance is in mm.

        Returns
        -------
        transform node
            From world to world. It keeps the result, and is not applied.

        Examples
        --------
        >>> transform = logic.register(*logic.loadSample(), tolerance=1.0)
        >>> logic.result(transform).verdict.reliable
        True
        """
        inputs = scene.Inputs(fixed, moving, fixedMask, movingMask, fixedSegment, movingSegment)
        settings = RegistrationSettings(dof, tolerance, search, seed, metric, ct_window, different_patients)
        checks = _checks(targets, landmarks, structures, structureSegment)
        job = scene.RegistrationJob(
            inputs, settings, checks, output=output, initial=initial, landmarks_set_start=landmarksSetStart
        )
        return self._run(job, progress)

    def assess(
        self,
        fixed: Node,
        moving: Node,
        transform: Node = None,
        *,
        output: Node = None,
        fixedMask: Node = None,
        movingMask: Node = None,
        fixedSegment: str = "",
        movingSegment: str = "",
        targets: Node = None,
        structures: Node = None,
        structureSegment: str = "",
        landmarks: tuple[Node, Node] | None = None,
        dof: int = RegistrationSettings.dof,
        tolerance: float = RegistrationSettings.tolerance,
        search: bool = RegistrationSettings.search,
        seed: int = RegistrationSettings.seed,
        metric: str = RegistrationSettings.metric,
        ct_window: str = RegistrationSettings.ct_window,
        different_patients: bool = RegistrationSettings.different_patients,
        progress: Progress | None = None,
    ) -> Node:
        """Judge the alignment that `transform` gives or, without it, the volumes as they lie.

        The other parameters are those of `register`. Nothing is moved, and `transform` is left as it is.

        Returns
        -------
        transform node
            It keeps the result, and holds what is still to be applied to reach that alignment.

        Examples
        --------
        >>> print(logic.result(logic.assess(fixed, moving)).correction_in_words)
        """
        inputs = scene.Inputs(fixed, moving, fixedMask, movingMask, fixedSegment, movingSegment)
        settings = RegistrationSettings(dof, tolerance, search, seed, metric, ct_window, different_patients)
        checks = _checks(targets, landmarks, structures, structureSegment)
        return self._run(
            scene.AssessmentJob(inputs, settings, checks, output=output, initial=transform), progress
        )

    def result(self, transform: Node) -> Registration:
        """The covariances and the verdict. InputError if an input or the transform has changed since."""
        return scene.current_registration(transform)

    def judge(
        self,
        transform: Node,
        *,
        targets: Node = None,
        structures: Node = None,
        structureSegment: str = "",
        landmarks: tuple[Node, Node] | None = None,
        tolerance: float = RegistrationSettings.tolerance,
    ) -> Registration:
        """Hold the result to these demands in place of its earlier ones, without registering again."""
        self.result(transform)
        result = scene.judge(transform, _checks(targets, landmarks, structures, structureSegment), tolerance)
        scene.mark_resampled(transform, result)
        self._updatePanel(transform)
        return result

    def apply(self, transform: Node) -> None:
        """Move the moving volume into place, with its mask and landmarks."""
        self.result(transform)
        scene.apply_result(transform)

    def takeOff(self, transform: Node) -> None:
        """Undo `apply`."""
        scene.take_off(transform)

    def applyTo(self, transform: Node, node: Node, *, inverse: bool = False) -> None:
        """Put any node of the moving volume's space under the result, or another under its inverse."""
        self.result(transform)
        scene.apply_to(transform, node, inverse=inverse)

    def resample(
        self, transform: Node, output: Node = None, *, volume: Node = None, inverse: bool = False
    ) -> Node:
        """The moving volume, or another `volume` of its space, on the fixed volume's grid.

        A label map takes the nearest voxel, and a dose is 0 outside. `inverse` goes the other way.
        """
        job = scene.ResamplingJob(transform, output, volume=volume, inverse=inverse)
        return job.store(job.compute())

    def export(self, transform: Node, path: str) -> None:
        """Write a DICOM registration (.dcm), or a file for ITK (.tfm), FSL (.mat) or FreeSurfer (.lta)."""
        scene.export_transform(transform, path)

    def writeReport(self, transform: Node, path: str, *, identify: bool = False) -> None:
        """Write the printable report (.html). `identify` adds the DICOM patient's name and ID."""
        job = scene.ReportJob(transform, path, identify=identify)
        job.store(job.compute())

    def validate(
        self,
        transform: Node,
        *,
        levels: int = StudySettings.levels,
        trials: int = StudySettings.trials,
        largest_noise: float = StudySettings.largest_noise,
        method: str = StudySettings.method,
        seed: int = StudySettings.seed,
        progress: Progress | None = None,
    ) -> Study:
        """Run the library's `monte_carlo` from the result, and keep the study with it. The noise is in %."""
        settings = StudySettings(
            levels=levels, trials=trials, largest_noise=largest_noise, method=method, seed=seed
        )
        job = scene.StudyJob(transform, settings)
        return job.store(job.compute(progress))

    def show(self, transform: Node, *, kind: str = "total", magnification: int = 0) -> None:
        """Show the result as the panel does, and apply it if it is reliable. Magnification 0 fits."""
        result = self.result(transform)
        result.deviations(kind)  # refuses an unknown kind
        if result.verdict.reliable:
            self.apply(transform)
        self.select(transform)
        parameters = self.getParameterNode()
        parameters.covarianceKind, parameters.magnification = kind, int(magnification)
        panel = wakePanel(self.moduleName)
        if panel is None:
            scene.draw_errors(transform, result, kind, magnification)
        else:
            panel.fusion.showResult()

    def leastCertainMotion(self, transform: Node) -> Node:
        """A sequence browser whose transform swings around the result; its name gives the magnification."""
        motion = scene.draw_motion(transform, self.result(transform))
        motion.stop()
        return motion.browser

    def showStudy(self, transform: Node) -> None:
        """Show the plots and the table of the study that `validate` kept."""
        study = scene.stored_study(transform)
        if study is None:
            raise InputError("This result has no Monte-Carlo study. Validate it first.")
        self.result(transform)
        self.select(transform)
        panel = wakePanel(self.moduleName)
        for _ in scene.draw_study(transform, study) if panel is None else panel.study.showSteps():
            pass

    def select(self, transform: Node) -> None:
        """Choose this result, with its inputs and demands, in the panel."""
        selectResult(self.getParameterNode(), transform)

    def _run(self, job: Any, progress: Progress | None) -> Node:
        result = job.compute(progress)
        transform = job.store(result)
        scene.mark_resampled(transform, result)
        self._updatePanel(transform)
        return transform

    def _updatePanel(self, transform: Node) -> None:
        """Or the panel would go on holding the result to its own earlier demands."""
        parameterNode = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if parameterNode and parameterNode.GetNodeReference("outputTransform") is transform:
            self.select(transform)


def _checks(targets: Node, landmarks: tuple[Node, Node] | None, structures: Node, segment: str) -> Any:
    return scene.Checks(targets, *(landmarks or (None, None)), structures, segment)
