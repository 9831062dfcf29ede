"""The Slicer module that turns an ultrasound sweep into a volume. The numerics load on first use."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from FreehandSpeckleTrackingLib.gui.widget import SweepPanel
from ImagePoseLib.gui.module import Module


class FreehandSpeckleTracking(Module):
    def __init__(self, parent: Any) -> None:
        Module.__init__(self, parent)
        parent.title = _("Freehand Speckle Tracking")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Ultrasound")]
        parent.dependencies = ["Markups", "SampleData", "Segmentations", "Sequences", "VolumeRendering"]
        parent.helpText = _(
            "Builds a 3D volume from a freehand 2D ultrasound sweep, with no position tracker, and says how "
            "far measurements on it can be trusted. Open a sweep, choose a calibration of the probe and the "
            "direction, and press Reconstruct. For research use; this is not a medical device."
        )
        parent.acknowledgementText = _("The method builds on that of Catherine Laporte and Tal Arbel.")

    def registerSamples(self) -> None:
        self.registerSample("Simulated sweep", "SimulatedSweep.png", lambda: self._opening().openSample())
        self.registerSample(
            "Simulated phantom", "SimulatedPhantom.png", lambda: self._opening().openPhantom()
        )
        if slicer.app.layoutManager():
            layouts.addLayouts()

    def _opening(self) -> Any:
        slicer.util.selectModule(self.moduleName)
        return slicer.util.getModuleWidget(self.moduleName).ready().opening


class FreehandSpeckleTrackingLogic(SweepLogic):
    """Everything that the panel does, for the Python console."""


class FreehandSpeckleTrackingWidget(SweepPanel):
    logicClass = FreehandSpeckleTrackingLogic


class FreehandSpeckleTrackingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        slicer.mrmlScene.Clear()
        self.test_the_sample_is_reconstructed_to_its_true_length()

    def test_the_sample_is_reconstructed_to_its_true_length(self) -> None:
        import numpy as np

        from FreehandSpeckleTrackingLib.samples import sample_sweep

        logic = FreehandSpeckleTrackingLogic()
        volume = logic.reconstruct(*logic.loadSample(), direction=1)
        logic.show(volume)
        path, poses = logic.result(volume), sample_sweep().poses
        self.assertTrue(path.verdict.reliable, path.verdict.reasons)
        assert poses is not None
        trueLength = np.linalg.norm((poses[-1] - poses[0]) @ [*path.outline.mean(axis=0), 0, 1])
        self.assertAlmostEqual(path.length.value / trueLength, 1, delta=0.1)
        self.delayDisplay("Test passed")
