from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import resample, resampling
from Testing.ImagePose.files.examples import OBLIQUE, a_volume


@given(st.integers(0, 1000), st.sampled_from(resampling.KINDS), st.booleans())
def test_small_grids_get_the_values_that_itk_gives_to_large_ones(seed, kind, turned):
    rng = np.random.default_rng(seed)
    axes = OBLIQUE if turned else np.eye(4)
    moving, fixed = a_volume(axes), a_volume(axes @ np.diag([0.7, 1.3, 0.4, 1]), shape=(19, 9, 20))
    matrix = rigid_matrix(rng.normal(0, 1, 3), rng.normal(0, 0.05, 3) * turned)
    small = resample(moving, fixed, matrix, kind=kind).array
    with mock.patch.object(resampling, "ITK_FROM_VOXELS", 0):
        large = resample(moving, fixed, matrix, kind=kind).array
    assert small.dtype == large.dtype and large.any()
    np.testing.assert_allclose(small, large, atol=1e-3)
