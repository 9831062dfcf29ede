"""Targets, landmarks, masks, the error display and the study, through the real widgets."""

import unittest

import numpy as np
import slicer

from ImagePoseLib.rigid import transform_points
from Testing.Application.driving import REAL_DATA, click, settle, wait_for_job, wait_until
from Testing.Application.registration_case import RegistrationCase, add_points, choose, pair


def place(button, selector, position):
    """Press Add, then do what a click in a view does."""
    click(button)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    selector.currentNode().AddControlPointWorld(list(position))
    interaction.SwitchToViewTransformMode()
    settle()


def foreground():
    return slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetForegroundLayer().GetVolumeNode()


class RegistrationChecks(RegistrationCase):
    def test_dragging_a_target_moves_its_ellipsoid_figure_and_verdict(self):
        transform = self.register()
        place(self.ui.targetsAddButton, self.ui.targetsSelector, (0, 0, 0))
        self.assertFalse(self.ui.targetsAddButton.checked)
        near = self.ui.targetTable.item(0, 2).text()
        self.ui.toleranceSpinBox.value = 0.5
        self.assert_verdict("good", "within your tolerance of 0.5 mm")
        self.ui.targetsSelector.currentNode().SetNthControlPointPosition(0, 400, 0, 0)
        self.assert_verdict("bad", 'at "Target 1" may reach')
        self.assertNotIn(near, self.ui.targetTable.item(0, 2).text())
        centre = transform.GetNodeReference("targetEllipsoids").GetPolyData().GetCenter()
        np.testing.assert_allclose(centre, (400, 0, 0), atol=1)
        self.assertFalse(self.logic.result(transform).verdict.reliable)

    def test_landmarks_placed_on_the_fusion_measure_its_error(self):
        self.register()
        place(self.ui.fixedLandmarksAddButton, self.ui.fixedLandmarksSelector, (31, -28, 14))
        self.assertIn("1 fixed and 0 moving", self.ui.unpairedLabel.text)
        place(self.ui.movingLandmarksAddButton, self.ui.movingLandmarksSelector, (31, -28, 23))
        self.assertEqual(self.ui.landmarkTable.item(0, 1).text(), "9.0 mm")
        self.assert_verdict("bad", "Landmark pair 1")
        click(self.ui.applyCheckBox)
        settle()
        self.assertEqual(self.ui.landmarkTable.item(0, 1).text(), "9.0 mm")

    def test_landmarks_from_a_spreadsheet_are_in_each_volume_s_own_space(self):
        self.register()
        row = [*transform_points(pair()[2], [10, 20, 30]), 10, 20, 30]
        lines = ["fixed_r;fixed_a;fixed_s;moving_r;moving_a;moving_s", ";".join(f"{x:.2f}" for x in row)]
        (self.folder / "pairs.csv").write_text("\r\n".join(lines).replace(".", ","), encoding="utf-8-sig")
        fixed, moving = self.logic.loadLandmarks(str(self.folder / "pairs.csv"))
        choose(self.ui.fixedLandmarksSelector, fixed)
        choose(self.ui.movingLandmarksSelector, moving)
        self.assertRegex(self.ui.landmarkTable.item(0, 1).text(), r"^(0\.[12]\d mm|[\d.]+ µm)")

    def test_a_chosen_segment_limits_the_registration_and_editing_it_withdraws_the_result(self):
        mask = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        mask.CreateDefaultDisplayNodes()
        mask.SetReferenceImageGeometryParameterFromVolumeNode(self.fixed)
        upper = np.zeros(pair()[0].array.shape, np.uint8)
        upper[len(upper) // 2 :] = 1
        for name, voxels in (("Lower", 1 - upper), ("Upper", upper)):
            mask.GetSegmentation().AddEmptySegment(name, name)
            slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, mask, name, self.fixed)
        choose(self.ui.fixedMaskSelector, mask)
        self.ui.fixedSegmentBox.currentIndex = 2
        self.ui.fixedSegmentBox.activated(2)
        transform = self.register()
        self.assertEqual(self.ui.advancedSection.text, "Advanced (mask)")
        self.assertGreater(self.logic.result(transform).overlap_bounds[0, 2], -2)
        self.save_and_reopen()
        self.assert_verdict("good", "Reliable")
        self.assertEqual(self.ui.fixedSegmentBox.currentText, "Upper")
        mask, fixed = self.ui.fixedMaskSelector.currentNode(), self.ui.fixedVolumeSelector.currentNode()
        upper[-1] = 0
        slicer.util.updateSegmentBinaryLabelmapFromArray(upper, mask, "Upper", fixed)
        self.assert_withdrawn(self.panel.parameters.outputTransform, "fixed mask was edited")

    def test_the_display_follows_its_controls_while_the_verdict_keeps_to_the_total(self):
        transform = self.register()
        verdict, deviation = self.panel.outcome.verdict.text, self.ui.parameterTable.item(0, 1).text()
        self.assertFalse(transform.GetNodeReference("gridEllipsoids").GetDisplayNode().GetVisibility())
        click(self.ui.gridCheckBox)
        self.ui.kindBox.currentIndex, self.ui.magnificationSpinBox.value = 2, 7
        click(self.ui.errorMapCheckBox)
        settle()
        self.assertIs(foreground(), transform.GetNodeReference("errorMap"))
        self.assertRegex(self.panel.fusion.caption.text, "magnified 7 times\n.*not accuracy")
        self.assertNotEqual(self.ui.parameterTable.item(0, 1).text(), deviation)
        self.assertEqual(self.panel.outcome.verdict.text, verdict)
        self.assertTrue(transform.GetNodeReference("gridEllipsoids").GetDisplayNode().GetVisibility())
        transform.Inverse()
        settle()
        self.assertIs(foreground(), self.moving)

    def test_the_least_certain_motion_plays_without_moving_the_volume(self):
        transform = self.register()
        click(self.ui.motionButton)
        wait_until(lambda: transform.GetNodeReference("motionBrowser").GetSelectedItemNumber() > 0, 20)
        self.assertIn("Least certain motion", self.panel.fusion.caption.text)
        self.assertIsNot(foreground(), self.moving)
        self.assert_aligned(self.moving)
        click(self.ui.motionButton)
        self.assertIs(foreground(), self.moving)
        self.assertFalse(transform.GetNodeReference("motionBrowser").GetPlaybackActive())

    def test_validate_can_be_cancelled_and_its_plots_come_back_from_a_saved_scene(self):
        self.assertIn("Register the volumes first", self.ui.validateButton.toolTip)
        transform = self.register()
        click(self.ui.validateButton)
        self.panel.study.bar.cancelButton.click()
        wait_for_job(self.panel)
        self.assertIsNone(transform.GetNodeReference("registrationStudy"))
        self.ui.levelsSpinBox.value, self.ui.trialsSpinBox.value = 2, 3
        click(self.ui.validateButton)
        wait_for_job(self.panel)
        self.assertEqual(self.panel.study.bar.message.text, "")
        self.save_and_reopen()
        self.ui.studyGroupBox.currentIndex = 1
        click(self.ui.studyShowButton)
        wait_for_job(self.panel)
        view = slicer.mrmlScene.GetSingletonNode("RegistrationStudy1", "vtkMRMLPlotViewNode")
        self.assertEqual(view.GetPlotChartNode().GetTitle(), "rx against noise")
        click(self.ui.showButton)

    def test_the_panel_keeps_the_demands_that_the_console_made(self):
        transform = self.logic.register(
            self.fixed, self.moving, targets=add_points([[0, 0, 0]]), tolerance=0.001
        )
        self.assertIsNone(self.moving.GetParentTransformNode())
        self.logic.show(transform)
        self.assert_verdict("bad", "tolerance of 0.001 mm")
        self.logic.judge(transform, tolerance=3)
        self.assert_verdict("good", "tolerance of 3 mm")

    @unittest.skipUnless(REAL_DATA.is_dir(), "no real scans beside the checkout")
    def test_a_real_pair_registers_and_reopens(self):
        folder = REAL_DATA / "registration" / "heads"
        fixed, moving = (
            slicer.util.loadVolume(str(folder / name)) for name in ("b_echo1.nii.gz", "b_echo2.nii.gz")
        )
        choose(self.ui.fixedVolumeSelector, fixed)
        choose(self.ui.movingVolumeSelector, moving)
        self.register()
        self.save_and_reopen()
        self.assert_verdict("good", "Reliable")
