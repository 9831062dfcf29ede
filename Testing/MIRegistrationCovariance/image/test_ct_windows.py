import numpy as np
import pytest
from scipy import ndimage

from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import register
from Testing.MIRegistrationCovariance.heads import error_of, small_pair


def ct(soft_shift):
    """Bones in soft tissue in air. The soft tissue is shifted by so many voxels of 2.5 mm along R."""
    soft, bone = (
        ndimage.gaussian_filter(field, 2.5) for field in np.random.default_rng(0).normal(size=(2, 48, 48, 48))
    )
    values = np.where(
        bone > 1.6 * bone.std(), 900, np.roll(np.tanh(3 * soft / soft.std()) * 70 - 30, soft_shift, 2)
    )
    values[np.square(np.indices(values.shape) - 24).sum(axis=0) > 28**2] = -1000
    noisy = ndimage.gaussian_filter(values, 0.5) + np.random.default_rng(soft_shift).normal(
        0, 5, values.shape
    )
    return Volume(noisy, np.diag([2.5, 2.5, 2.5, 1]) @ rigid_matrix((-24,) * 3, (0, 0, 0)))


@pytest.mark.parametrize(("window", "shift"), [("bone", 0), ("soft-tissue", -7.5)])
def test_the_window_chooses_whether_bone_or_soft_tissue_is_matched(window, shift):
    assert error_of(register(ct(0), ct(3), ct_window=window), rigid_matrix((shift, 0, 0), (0, 0, 0))) < 1


def test_a_window_needs_a_ct_that_shows_something_in_it():
    with pytest.raises(InputError, match="neither volume is one"):
        register(*small_pair()[:2], ct_window="bone")
    boneless = Volume(ct(0).array.clip(max=100), ct(0).ijk_to_ras)
    with pytest.raises(InputError, match="shows nothing in the bone window"):
        register(boneless, ct(0), ct_window="bone")


def test_the_soft_tissue_window_works_on_a_padded_ct():
    padded = Volume(np.where(ct(0).array < -900, -2048, ct(0).array), ct(0).ijk_to_ras)
    padded.array[:2] = -1000
    assert (
        error_of(register(padded, ct(3), ct_window="soft-tissue"), rigid_matrix((-7.5, 0, 0), (0, 0, 0))) < 1
    )
