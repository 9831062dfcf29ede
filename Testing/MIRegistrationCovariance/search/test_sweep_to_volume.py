"""From a simulated sweep with no tracker, through a real head, to its place in that head's MR."""

import numpy as np
import pytest

from FreehandSpeckleTrackingLib import calibrate
from FreehandSpeckleTrackingLib.samples import PHANTOM_STEP, sample_phantom
from FreehandSpeckleTrackingLib.tracking.reconstruction import reconstruct
from ImagePoseLib import Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import register
from Testing.MIRegistrationCovariance.truth import scan
from Testing.MIRegistrationCovariance.weak_pairs import offset, sweep_through


@pytest.mark.usefixtures("real_data")
def test_a_reconstructed_sweep_finds_its_place_and_its_tracking_error_is_added():
    head = scan("brain/t1.nii.gz")
    to_head = rigid_matrix(head.centre + np.array([5, -10, 0]), (0.3, 0.2, -0.2))
    sweep = sweep_through(head, to_head, 1)
    calibration = calibrate(sample_phantom(), step=PHANTOM_STEP)
    reconstruction, volume = reconstruct([sweep], calibration, [None], direction=1)
    start = offset(np.random.default_rng(0), volume.centre, 5, 5) @ np.linalg.inv(to_head)
    result = register(volume, head, initial=start)

    pixels = [[8, 8, 0], [24, 8, 0], [8, 20, 0], [24, 20, 0]]
    targets = transform_points(reconstruction.poses[10::30], pixels).reshape(-1, 3)
    truth = transform_points(to_head @ sweep.poses[10::30], pixels).reshape(-1, 3)
    errors = np.linalg.norm(transform_points(result.moving_to_fixed, truth) - targets, axis=1)
    assert errors.mean() < 0.5
    assert (errors < result.error_95(targets)).mean() > 0.9
    untracked = register(Volume(volume.array, volume.ijk_to_ras, "US"), head, initial=start)
    assert (result.error_95(targets) > untracked.error_95(targets)).all()
