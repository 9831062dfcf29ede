"""Opening sweeps, describing them, and calibrating."""

import importlib.util
import unittest

import numpy as np
import qt
import slicer
from PIL import Image

from FreehandSpeckleTrackingLib import Calibration, scene
from FreehandSpeckleTrackingLib.files.poses import write_poses
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from ImagePoseLib.rigid import transform_points
from Testing.Application.driving import REAL_DATA, load_sample, node_ids
from Testing.Application.ultrasound_case import (
    UltrasoundCase,
    add_sweep,
    answering,
    calibration_text,
    pick,
    rest,
    true_sweep,
)


class Inputs(UltrasoundCase):
    def open(self, path):
        self.panel.opening.open(str(path))
        rest(self.panel)

    def test_a_folder_of_pictures_needs_its_pixel_size_which_a_ruler_gives(self):
        for number, frame in enumerate(true_sweep().frames):
            Image.fromarray(frame).save(self.folder / f"frame {number}.png")
        self.open(self.folder)
        self.head(1)
        self.assert_blocked("pixel size")
        self.press(self.ui.rulerButton)
        line, to_world = self.panel.ruler.markup, self.state.frames.pixelToNode
        for ends, usable in (([[9, 5, 0], [9, 25, 0]], False), ([[9, 5, 0], [9, 85, 0]], True)):
            slicer.util.updateMarkupsControlPointsFromArray(line, transform_points(to_world, ends))
            self.ui.rulerLengthSpinBox.value = 10
            rest(self.panel)
            self.assertEqual(self.ui.rulerUseButton.enabled, usable)
        self.press(self.ui.rulerUseButton)
        self.assertIsNone(line.GetScene())
        self.assertEqual(self.ui.pixelHeightSpinBox.value, 0.125)
        self.assert_shown(self.reconstruct())

    def test_a_typed_pixel_size_is_not_carried_over_to_the_next_sweep(self):
        self.choose(add_sweep(spacing=None))
        self.ui.pixelWidthSpinBox.value = 0.125
        self.reconstruct()
        self.choose(add_sweep(spacing=None))
        self.assert_blocked("pixel size")

    def test_what_slicer_loads_is_reconstructed_as_a_browser_and_as_a_stack(self):
        write_sweep(true_sweep(), self.folder / "sweep.seq.nrrd")
        slicer.util.loadSequence(str(self.folder / "sweep.seq.nrrd"))
        browser = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")[-1]
        stack = slicer.util.addVolumeFromArray(true_sweep().frames, np.diag([-0.125, -0.125, 1, 1]))
        lengths = []
        for node in (self.sweep, browser, stack):
            self.choose(node)
            lengths.append(self.logic.result(self.reconstruct()).length.value)
        np.testing.assert_allclose(lengths, lengths[0], rtol=0.01)
        self.assertEqual(self.ui.sweepSelector.nodeCount(), 4)  # these and the browser's sequence; no outputs

    def test_a_damaged_file_is_refused_and_adds_nothing(self):
        (self.folder / "sweep.mha").write_text("ObjectType = Image\nNDims = 3\n")
        before = node_ids()
        self.open(self.folder / "sweep.mha")
        self.assertIn("sweep.mha", self.panel.opening.bar.message.text)
        self.assertEqual(node_ids(), before)

    @unittest.skipIf(importlib.util.find_spec("av"), "the video reader is installed")
    def test_video_asks_before_it_installs_the_reader(self):
        (self.folder / "sweep.mp4").touch()
        with answering("No") as asked:
            self.open(self.folder / "sweep.mp4")
        self.assertIn("PyAV", asked[0])
        self.assertIn("was not installed", self.panel.opening.bar.message.text)

    def test_the_region_is_shown_and_can_be_narrowed(self):
        self.assertEqual(self.state.preview.region.box, (0, 0, 128, 112))
        self.assertTrue(self.panel.parameters.parameterNode.GetNodeReference("regionOutline"))
        self.press(self.ui.regionAdjustButton)
        self.assertEqual(list(self.panel.parameters.box), [])
        self.panel.regionBox.markup.SetSize(12, 14, 1)
        rest(self.panel)
        self.assertEqual(self.state.preview.region.box, (16, 0, 112, 112))
        self.assertEqual(slicer.util.arrayFromVolume(self.reconstruct()).ndim, 3)
        self.assertEqual(self.state.outcome.current.options["box"], [16, 0, 112, 112])
        self.press(self.ui.regionResetButton)
        self.assertEqual(self.state.preview.region.box, (0, 0, 128, 112))

    def test_the_placement_names_the_directions_and_must_make_sense(self):
        pick(self.ui.probeOnComboBox, "on the anterior")
        self.assert_blocked("both sides")
        pick(self.ui.imageLeftComboBox, "image's left: posterior")
        self.assert_blocked("along the skin")
        pick(self.ui.imageLeftComboBox, "image's left: right")
        rest(self.panel)
        self.assertEqual(self.ui.outOfButton.text, "Towards inferior")
        self.head(-1)
        poses = self.logic.poses(self.reconstruct())
        self.assertLess(slicer.util.arrayFromTransformMatrix(poses.GetNthDataNode(39))[2, 3], -5)
        self.assertEqual(self.panel.displays.slices[0].node.GetAxisLabel(5), "S")

    def test_a_tracker_is_fused_only_when_it_is_chosen(self):
        self.choose(add_sweep(poses=true_sweep().poses))
        alone = self.logic.result(self.reconstruct()).frame_error[-1]
        self.ui.trackerSelector.setCurrentNode(self.panel.parameters.calibrationPoses)
        self.ui.trackerPositionSpinBox.value = 0.05
        self.assertLess(self.logic.result(self.reconstruct()).frame_error[-1], alone)
        self.assertEqual(self.ui.trackerSelector.nodeCount(), 1)

    def test_a_table_of_poses_needs_no_calibration_or_direction_and_joins_another_sweep(self):
        whole = true_sweep()
        second = scene.completed(scene.adding_sweep(slicer.mrmlScene, whole.part(18), "Second"))
        self.choose(add_sweep(frames=whole.frames[:22], times=None), direction=None)
        pick(self.ui.calibrationComboBox, "None")
        write_poses(self.folder / "poses.csv", whole.part(0, 22), whole.poses[:22], np.zeros(22))
        self.panel.trackers.load(str(self.folder / "poses.csv"))
        self.ui.trackerPositionSpinBox.value = 0.1
        rest(self.panel)
        self.ui.joinList.item(0).setCheckState(qt.Qt.Checked)
        self.reconstruct()
        self.assert_verdict("good", "2 sweeps in one volume")
        joined = self.state.outcome.current.reconstruction.joined[0]
        np.testing.assert_allclose(joined.poses[-1], whole.poses[-1], atol=1e-4)
        self.save_and_reopen()
        self.assert_verdict("good", "2 sweeps in one volume")
        slicer.mrmlScene.RemoveNode(slicer.mrmlScene.GetNodeByID(second.GetID()))
        self.assert_verdict("good", "2 sweeps in one volume")


class Calibrations(UltrasoundCase):
    def calibrate(self, name):
        self.ui.calibrationNameEdit.text = name
        self.press(self.ui.calibrateButton)
        self.assertEqual(self.panel.calibrating.bar.message.text, "")
        self.assertEqual(self.ui.calibrationComboBox.currentText, name)
        self.assertEqual(self.chart().GetTitle(), "Decorrelation")
        return self.shelf.load(name)

    def test_the_sample_phantom_calibrates_by_its_step(self):
        load_sample("Simulated phantom")
        rest(self.panel)
        self.assertEqual(self.calibrate("Stage").route, "step")

    def test_a_tracked_sweep_calibrates_by_its_own_poses(self):
        self.choose(add_sweep(poses=true_sweep().poses))
        self.assertEqual(self.calibrate("<b>Tracked</b>").route, "poses")

    def test_a_measured_sweep_calibrates_its_own_reconstruction(self):
        pick(self.ui.routeComboBox, "The sweep's length")
        self.assert_blocked("length", self.panel.calibrating.bar)
        self.ui.lengthSpinBox.value = 8
        self.assertEqual(self.calibrate("Ruler").route, "length")
        self.assertAlmostEqual(self.logic.result(self.reconstruct()).length.value, 8, delta=0.2)
        self.assertTrue(self.chart().GetTitle().startswith("Displacement"))

    def test_with_no_calibration_that_fits_a_length_a_direction_and_one_click_give_a_result(self):
        self.choose(add_sweep(spacing=(0.15, 0.15)), direction=None)
        self.assertIn("No calibration fits", self.panel.calibrations.advice.text)
        self.assertFalse(self.ui.newCalibrationSection.collapsed)
        self.assert_blocked("length")
        self.ui.lengthSpinBox.value = 8
        self.head(1)
        self.assertEqual(self.ui.reconstructButton.text, "Calibrate and reconstruct")
        self.assertAlmostEqual(self.logic.result(self.reconstruct()).length.value, 8, delta=0.2)
        for spacing, name in ((0.125, "Probe"), (0.15, "Linear, 17 mm deep")):
            self.choose(add_sweep(spacing=(spacing, spacing)), direction=None)
            self.assertEqual(self.ui.calibrationComboBox.currentText, name)

    def test_a_sweep_checks_the_chosen_calibration_and_then_extends_it(self):
        for length, kind in ((16, "bad"), (7.8, "good")):
            self.ui.lengthSpinBox.value = length
            self.press(self.ui.checkButton)
            self.assertEqual(self.panel.calibrating.bar.message.kind, kind)
        self.press(self.ui.extendButton)
        self.assertEqual(self.ui.calibrationComboBox.currentText, "Probe (2)")
        self.assertIn("From 2 sweeps", self.ui.calibrationLabel.text)
        self.assertEqual(self.calibration.GetText(), calibration_text())

    def test_a_kept_calibration_is_there_next_time_and_is_not_replaced_unasked(self):
        pick(self.ui.routeComboBox, "The sweep's length")
        self.ui.lengthSpinBox.value = 8
        kept = self.calibrate("Thyroid 4 cm").to_json()
        self.ui.lengthSpinBox.value, self.ui.calibrationNameEdit.text = 9, "Thyroid 4 cm"
        with answering("No"):
            self.press(self.ui.calibrateButton)
        slicer.util.selectModule("Data")
        slicer.mrmlScene.Clear(0)
        slicer.util.selectModule(self.panel.moduleName)
        self.assertEqual(self.panel.parameters.calibration.GetText(), kept)
        self.assertEqual(self.ui.calibrationComboBox.count, 2)
        with answering("Yes"):
            self.ui.calibrationMenuButton.menu().actions()[-1].trigger()
        self.assertEqual((self.shelf.names(), scene.calibration_nodes(slicer.mrmlScene)), ([], []))

    def test_calibrations_are_exported_and_imported_and_a_damaged_one_is_refused(self):
        path = self.folder / "sonde é.json"
        self.logic.exportCalibration(self.calibration, path)
        self.assertEqual(Calibration.load(path).to_json(), calibration_text())
        self.panel.calibrations.importFile(str(path))
        rest(self.panel)
        self.assertEqual(self.ui.calibrationComboBox.currentText, "sonde é")
        self.panel.parameters.calibration.SetText(calibration_text()[:-50])
        self.assert_blocked("calibration")
        self.assertIn("truncated", self.panel.calibrations.advice.text)

    @unittest.skipUnless(REAL_DATA.is_dir(), "no real scans beside the checkout")
    def test_a_real_leg_is_reconstructed_with_the_calibration_of_another_sweep(self):
        self.panel.opening.open(str(REAL_DATA / "ultrasound" / "leg-long.igs.mha"))
        rest(self.panel)
        self.calibrate("Leg")
        self.panel.opening.open(str(REAL_DATA / "ultrasound" / "leg-short.igs.mha"))
        rest(self.panel)
        self.head(1)
        low, high = self.logic.result(self.reconstruct()).length.interval
        self.assertTrue(low < 37 < high, (low, high))
        rough = (high - low) / (high + low) > 0.2
        self.assert_verdict(*(("warning", "Rough") if rough else ("good", "Reliable")))
