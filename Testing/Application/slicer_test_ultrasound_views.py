"""What the ultrasound panel shows of a result, and measuring on it."""

import numpy as np
import slicer

from FreehandSpeckleTrackingLib.tracking.reconstruction import describe
from ImagePoseLib.rigid import transform_points
from Testing.Application.driving import open_panel
from Testing.Application.ultrasound_case import MODULE, UltrasoundCase, pick, rest


class Views(UltrasoundCase):
    def setUp(self):
        super().setUp()
        self.volume = self.reconstruct()
        self.path = self.logic.result(self.volume)
        self.to_world = self.panel.outcome.current.first_frame_to_world

    def test_an_unoriented_volume_is_marked_and_the_usual_views_keep_their_labels(self):
        self.assertIn("Not patient-oriented", self.panel.outcome.verdict.text)
        self.assertEqual(self.panel.displays.slices[0].node.GetAxisLabel(5), "Z")
        self.assertEqual(slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed").GetAxisLabel(5), "S")

    def test_the_frame_view_follows_the_playing_frame(self):
        self.volume.GetNodeReference("playback").SetSelectedItemNumber(33)
        self.assert_shown(self.volume)
        shown = slicer.util.arrayFromVTKMatrix(self.panel.displays.playback.node.GetSliceToRAS())
        in_frame = np.linalg.inv(self.to_world @ self.path.poses[33]) @ shown
        np.testing.assert_allclose(in_frame[:3, :3], np.diag([1, -1, -1]), atol=1e-6)
        self.assertAlmostEqual(in_frame[2, 3], 0, 5)

    def test_the_plot_and_the_patch_map_follow_their_controls(self):
        pick(self.ui.plotComboBox, "Yaw")
        self.assert_shown(self.volume)
        layers = self.panel.displays.slices[1].layers
        self.press(self.ui.patchesCheckBox)
        self.assertEqual(layers.GetLabelVolumeID(), self.volume.GetNodeReference("patchMap").GetID())
        self.reconstruct()
        self.assertEqual(layers.GetLabelVolumeID(), self.volume.GetNodeReference("patchMap").GetID())
        self.press(self.ui.patchesCheckBox)
        self.assertIsNone(layers.GetLabelVolumeID())

    def test_a_line_reads_with_its_interval_as_it_is_dragged(self):
        self.press(self.ui.drawLineButton)
        self.assertIn("both ends", self.ui.lineReading.text)
        line, ends = self.panel.parameters.line, np.array([[6, 6, 1.0], [7, 8, 6.0]])
        slicer.util.updateMarkupsControlPointsFromArray(line, transform_points(self.to_world, ends))
        rest(self.panel)
        self.assertEqual(self.ui.lineReading.text, describe(self.path.distance(*ends), "mm"))
        line.SetNthControlPointPosition(1, transform_points(self.to_world, [7, 8, 30]))
        rest(self.panel)
        self.assertIn("outside what was scanned", self.ui.lineReading.text)
        self.ui.rangeSlider.minimumValue = 5
        self.assert_withdrawn(self.volume, "settings")
        self.assertEqual(self.ui.lineReading.text, "")

    def test_a_segment_reads_in_millilitres_and_is_flagged_at_the_edge(self):
        self.press(self.ui.segmentButton)
        self.assertEqual(slicer.util.selectedModule(), "SegmentEditor")
        segments = self.panel.parameters.segmentation
        segment = segments.GetSegmentation().GetNthSegmentID(0)
        segments.GetSegmentation().GetSegment(segment).SetName("<i>Cyst")
        mask = np.zeros_like(slicer.util.arrayFromVolume(self.volume))
        middle = tuple(slice(length // 3, 2 * length // 3) for length in mask.shape)
        for part, at_edge in ((middle, False), (middle[:1], True)):
            mask[part] = 1
            slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segments, segment, self.volume)
            rest(open_panel(MODULE))
            measured = self.logic.measureSegment(self.volume, segments, "<i>Cyst")
            self.assertAlmostEqual(measured.value, mask.sum() * np.prod(self.volume.GetSpacing()) / 1000)
            self.assertIn(f"<i>Cyst: {describe(measured, 'mL')}", self.ui.segmentReading.text)
            self.assertEqual("touches the edge" in self.ui.segmentReading.text, at_edge)
        frame = self.volume.GetNodeReference("movingFrame")
        self.assertEqual(self.panel.displays.playback.layers.GetBackgroundVolumeID(), frame.GetID())
