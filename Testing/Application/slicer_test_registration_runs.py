"""Running, stopping, withdrawing and saving, through the real widgets."""

from unittest import mock

import numpy as np
import qt
import slicer

from ImagePoseLib import InputError, Volume
from ImagePoseLib.gui.layouts import Layout
from Testing.Application.driving import (
    CHECKOUT,
    ApplicationTest,
    click,
    load_sample,
    node_ids,
    open_panel,
    settle,
    wait_for_job,
)
from Testing.Application.registration_case import (
    MODULE,
    RegistrationCase,
    add_points,
    add_volume,
    choose,
    pair,
)


class RegistrationFirstUse(ApplicationTest):
    def test_the_sample_gives_a_verdict_with_one_more_click(self):
        load_sample("Simulated head pair")
        self.assertEqual(slicer.util.selectedModule(), MODULE)
        panel = slicer.util.getModuleWidget(MODULE)
        click(panel.ui.registerButton)
        wait_for_job(panel)
        self.assertRegex(panel.outcome.verdict.text, r"Reliable: expected error (0\.\d+ mm|\d+ µm)")
        self.assertEqual(panel.fusion.caption.text, "")
        panel.ui.gridCheckBox.click()
        settle()
        self.assertRegex(panel.fusion.caption.text, r"magnified \d+ times")

    def test_a_scene_of_the_first_format_version_opens_with_its_verdict_and_study(self):
        slicer.util.loadScene(str(CHECKOUT / "Testing/MIRegistrationCovariance/scene/registration-v1.mrb"))
        panel = open_panel(MODULE)
        self.assertIn("within your tolerance of 5 mm", panel.outcome.verdict.text)
        self.assertEqual((panel.ui.targetTable.rowCount, panel.ui.landmarkTable.rowCount), (1, 1))
        panel.ui.validateSection.collapsed = False
        self.assertTrue(panel.ui.studyShowButton.visible)

    def test_a_start_in_a_layout_of_ours_falls_back_to_the_usual_views(self):
        manager = slicer.app.layoutManager()
        manager.setLayout(7399)  # as Slicer restores it, before any module can describe it
        Layout(7399, []).add()
        settle()
        self.assertTrue(manager.sliceWidget("Red").visible)

    def test_every_control_has_a_tooltip(self):
        ui = slicer.util.getModuleWidget(MODULE).ui
        controls = (
            qt.QPushButton,
            qt.QToolButton,
            qt.QCheckBox,
            qt.QComboBox,
            qt.QAbstractSpinBox,
            qt.QSlider,
        )
        named = {name: one for name, one in vars(ui).items() if name.endswith(("Button", "Box", "Slider"))}
        tips = {name: one.toolTip for name, one in named.items() if isinstance(one, controls)}
        self.assertGreater(len(tips), 20)
        self.assertEqual([name for name, tip in tips.items() if not tip], [])


class RegistrationRuns(RegistrationCase):
    def test_a_run_aligns_the_volume_reversibly_and_running_again_reuses_the_nodes(self):
        transform = self.register()
        self.assert_aligned(self.moving)
        composite = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
        self.assertEqual(composite.GetForegroundVolumeID(), self.moving.GetID())
        click(self.ui.resampleButton)
        wait_for_job(self.panel)
        resampled, nodes = transform.GetNodeReference("resampled"), node_ids()
        first_image = resampled.GetImageData()
        self.ui.dofBox.currentIndex = 3
        self.assert_withdrawn(transform, "Motion was changed")
        self.assertIs(self.register(), transform)
        self.assertEqual(len(node_ids()), len(nodes))
        self.assertIsNot(resampled.GetImageData(), first_image)
        self.assertEqual((self.ui.parameterTable.rowCount, self.ui.correlationTable.columnCount), (9, 9))
        click(self.ui.applyCheckBox)
        self.assertIsNone(self.moving.GetParentTransformNode())
        self.assert_verdict("good", "not applied")

    def test_the_panel_comes_to_rest(self):
        for step in (settle, self.register):
            step()
            settle(0.2)
            with mock.patch.object(self.panel, "readState", wraps=self.panel.readState) as counted:
                settle(0.3)
            self.assertEqual(counted.call_count, 0)

    def test_the_disabled_button_says_why(self):
        for node, words in ((None, "Choose the moving volume"), (self.fixed, "two different")):
            choose(self.ui.movingVolumeSelector, node)
            self.assertFalse(self.ui.registerButton.enabled)
            self.assertIn(words, self.panel.running.bar.reasonLabel.text)

    def test_bad_input_is_named_as_plain_text_and_changes_nothing(self):
        constant = add_volume(Volume(np.ones((20, 20, 20), np.int16), np.eye(4)), "Constant")
        empty = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "<b>Empty</b>")
        for node, words in ((constant, "moving volume"), (empty, '"<b>Empty</b>" holds no image')):
            choose(self.ui.movingVolumeSelector, node)
            before = node_ids()
            click(self.ui.registerButton)
            wait_for_job(self.panel)
            self.assertIn(words, self.panel.running.bar.message.text)
            self.assertEqual(node_ids(), before)

    def test_unrelated_scans_are_called_unreliable_and_get_no_figure(self):
        noise = np.random.default_rng(0).normal(size=pair()[1].array.shape).astype(np.float32)
        choose(self.ui.movingVolumeSelector, add_volume(Volume(noise, pair()[1].ijk_to_ras), "Noise"))
        choose(self.ui.targetsSelector, add_points([[0, 0, 0]]))
        self.register()
        self.assert_verdict("bad", "do not use this alignment")
        self.assertIn("UNRELIABLE", self.panel.fusion.caption.text)
        self.assertEqual(self.ui.targetTable.rowCount, 0)
        self.assertIsNone(self.panel.parameters.outputTransform.GetNodeReference("errorMap"))
        self.assertIsNone(self.panel.parameters.movingVolume.GetParentTransformNode())

    def test_cancel_leaves_the_scene_as_it_was(self):
        before = node_ids()
        click(self.ui.registerButton)
        self.assertFalse(self.ui.registerButton.enabled)
        self.panel.running.bar.cancelButton.click()
        wait_for_job(self.panel)
        self.assertEqual(node_ids(), before)
        self.assertTrue(self.ui.registerButton.enabled)
        self.assertEqual(self.panel.outcome.verdict.text, "")

    def test_deleting_an_input_stops_the_run_and_picks_no_other(self):
        add_volume(pair()[1], "Another")
        click(self.ui.registerButton)
        slicer.mrmlScene.RemoveNode(self.moving)
        before = node_ids()
        wait_for_job(self.panel)
        self.assertEqual(node_ids(), before)
        self.assertIn("input was deleted", self.panel.running.bar.message.text)
        self.assertIsNone(self.ui.movingVolumeSelector.currentNode())

    def test_closing_the_scene_stops_the_run_and_the_motion(self):
        self.register()
        click(self.ui.registerButton)
        click(self.ui.motionButton)
        slicer.mrmlScene.Clear(0)
        wait_for_job(self.panel)
        self.assertIsNone(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLTextNode"))
        self.assertEqual((self.panel.outcome.verdict.text, self.panel.fusion.caption.text), ("", ""))
        self.assertFalse(self.ui.motionButton.checked)

    def test_edits_withdraw_the_verdict_even_from_another_module(self):
        transform = self.register()
        slicer.util.selectModule("Data")
        slicer.util.arrayFromVolume(self.fixed)[5, 5, 5] += 1
        slicer.util.arrayFromVolumeModified(self.fixed)
        self.assert_withdrawn(transform, "fixed volume was edited")
        self.assertRaises(InputError, self.logic.result, transform)

    def test_another_moving_volume_gets_its_own_transform(self):
        choose(self.ui.fixedLandmarksSelector, add_points([pair()[2][:3, 3]]))
        choose(self.ui.movingLandmarksSelector, add_points([[0, 0, 0]]))
        first = self.register()
        other = add_volume(pair()[1], "Other")
        choose(self.ui.movingVolumeSelector, other)
        self.assertEqual(self.panel.outcome.verdict.text, "")
        self.assertIsNone(self.ui.movingLandmarksSelector.currentNode())
        self.assertIsNot(self.register(), first)
        self.assert_aligned(self.moving)
        self.assert_aligned(other)
        choose(self.ui.movingVolumeSelector, self.moving)
        self.assert_verdict("good", "Reliable")
        self.assertEqual(self.ui.landmarkTable.rowCount, 1)
        choose(self.ui.fixedVolumeSelector, other)
        self.assert_withdrawn(first, "other volumes")

    def test_hardening_keeps_the_verdict_and_registering_again_stays_aligned(self):
        first = self.register()
        self.moving.HardenTransform()
        self.assert_verdict("good", "Reliable")
        self.assertTrue(self.ui.applyCheckBox.checked and not self.ui.applyCheckBox.enabled)
        self.assertIsNot(self.register(), first)
        self.assert_aligned(self.moving)

    def test_a_warped_volume_is_refused_with_the_cure(self):
        warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", "Warp")
        self.moving.SetAndObserveTransformNodeID(warp.GetID())
        click(self.ui.registerButton)
        self.assertIn('"Warp" is not linear. Harden it', self.panel.running.bar.message.text)

    def test_deleting_the_transform_takes_its_displays_along(self):
        before = node_ids()
        slicer.mrmlScene.RemoveNode(self.register())
        settle()
        self.assertEqual(node_ids(), before)
        self.assertEqual(self.panel.outcome.verdict.text, "")

    def test_a_saved_scene_reopens_with_its_settings_verdict_and_displays(self):
        choose(self.ui.targetsSelector, add_points([[31, -28, 14]]))
        self.ui.toleranceSpinBox.value, self.ui.kindBox.currentIndex = 1.5, 1
        self.register()
        texts = (self.panel.outcome.verdict.text, self.panel.fusion.caption.text)
        self.save_and_reopen()
        self.assertEqual((self.panel.outcome.verdict.text, self.panel.fusion.caption.text), texts)
        self.assertEqual(self.ui.kindBox.currentText, "Repeatability only (noise)")
        self.assertEqual((self.ui.toleranceSpinBox.value, self.ui.targetTable.rowCount), (1.5, 1))
        self.assert_aligned(self.ui.movingVolumeSelector.currentNode())
        transform = self.panel.parameters.outputTransform
        slicer.mrmlScene.RemoveNode(transform.GetNodeReference("gridEllipsoids"))
        click(self.ui.showButton)
        self.assertGreater(transform.GetNodeReference("gridEllipsoids").GetPolyData().GetNumberOfPoints(), 0)
        self.assertIs(self.register(), transform)
