"""A sweep is reconstructed in one module and registered in the other."""

import numpy as np
import slicer

from ImagePoseLib import Volume
from ImagePoseLib.scene.volumes import volume_from_node
from Testing.Application.driving import click, open_panel, wait_for_job
from Testing.Application.registration_case import MODULE, add_volume, choose
from Testing.Application.ultrasound_case import UltrasoundCase


class BothModules(UltrasoundCase):
    def test_a_reconstruction_brings_its_tracking_error_and_the_3d_view_shows_the_fusion(self):
        sweep = self.reconstruct()
        voxels = volume_from_node(sweep)
        panel = open_panel(MODULE)
        choose(panel.ui.fixedVolumeSelector, add_volume(Volume(voxels.array, voxels.ijk_to_ras), "Scan"))
        choose(panel.ui.movingVolumeSelector, sweep)
        click(panel.ui.registerButton)
        wait_for_job(panel)
        result = panel.logic.result(panel.parameters.outputTransform)
        self.assertEqual(len(result.tracking_errors), 1)
        manager = slicer.app.layoutManager()
        (shown,) = filter(
            lambda each: each.visible, map(manager.threeDWidget, range(manager.threeDViewCount))
        )
        focus = shown.threeDView().cameraNode().GetFocalPoint()
        np.testing.assert_allclose(focus, result.overlap_bounds.mean(axis=0))
