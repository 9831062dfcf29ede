"""The Slicer module for rigid registration with error bars. The numerics load on first use."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from ImagePoseLib.gui.module import Module
from MIRegistrationCovarianceLib.gui import layouts
from MIRegistrationCovarianceLib.gui.logic import RegistrationLogic
from MIRegistrationCovarianceLib.gui.widget import RegistrationPanel


class MIRegistrationCovariance(Module):
    def __init__(self, parent: Any) -> None:
        Module.__init__(self, parent)
        parent.title = _("MI Registration with Covariance")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Registration")]
        parent.dependencies = ["Markups", "SampleData", "Segmentations", "Sequences"]
        parent.helpText = _(
            "Aligns two scans of one patient, of any contrasts and from any starting position, and says how "
            "far the result can be trusted. Choose the two volumes and press Register. To try it, load "
            "Simulated head pair in Sample Data. For research use; this is not a medical device."
        )
        parent.acknowledgementText = _(
            "The minimum variance bound and the Monte-Carlo study follow P. A. Bromiley and N. A. Thacker."
        )

    def registerSamples(self) -> None:
        self.registerSample("Simulated head pair", "SimulatedHeadPair.png", self._openSample)
        if slicer.app.layoutManager():
            layouts.STUDY_LAYOUT.add()

    def _openSample(self) -> None:
        MIRegistrationCovarianceLogic().loadSample()
        slicer.util.selectModule(self.moduleName)


class MIRegistrationCovarianceLogic(RegistrationLogic):
    """Everything that the panel does, for the Python console."""


class MIRegistrationCovarianceWidget(RegistrationPanel):
    logicClass = MIRegistrationCovarianceLogic


class MIRegistrationCovarianceTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        slicer.mrmlScene.Clear()
        self.test_the_sample_is_registered_to_its_true_pose()

    def test_the_sample_is_registered_to_its_true_pose(self) -> None:
        from MIRegistrationCovarianceLib.samples import sample_pair
        from MIRegistrationCovarianceLib.transform.parameters import rms_distance

        logic = MIRegistrationCovarianceLogic()
        transform = logic.register(*logic.loadSample())
        logic.show(transform)
        result = logic.result(transform)
        self.assertTrue(result.verdict.reliable, result.verdict.reasons)
        matrix = slicer.util.arrayFromTransformMatrix(transform)
        self.assertLess(rms_distance(matrix, sample_pair()[2], result.overlap_points), 0.2)
        self.delayDisplay("Test passed")
