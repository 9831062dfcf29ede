"""Running, stopping, saving and undoing in the ultrasound panel."""

import numpy as np
import slicer

from FreehandSpeckleTrackingLib import Calibration, scene, track
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.views import volume_rendering
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.scene.transforms import set_matrix_to_parent
from Testing.Application.driving import click, load_sample, node_ids
from Testing.Application.ultrasound_case import (
    UltrasoundCase,
    add_sweep,
    calibration_text,
    pick,
    rest,
    true_sweep,
)
from Testing.FreehandSpeckleTracking.scene.small_scans import KEPT_SCENE


class Runs(UltrasoundCase):
    def test_the_sample_gives_a_result_with_one_more_click(self):
        slicer.mrmlScene.Clear(0)
        load_sample("Simulated sweep")
        volume = self.reconstruct()
        self.assert_shown(volume)
        self.assertTrue(layouts.RESULT_LAYOUT.shown)
        self.assertTrue(volume_rendering.renderingOf(volume).GetVisibility())

    def test_the_panel_gives_the_librarys_result_and_reuses_its_outputs(self):
        volume = self.reconstruct()
        made = node_ids()
        self.head(-1)
        self.assert_withdrawn(volume, "settings were changed")
        self.assertIs(self.reconstruct(), volume)
        self.assertEqual(node_ids(), made)
        expected = track(true_sweep(), Calibration.from_json(calibration_text()), direction=-1)
        np.testing.assert_allclose(self.logic.result(volume).poses, expected.poses, atol=1e-6)
        self.assert_shown(volume)

    def test_cancel_leaves_the_scene_and_the_last_result_as_they_were(self):
        volume = self.reconstruct()
        before, image = node_ids(), volume.GetImageData()
        click(self.ui.reconstructButton)
        self.assertFalse(self.ui.reconstructButton.enabled)
        self.panel.running.bar.cancelButton.click()
        self.assert_shown(volume)
        self.assertEqual(node_ids(), before)
        self.assertIs(volume.GetImageData(), image)

    def test_deleting_an_input_stops_the_run(self):
        for node, words in ((self.calibration, "calibration"), (self.sweep, "choose a sweep")):
            rest(self.panel)
            click(self.ui.reconstructButton)
            slicer.mrmlScene.RemoveNode(node)
            self.assert_blocked(words)
            self.assertIn("an input was deleted", self.panel.running.bar.message.text)
            self.assertIsNone(self.panel.parameters.outputVolume)
            self.panel.parameters.calibration = scene.add_calibration(
                slicer.mrmlScene, calibration_text(), "New"
            )

    def test_closing_the_scene_stops_the_run_and_gives_the_usual_layout_back(self):
        self.reconstruct()
        click(self.ui.reconstructButton)
        slicer.mrmlScene.Clear(0)
        self.assert_blocked("choose a sweep")
        self.assertEqual(slicer.util.getNodesByClass("vtkMRMLVolumeNode"), [])
        self.assertFalse(self.ui.resultSection.visible)
        self.assertLess(slicer.app.layoutManager().layout, layouts.FRAMES_LAYOUT.number)

    def test_refusals_give_advice_and_change_nothing(self):
        frames = true_sweep().frames
        for changes, words in (
            ({"frames": frames[[0] * len(frames)]}, "mov"),
            ({"frames": frames[::13], "times": None}, "slow|frames"),
            ({"spacing": (0.2, 0.2)}, "depth"),
        ):
            self.choose(add_sweep(**changes))
            pick(self.ui.calibrationComboBox, "Probe")
            rest(self.panel)
            before = node_ids()
            self.press(self.ui.reconstructButton)
            self.assertRegex(self.panel.running.bar.message.text, words)
            self.assertEqual(node_ids(), before)

    def test_frames_that_were_left_out_are_named(self):
        frames = true_sweep().frames
        elsewhere = frames[:8, ::-1, ::-1]
        self.choose(add_sweep(frames=np.concatenate([elsewhere, frames]), times=None))
        self.ui.rangeSlider.minimumValue = 2
        volume = self.reconstruct()
        self.assertIn("only frames 8 to 47", self.panel.outcome.verdict.text)
        self.assertEqual(self.logic.poses(volume).GetNthIndexValue(0), "8")

    def test_edits_withdraw_the_verdict_until_they_are_undone(self):
        volume = self.reconstruct()
        slicer.util.selectModule("Transforms")
        move = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        set_matrix_to_parent(move, rigid_matrix([3, 0, 0], [0, 0, 0]))
        for node in (volume, self.state.frames.recording.shown_node):
            node.SetAndObserveTransformNodeID(move.GetID())
            self.assert_withdrawn(volume, "was moved")
            self.assertRaises(InputError, self.logic.result, volume)
            node.SetAndObserveTransformNodeID(None)
            self.assert_shown(volume)
        self.sweep.SetDataNodeAtValue(self.sweep.GetNthDataNode(0), self.sweep.GetNthIndexValue(9))
        self.assert_withdrawn(volume, "frames were edited")

    def test_each_sweep_keeps_its_own_result_and_choices(self):
        self.ui.rangeSlider.maximumValue = 30
        first = self.reconstruct()
        self.choose(add_sweep(), direction=None)
        self.assert_blocked("which way")
        self.assertEqual(self.ui.rangeSlider.maximumValue, 39)
        self.head(-1)
        second = self.reconstruct()
        self.assertIsNot(second, first)
        self.choose(self.sweep, direction=None)
        self.assert_shown(first)
        self.assertEqual(self.ui.rangeSlider.maximumValue, 30)
        self.assertFalse(second.GetNodeReference("outlines").GetDisplayVisibility())

    def test_a_saved_scene_keeps_settings_calibration_and_result(self):
        self.ui.rangeSlider.minimumValue = 3
        self.ui.voxelSizeSpinBox.value = 0.3
        pick(self.ui.probeOnComboBox, "on the left")
        pick(self.ui.imageLeftComboBox, "image's left: anterior")
        self.reconstruct()
        verdict = self.panel.outcome.verdict.text
        self.save_and_reopen()
        rest(self.panel)
        volume = self.panel.parameters.outputVolume
        self.assert_shown(volume)
        self.assertEqual(self.panel.outcome.verdict.text, verdict)
        self.assertEqual(self.ui.calibrationComboBox.currentText, "Probe")
        self.assertEqual((self.ui.rangeSlider.minimumValue, self.ui.voxelSizeSpinBox.value), (3, 0.3))
        for role in ("outlines", "displacementChart"):
            slicer.mrmlScene.RemoveNode(volume.GetNodeReference(role))
        self.press(self.ui.showResultButton)
        self.assert_shown(volume)
        self.assertIs(self.reconstruct(), volume)

    def test_a_scene_of_the_first_format_opens_with_its_verdict_and_measurement(self):
        slicer.mrmlScene.Clear(0)
        slicer.util.loadScene(str(KEPT_SCENE))
        rest(self.panel)
        self.assert_shown(self.panel.parameters.outputVolume)
        self.assertEqual(self.ui.calibrationComboBox.currentText, "Probe")
        self.assertEqual(self.ui.outOfButton.text, "✔ Towards inferior")
        self.assertRegex(self.rows()["Length 1"], r"^3\.0+ mm \(2\.\d+-3\.\d+\)$")

    def test_the_result_outlives_its_sweep_and_takes_its_displays_with_it(self):
        volume = self.reconstruct()
        slicer.mrmlScene.RemoveNode(self.sweep)
        self.assert_shown(volume)
        slicer.mrmlScene.RemoveNode(volume)
        rest(self.panel)
        self.assertFalse(self.ui.resultSection.visible)
        for kind in ("vtkMRMLSequenceNode", "vtkMRMLPlotChartNode", "vtkMRMLColorLegendDisplayNode"):
            self.assertEqual(slicer.util.getNodesByClass(kind), [])

    def test_any_output_may_be_deleted_and_running_again_brings_it_back(self):
        self.press(self.ui.reconstructButton)
        self.press(self.ui.patchesCheckBox)
        roles = (
            "poses playback movingPose movingFrame outlines patchMap displacementChart origin sweepBrowser"
        )
        for role in roles.split():
            with self.subTest(role):
                slicer.mrmlScene.RemoveNode(self.panel.parameters.outputVolume.GetNodeReference(role))
                rest(self.panel)
                volume = self.reconstruct()
                self.assert_shown(volume)
                self.assertTrue(self.panel.displays.playback.layers.GetBackgroundVolumeID())
        self.press(self.ui.rulerButton)
        self.assertTrue(self.panel.frames.view.layers.GetBackgroundVolumeID())

    def test_a_result_made_in_the_console_is_shown_with_its_settings(self):
        volume = self.logic.reconstruct(add_sweep(), self.calibration, direction=-1, start=2, spacing=0.125)
        self.logic.show(volume)
        self.assert_shown(volume)
        self.assertLess(abs(self.panel.displays.slices[0].node.GetSliceOffset() - 3.6), 1)  # half way along
        self.assertTrue(self.ui.outOfButton.checked)
        self.assertEqual(self.ui.rangeSlider.minimumValue, 2)
