"""What the ultrasound panel shows of a result, and measuring on it."""

import numpy as np
import slicer

from Testing.Application.driving import modification_times
from Testing.Application.ultrasound_case import UltrasoundCase, add_line, pick


class Views(UltrasoundCase):
    def setUp(self):
        super().setUp()
        self.volume = self.reconstruct()
        self.path = self.logic.result(self.volume)
        self.to_world = self.state.outcome.current.first_frame_to_world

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

    def test_refreshing_and_updating_again_change_nothing_in_the_scene(self):
        add_line(self.to_world, [[6, 6, 1], [7, 8, 6]], self.volume)
        self.press(self.ui.patchesCheckBox)
        before = modification_times()
        self.panel.updateNow()
        self.assertEqual(modification_times(), before)
        self.panel.parameters.showOutlines = False
        before = modification_times()
        self.panel.refresh()
        self.assertEqual(modification_times(), before)
