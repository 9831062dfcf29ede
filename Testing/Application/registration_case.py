"""What the registration panel's tests start from."""

import functools
from unittest import mock

import numpy as np
import slicer

from ImagePoseLib.gui import file_dialogs
from ImagePoseLib.scene.volumes import update_volume_node, volume_from_node
from MIRegistrationCovarianceLib.samples import sample_pair
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing.Application.driving import ApplicationTest, click, open_panel, settle, wait_for_job, wait_until

MODULE = "MIRegistrationCovariance"
pair = functools.cache(sample_pair)


def add_volume(volume, name):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    update_volume_node(node, volume)
    return node


def add_points(points, name="Points"):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    slicer.util.updateMarkupsControlPointsFromArray(node, np.array(points, dtype=float))
    return node


def choose(selector, node):
    selector.setCurrentNode(node)
    settle()


def pick(button, path):
    """Press a button, and answer its file dialog."""
    dialogs = dict.fromkeys(("chooseFile", "chooseFolder", "chooseFileToSave"), lambda *_question: str(path))
    with mock.patch.multiple(file_dialogs, **dialogs):
        click(button)
    settle()


class RegistrationCase(ApplicationTest):
    """The panel is open, with the sample pair chosen."""

    def setUp(self):
        super().setUp()
        self.enterContext(slicer.util.RenderBlocker())  # which takes most of the time without a graphics card
        self.panel = open_panel(MODULE)
        self.ui, self.logic = self.panel.ui, self.panel.logic
        self.fixed, self.moving = add_volume(pair()[0], "Fixed"), add_volume(pair()[1], "Moving")
        choose(self.ui.fixedVolumeSelector, self.fixed)
        choose(self.ui.movingVolumeSelector, self.moving)

    def register(self):
        click(self.ui.registerButton)
        wait_for_job(self.panel)
        self.assertEqual(self.panel.running.bar.message.text, "")
        return self.panel.parameters.outputTransform

    def wait_for_verdict(self):
        settle()
        wait_until(lambda: self.panel.idle)

    def assert_verdict(self, kind, words):
        self.wait_for_verdict()
        self.assertIn(words, self.panel.outcome.verdict.text)
        self.assertEqual(self.panel.outcome.verdict.kind, kind)

    def assert_aligned(self, moving):
        moved_by = volume_from_node(moving).ijk_to_ras @ np.linalg.inv(pair()[1].ijk_to_ras)
        self.assertLess(rms_distance(moved_by, pair()[2], pair()[1].corners / 2), 0.3)

    def assert_withdrawn(self, transform, words):
        self.assert_verdict("warning", words)
        self.assertIsNone(transform.GetNodeReference("gridEllipsoids"))
        self.assertIsNone(transform.GetNodeReference("errorMap"))
        self.assertEqual(self.panel.fusion.caption.text, "")
        self.assertFalse(self.ui.displaySection.visible)
