"""The module's Logic. Calls block until they are done, and take `progress=` as the library's do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.module import wakePanel
from ImagePoseLib.progress import Progress
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.parameters import RegistrationParameters, selectResult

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

    def register(
        self,
        fixed: Node,
        moving: Node,
        *,
        fixedMask: Node = None,
        movingMask: Node = None,
        fixedSegment: str = "",
        movingSegment: str = "",
        progress: Progress | None = None,
        **options: Any,
    ) -> Node:
        """A world-to-world transform node that keeps its result. The inputs are left untouched.

        `options`: `initial` and `output` (transform nodes), `targets` (a point list), `landmarks` (the
        fixed and the moving point list), and the settings `dof`, `tolerance`, `search` and `seed`.
        """
        inputs = scene.Inputs(fixed, moving, fixedMask, movingMask, fixedSegment, movingSegment)
        job = scene.RegistrationJob(inputs, **options)
        transform = job.store(job.compute(progress))
        self._updatePanel(transform)
        return transform

    def result(self, transform: Node) -> Registration:
        """The covariances and the verdict. InputError if an input or the transform has changed since."""
        return scene.current_registration(transform)

    def judge(
        self,
        transform: Node,
        *,
        targets: Node = None,
        landmarks: tuple[Node, Node] | None = None,
        tolerance: float = 0.0,
    ) -> Registration:
        """Hold the result to these demands in place of its earlier ones, without registering again."""
        self.result(transform)
        result = scene.judge(transform, targets, landmarks, tolerance)
        self._updatePanel(transform)
        return result

    def apply(self, transform: Node) -> None:
        """Move the moving volume into place, with its mask and landmarks."""
        self.result(transform)
        scene.apply_result(transform)

    def takeOff(self, transform: Node) -> None:
        """Undo `apply`."""
        scene.take_off(transform)

    def resample(self, transform: Node, output: Node = None) -> Node:
        """The registered moving volume on the fixed volume's grid."""
        job = scene.ResamplingJob(transform, output)
        return job.store(job.compute())

    def validate(self, transform: Node, *, progress: Progress | None = None, **settings: Any) -> Study:
        """Run the Monte-Carlo study (`levels`, `trials`, `largest_noise`) and keep it with the result."""
        job = scene.StudyJob(transform, **settings)
        return job.store(job.compute(progress))

    def show(self, transform: Node, *, kind: str = "total", magnification: int = 0) -> None:
        """Apply the result and show it as the panel does. A magnification of 0 is chosen to fit."""
        result = self.result(transform)
        result.deviations(kind)  # refuses an unknown kind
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
        settings = scene.stored_registration(transform).settings
        selectResult(self.getParameterNode(), transform, scene.inputs_of(transform), settings)

    def _updatePanel(self, transform: Node) -> None:
        """Or the panel would go on holding the result to its own earlier demands."""
        parameterNode = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if parameterNode and parameterNode.GetNodeReference("outputTransform") is transform:
            self.select(transform)
