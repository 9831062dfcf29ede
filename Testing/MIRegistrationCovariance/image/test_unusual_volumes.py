"""Volumes as people really have them give the clean pair's result, or an error that names the cause."""

import tracemalloc

import numpy as np
import pytest

from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.image import prepared
from Testing.MIRegistrationCovariance.heads import (
    error_of,
    full_pair,
    mask_of,
    said,
    small_pair,
    small_result,
    with_array,
)
from Testing.MIRegistrationCovariance.truth import moved

pytestmark = pytest.mark.filterwarnings("error")


def scattered(value, share):
    return lambda array: np.where(np.random.default_rng(0).random(array.shape) < share, value, array)


def outside_a_circle(value, radius):
    def pad(array):
        j, i = np.ogrid[-1 : 1 : array.shape[1] * 1j, -1 : 1 : array.shape[2] * 1j]
        return np.where(np.hypot(i, j) > radius, value, array - 1000)

    return pad


def beyond_oblique_planes(array):
    k, j, i = np.ogrid[tuple(slice(-1, 1, length * 1j) for length in array.shape)]
    return array * ((np.abs(k + 0.2 * i) < 0.55) & (j - 0.15 * i < 0.6))


SAME_CONTENT = {
    "negative": lambda array: array - 5000,
    "z-scored": lambda array: (array - array.mean()) / array.std(),
    "tiny": lambda array: array * 1e-30,
    "huge": lambda array: array.astype(float) * 1e200,
    "far from zero": lambda array: array.astype(float) + 1e12,
    "big-endian floats": lambda array: array.astype(">f4"),
    "big-endian integers": lambda array: array.round().astype(">i2"),
    "unsigned": lambda array: array.round().astype(np.uint64),
    "bytes": lambda array: (array / 5).round().astype(np.uint8),
    "half floats": lambda array: array.astype(np.float16),
    "Fortran order": np.asfortranarray,
}
DAMAGED = {
    "inverted": lambda array: -array,
    "NaN voxels": scattered(np.nan, 0.02),
    "infinite voxels": scattered(np.inf, 0.002),
    "minus infinity": scattered(-np.inf, 0.002),
    "hot voxels": scattered(1e9, 0.001),
    "many hot voxels": scattered(32767, 0.01),
    "cold voxels": scattered(-1e9, 0.001),
    "NaN background": lambda array: np.where(array < 40, np.nan, array),
    "CT padding": outside_a_circle(-3024, 1.0),
    "CT padding through the head": outside_a_circle(-2048, 0.7),
    "padding of the lowest integer": outside_a_circle(-32768, 0.9),
    "oblique zero fill": beyond_oblique_planes,
}


@pytest.mark.parametrize("change", SAME_CONTENT)
def test_the_scale_and_type_of_the_values_do_not_matter(change):
    fixed, moving, _ = small_pair()
    result = register(*(with_array(volume, SAME_CONTENT[change](volume.array)) for volume in (fixed, moving)))
    assert error_of(result, small_result().moving_to_fixed) < 0.03
    assert result.verdict.reliable


@pytest.mark.parametrize("change", DAMAGED)
def test_voxels_that_are_not_data_are_ignored_and_left_as_they_were(change):
    fixed, moving = (with_array(volume, DAMAGED[change](volume.array)) for volume in small_pair()[:2])
    fixed.array.flags.writeable = moving.array.flags.writeable = False
    result = register(fixed, moving)
    assert error_of(result) < 0.25
    assert result.verdict.reliable


@pytest.mark.parametrize("fill", [0, np.nan])
def test_blank_margins_change_nothing(fill):
    fixed, moving = (
        Volume(
            np.pad(volume.array, ((9, 2), (0, 20), (5, 5)), constant_values=fill),
            volume.ijk_to_ras @ rigid_matrix((-5, 0, -9), (0, 0, 0)),
        )
        for volume in small_pair()[:2]
    )
    assert error_of(register(fixed, moving), small_result().moving_to_fixed) < 0.001


def test_binary_images_register():
    fixed, moving, _ = small_pair()
    result = register(with_array(fixed, fixed.array > 250), with_array(moving, moving.array > 200))
    assert error_of(result) < 1


@pytest.mark.parametrize("distance", [200, 20_000])
def test_volumes_far_apart_are_found(distance):
    fixed, moving, truth = small_pair()
    shift = rigid_matrix((0, 0.6 * distance, -0.8 * distance), (0, 0, 0))
    result = register(fixed, moved(moving, shift))
    assert error_of(result, truth @ np.linalg.inv(shift)) < 0.2
    assert result.verdict.reliable


def test_volumes_apart_with_the_search_off_are_unreliable_and_have_vast_error_bars():
    fixed, moving, _ = small_pair()
    result = register(fixed, moved(moving, rigid_matrix((300, 0, 0), (0, 0, 0))), search=False)
    assert "do not overlap" in said(result)
    assert result.rms_error(result.targets).min() > 300
    assert type(result).from_json(result.to_json()).verdict == result.verdict


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda array: array[:1], "single slice"),
        (lambda array: array[:, 20:21], "single slice"),
        (lambda array: array[20:25, 20:25, 20:25], "too few voxels"),
        (lambda array: np.full_like(array, 7), "constant"),
        (lambda array: np.full_like(array, np.nan), "blank"),
        (lambda array: array * (np.arange(len(array)) == 20)[:, None, None], "single slice"),
    ],
)
def test_a_volume_with_nothing_to_align_is_refused_by_name(change, cause):
    fixed, moving, _ = small_pair()
    with pytest.raises(InputError, match=f"moving volume .*{cause}"):
        register(fixed, with_array(moving, change(moving.array)))


@pytest.mark.parametrize("shape", [(2, 30, 30), (3, 2, 90), (8, 8, 8)])
def test_tiny_volumes_of_noise_are_never_reliable(shape):
    rng = np.random.default_rng(0)
    assert "no shared information" in said(
        register(*(Volume(rng.random(shape), np.eye(4)) for _ in range(2)))
    )


def test_an_empty_or_misplaced_mask_is_refused():
    fixed, moving, _ = small_pair()
    with pytest.raises(InputError, match="fixed mask is empty"):
        register(fixed, moving, fixed_mask=mask_of(fixed, np.s_[:0]))
    elsewhere = moved(mask_of(moving, np.s_[:]), rigid_matrix((0, 0, 500), (0, 0, 0)))
    with pytest.raises(InputError, match="moving mask lies outside"):
        register(fixed, moving, moving_mask=elsewhere)
    with pytest.raises(InputError, match="must be a Volume"):
        register(fixed, moving, fixed_mask=fixed.array > 0)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(("box", "limit"), [(np.s_[30:31], 1.0), (np.s_[20:39, 20:44, 26:46], 0.4)])
def test_a_one_slice_or_five_percent_mask_is_enough(side, box, limit):
    volumes = small_pair()[:2]
    result = register(*volumes, **{("fixed_mask", "moving_mask")[side]: mask_of(volumes[side], box)})
    assert error_of(result) < limit
    assert result.verdict.reliable


def test_a_one_voxel_mask_is_not_reliable():
    fixed, moving, _ = small_pair()
    assert "no shared information" in said(
        register(fixed, moving, fixed_mask=mask_of(fixed, np.s_[30, 30, 20]))
    )


def test_a_huge_volume_is_binned_without_a_full_copy(monkeypatch):
    fixed = full_pair()[0]
    monkeypatch.setattr(prepared, "_MOST_VOXELS", 250_000)
    monkeypatch.setattr(prepared, "_SLAB_VOXELS", 50_000)
    tracemalloc.start()
    grid = prepared.prepare(fixed, None, "fixed").grid
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 4 * fixed.array.size
    np.testing.assert_allclose(grid.to_ras, small_pair()[0].ijk_to_ras)
    assert np.corrcoef(grid.values.ravel(), small_pair()[0].array.ravel())[0, 1] > 0.9999
