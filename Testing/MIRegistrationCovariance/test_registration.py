import numpy as np
import pytest
from scipy import ndimage

from ImagePoseLib import Cancelled, InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import register, resample
from Testing.MIRegistrationCovariance.heads import (
    TARGETS,
    error_of,
    full_pair,
    mask_of,
    small_pair,
    small_result,
    with_array,
)
from Testing.MIRegistrationCovariance.truth import (
    binned,
    cropped,
    moved,
    random_motion,
    real_pair,
    resampled,
    rms_error,
)


def test_a_known_motion_between_two_contrasts_is_recovered_to_a_tenth_of_a_millimetre():
    fixed, moving, truth = full_pair()
    result = register(fixed, moving)
    assert error_of(result, truth) < 0.1
    assert result.verdict.reliable


def test_nine_parameters_follow_the_stated_convention():
    fixed, moving, truth = small_pair()
    scaling = np.diag([1.06, 0.95, 1.03, 1])
    result = register(fixed, moved(moving, np.linalg.inv(scaling)), dof=9)
    # The fixed volume's centre is the origin.
    np.testing.assert_allclose(result.parameters[:6], [9, -12, 6, 7, -5, 11], atol=0.15)
    np.testing.assert_allclose(result.parameters[6:], np.diag(scaling)[:3], atol=0.004)
    assert error_of(result, truth @ scaling) < 0.3


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("move", "limit"), [(moved, 0.2), (resampled, 0.4)])
def test_any_orientation_up_to_100_mm_away_is_found(move, limit, seed):
    fixed, moving, truth = small_pair()
    motion = random_motion(np.random.default_rng(seed), moving.centre, 100)
    result = register(fixed, move(moving, motion))
    assert error_of(result, truth @ np.linalg.inv(motion)) < limit
    assert result.verdict.reliable


def test_a_slab_is_found_from_any_pose():
    fixed, moving, truth = small_pair()
    motion = random_motion(np.random.default_rng(3), moving.centre, 100)
    result = register(fixed, moved(cropped(moving, np.s_[32:41, :, :]), motion))
    assert error_of(result, truth @ np.linalg.inv(motion)) < 0.6


def test_oblique_sheared_left_handed_axes_give_the_same_answer():
    fixed, moving, truth = full_pair()
    axes = rigid_matrix((0, 0, 0), (0.3, 0.2, -0.4)) @ np.diag([-2.2, 2.2, 3.5, 1])
    axes[:3, 2] += 0.5 * axes[:3, 1]
    axes[:3, 3] = -axes[:3, :3] @ (44, 44, 24)
    sheared = resample(fixed, Volume(np.zeros((48, 88, 88)), axes), np.eye(4))
    assert error_of(register(sheared, moving), truth) < 0.15


def test_a_shift_by_part_of_a_voxel_is_not_drawn_to_the_grid():
    fixed = full_pair()[0]
    first, second = binned(fixed, (3, 3, 3)), binned(cropped(fixed, np.s_[1:, 1:, 1:]), (3, 3, 3))
    result = register(first, with_array(first, second.array))
    assert error_of(result, rigid_matrix((1.5, 1.5, 1.5), (0, 0, 0))) < first.spacing[0] / 25


def test_strong_shading_does_not_move_the_result():
    fixed, moving, _ = small_pair()
    gain = np.exp(np.linspace(-0.35, 0.35, moving.array.shape[1]))[:, None]
    assert error_of(register(fixed, with_array(moving, moving.array * gain))) < 0.15


def test_a_volume_against_itself_gives_the_identity_with_finite_error_bars():
    fixed = small_pair()[0]
    result = register(fixed, fixed)
    assert error_of(result, np.eye(4)) < 0.02
    assert result.verdict.reliable
    assert all(np.linalg.eigvalsh(covariance).min() > 0 for covariance in result.covariance.values())


def test_swapping_the_volumes_inverts_the_transform():
    fixed, moving, _ = small_pair()
    backward = np.linalg.inv(register(moving, fixed).moving_to_fixed)
    assert rms_error(backward, small_result().moving_to_fixed, TARGETS) < 0.01


def test_a_start_is_used_when_the_search_is_off():
    fixed, moving, truth = small_pair()
    flip = rigid_matrix((0, 150, 0), (0, 3, 0))
    start = rigid_matrix((3, 0, -2), (0.05, 0, 0)) @ truth @ np.linalg.inv(flip)
    result = register(fixed, moved(moving, flip), initial=start, search=False)
    assert error_of(result, truth @ np.linalg.inv(flip)) < 0.2


@pytest.mark.parametrize("swapped", [False, True])
def test_a_wrong_start_that_scales_leaves_no_shear(swapped):
    fixed, moving, truth = small_pair()
    if swapped:
        fixed, moving, truth = moving, fixed, np.linalg.inv(truth)
    start = rigid_matrix((0, 0, 0), (1, 2, 0)) @ np.diag([1.1, 0.9, 1, 1])
    assert error_of(register(fixed, moving, dof=9, initial=start), truth) < 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"initial": np.diag([-1, 1, 1, 1])}, "mirrors"),
        ({"initial": np.eye(3)}, "4 x 4"),
        ({"dof": 7}, "dof"),
        ({"targets": [1, 2, 3]}, "targets"),
        ({"landmarks": (np.zeros((2, 3)), np.zeros((3, 3)))}, "pairs"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        register(*small_pair()[:2], **options)


@pytest.mark.parametrize("side", [0, 1])
def test_a_mask_on_either_volume_chooses_the_part_to_align(side):
    fixed, moving, truth = small_pair()
    array = moving.array.copy()
    array[:, :38] = ndimage.shift(array, (0, 0, 2), order=0)[:, :38]  # most of the head moved on its own
    volumes = fixed, with_array(moving, array)
    mask = mask_of(moving, np.s_[:, 41:])
    masks = {"moving_mask": mask} if side else {"fixed_mask": moved(mask, truth)}
    assert error_of(register(*volumes, **masks)) < 0.4
    assert error_of(register(*volumes)) > 2


def test_the_result_does_not_depend_on_the_thread_count(monkeypatch):
    for threads in "13":
        monkeypatch.setenv("IMAGEPOSE_THREADS", threads)
        change = register(*small_pair()[:2]).parameters - small_result().parameters
        assert (np.abs(change) < 0.01 * small_result().deviations("noise")).all()


def test_progress_rises_to_one_and_can_cancel():
    fractions = []
    register(*small_pair()[:2], progress=lambda fraction, _: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def cancel(fraction, _):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        register(*small_pair()[:2], progress=cancel)


def test_resampling_puts_a_ramp_where_the_transform_says():
    grid = Volume(np.zeros((20, 20, 20)), np.diag([2.0, 2, 2, 1]))
    points = transform_points(grid.ijk_to_ras, np.indices((20, 20, 20)).reshape(3, -1)[::-1].T)
    ramp = with_array(grid, (5 + points @ (1, 2, 3)).reshape(20, 20, 20))
    motion = rigid_matrix((4, -3, 2), (0.1, 0, 0.2))
    sources = transform_points(np.linalg.inv(motion), points)
    values = resample(ramp, grid, motion).array.ravel()
    inside, outside = (np.abs(sources - 19) < 19).all(axis=1), (np.abs(sources - 19) > 20.01).any(axis=1)
    np.testing.assert_allclose(values[inside], 5 + sources[inside] @ (1, 2, 3), rtol=1e-5)
    assert set(values[outside]) == {5}


@pytest.mark.usefixtures("real_data")
class TestRealScans:
    def test_the_skull_phantom_with_gantry_tilt_lands_near_the_identity(self):
        result = register(*real_pair("skull-phantom"))
        assert rms_error(result.moving_to_fixed, np.eye(4), result.targets) < 1.5
        assert result.verdict.reliable

    def test_the_prostate_lands_where_elastix_does(self):
        result = register(*real_pair("prostate"))
        # itk-elastix 0.25 with its default rigid map.
        np.testing.assert_allclose(result.parameters, [1.50, 0.90, 0.07, 0.46, 0.02, -0.46], atol=0.15)
        assert result.verdict.reliable

    def test_the_pork_is_turned_over(self):
        result = register(*real_pair("pork"))
        assert abs(result.parameters[4]) > 170
        assert result.verdict.reliable

    def test_the_brain_gets_error_bars_as_wide_as_the_disagreement_between_tools(self):
        result = register(*real_pair("flipped brain"))
        assert 0.6 < result.rms_error(result.targets).mean() < 2
        assert result.rms_error(result.targets, "bound").mean() < 0.1
        assert result.verdict.reliable
