"""The base of both module classes, and their entries in Sample Data."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

SAMPLE_CATEGORY = "ImagePose"


class Module(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.contributors = ["ImagePose contributors"]
        slicer.app.connect("startupCompleted()", self.registerSamples)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, self._onSceneLoaded)

    def registerSamples(self) -> None:
        """Hook: call `registerSample` for each."""

    def registerSample(self, name: str, thumbnail: str, load: Callable[[], object]) -> None:
        """A button in Sample Data that calls `load`. `thumbnail` is a file in Resources/Icons."""
        import SampleData

        def clicked(_source: Any) -> None:
            with slicer.util.WaitCursor():
                load()

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category=SAMPLE_CATEGORY,
            sampleName=name,
            uris=[],
            fileNames=[],
            customDownloader=clicked,
            thumbnailFileName=self.resourcePath(f"Icons/{thumbnail}"),
        )

    def _onSceneLoaded(self, scene: Any, _event: str) -> None:
        # The panel is what withdraws stale results, so it must be there even if nobody opens it.
        if scene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode"):
            wakePanel(self.moduleName)


def wakePanel(moduleName: str) -> Any:
    """The module's widget, made if need be, or None if Slicer runs without a window."""
    return slicer.util.getModuleWidget(moduleName) if slicer.util.mainWindow() else None
