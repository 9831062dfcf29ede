"""Each way of failing is said, with its reason."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ImagePoseLib import Verdict, Volume
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.samples import sample_pair
from Testing.MIRegistrationCovariance.heads import (
    TARGETS,
    error_of,
    full_pair,
    said,
    small_pair,
    small_result,
    with_array,
)
from Testing.MIRegistrationCovariance.impostors import MOUSE, flipped, vertebrae
from Testing.MIRegistrationCovariance.truth import (
    binned,
    cropped,
    errors,
    mirrored,
    moved,
    random_motion,
    real_pair,
    scan,
)

HALF_TURN = rigid_matrix((0, 0, 0), (0, 0, np.pi))


def scanned_twice(array, like):
    rng = np.random.default_rng(0)
    return [with_array(like, values + rng.normal(0, 15, array.shape)) for values in (array, 900 - array)]


def shape(inside):
    k, j, i = np.ogrid[-24:24, -24:24, -24:24]
    array = 600 * ndimage.gaussian_filter(np.broadcast_to(inside(i, j, k), (48,) * 3).astype(float), 0.8)
    return scanned_twice(array, Volume(array, np.diag([3.0, 3, 3, 1])))


def test_unrelated_volumes_have_no_shared_information():
    fixed, moving, _ = small_pair()
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(moving.array.shape), 1.5)
    assert "no shared information" in said(register(fixed, with_array(moving, blobs)))


def test_little_overlap_is_said():
    fixed, _, _ = small_pair()
    first, second = scanned_twice(fixed.array, fixed)
    result = register(cropped(first, np.s_[:28, :, :]), cropped(second, np.s_[24:, :, :]), search=False)
    assert "little overlap" in said(result)


def test_right_headers_win_when_slabs_overlap_only_in_part():
    fixed, moving, truth = small_pair()
    result = register(cropped(fixed, np.s_[:30, :, :]), moved(cropped(moving, np.s_[18:, :, :]), truth))
    assert error_of(result, np.eye(4)) < 0.6


@pytest.mark.parametrize("start", [np.eye(4), HALF_TURN])
def test_the_start_wins_over_a_look_alike_which_is_named_as_a_rival(start):
    fixed = small_pair()[0]
    result = register(*scanned_twice((fixed.array + fixed.array[:, ::-1, ::-1]) / 2, fixed), initial=start)
    assert error_of(result, start) < 0.2
    assert "rival optimum" in said(result)
    assert "180°" in said(result)


@pytest.mark.parametrize("side", [0, 1])
def test_a_mirrored_volume_is_not_trusted(side):
    fixed = small_pair()[0]
    texture = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal(fixed.array.shape), 1.5)
    volumes = scanned_twice(fixed.array * (1 + 2 * texture), fixed)
    assert register(*volumes).verdict == Verdict()
    volumes[side] = mirrored(volumes[side])
    assert "mirror image of the moving volume fits clearly better" in said(register(*volumes))


def test_symmetric_anatomy_is_not_taken_for_a_mirror_image():
    fixed = small_pair()[0]
    result = register(*scanned_twice((fixed.array + fixed.array[:, :, ::-1]) / 2, fixed))
    assert result.verdict == Verdict()


@pytest.mark.usefixtures("real_data")
def test_the_real_epi_is_refused_as_supplied_and_trusted_when_flipped():
    given, restored = register(*real_pair("brain")), register(*real_pair("flipped brain"))
    assert "mirror image of the moving volume fits clearly better" in said(given)
    assert restored.verdict == Verdict()


def test_a_bar_can_slide_along_its_length():
    reasons = said(register(*shape(lambda i, j, k: (np.abs(i) < 14) & (np.abs(k) < 8))))
    assert "unconstrained: translation along the anterior-posterior (y) axis." in reasons


def test_a_cone_can_spin_about_its_axis():
    reasons = said(register(*shape(lambda i, j, k: (np.hypot(j, k) < 9 - i / 2) & (i > -16))))
    assert "unconstrained: rotation about the left-right (x) axis." in reasons


def test_a_plain_phantom_with_no_symmetry_is_reliable():
    def corner(i, j, k):
        return (i > -15) & (j > -12) & (k > -10) & (i / 2 + j / 1.5 + k < 3)

    result = register(*shape(corner))
    assert np.abs(result.parameters).max() < 0.2
    assert result.verdict.reliable


def test_a_thin_slab_cannot_give_the_scale_across_it():
    fixed, moving, truth = full_pair()
    slab = cropped(moving, np.s_[28:32, :, :])
    assert "scale along the superior-inferior (z) axis" in said(register(fixed, slab, dof=9, initial=truth))
    assert register(fixed, slab, initial=truth).verdict.reliable


@pytest.mark.usefixtures("real_data")
def test_the_real_cylinder_can_slide_and_spin():
    result = register(*real_pair("cylinder"))
    assert "translation along the superior-inferior (z) axis" in said(result)
    assert "rotation about the superior-inferior (z) axis" in said(result)
    assert np.abs(result.parameters[:2]).max() < 0.5
    assert result.deviations()[2] > 3


@pytest.mark.usefixtures("real_data")
def test_the_real_pet_shares_too_little_detail_with_its_ct_and_gets_wide_bars():
    result = register(*real_pair("thigh"))
    assert "matches only faintly" in said(result)
    missed = np.linalg.norm(errors(result.moving_to_fixed, np.eye(4), result.targets), axis=1)
    assert (missed < result.error_95(result.targets)).all()
    assert np.isfinite(result.error_95(result.targets)).all()


def test_with_the_search_off_a_wrong_optimum_is_kept_but_not_trusted():
    fixed, moving, truth = small_pair()
    result = register(fixed, moving, initial=HALF_TURN @ truth, search=False)
    assert error_of(result) > 50
    assert "fits better. Turn the search on" in said(result)


def test_anatomy_that_repeats_has_a_rival_one_period_away():
    fixed = small_pair()[0]
    first, second = scanned_twice(np.tile(fixed.array[24:32], (7, 1, 1)), fixed)
    result = register(first, cropped(second, np.s_[16:40, :, :]))
    assert error_of(result, np.eye(4)) < 0.3
    assert re.search("rival optimum, (24|48) mm and 0° away", said(result))


@pytest.mark.parametrize("seed", range(3))
def test_small_features_decide_between_the_ends_of_a_symmetric_outline(seed):
    def ellipsoids(i, j, k):
        def inside(centre, radii):
            return (
                sum(
                    ((axis - at) / radius) ** 2
                    for axis, at, radius in zip((i, j, k), centre, radii, strict=True)
                )
                < 1
            )

        return (
            inside((0, 0, 0), (17, 21, 14))
            + 0.5 * inside((6, 5, 2), (4, 6, 3))
            - 0.5 * inside((-7, -6, -4), (5, 3, 4))
        )

    fixed, moving = shape(ellipsoids)
    motion = random_motion(np.random.default_rng(seed), moving.centre, 100)
    result = register(fixed, moved(moving, motion))
    assert error_of(result, np.linalg.inv(motion)) < 0.5
    assert result.verdict.reliable


@pytest.mark.parametrize("axis", range(3))
def test_a_second_contrast_that_is_mirrored_on_any_axis_is_refused(axis):
    fixed, moving, _ = small_pair()
    assert "mirror image of the moving volume fits" in said(register(fixed, flipped(moving, axis)))


def test_a_stranger_of_the_same_build_is_refused_and_its_error_is_not_determined():
    result = register(small_pair()[0], binned(sample_pair(1)[1], (2, 2, 1)))
    assert "little better than a mirror image's" in said(result)
    assert np.isinf(result.error_95(TARGETS)).all()
    assert result.error_in_words == "The error in the overlap is not determined."


def test_a_mouse_is_judged_as_a_person_is():
    result = register(*(moved(volume, MOUSE) for volume in small_pair()[:2]))
    assert result.grade == "reliable"
    np.testing.assert_allclose(
        result.error_95(0.08 * TARGETS), 0.08 * small_result().error_95(TARGETS), rtol=0.3
    )
    assert "µm" in result.judged(targets=0.08 * TARGETS).error_in_words


def test_differing_patient_ids_are_refused_unless_meant_and_are_never_kept():
    volumes = [
        replace(one, patient_id=name)
        for one, name in zip(small_pair()[:2], ("ID-4711", "ID-0815"), strict=True)
    ]
    refused, meant = register(*volumes), register(*volumes, different_patients=True)
    assert "patient IDs differ" in said(refused)
    assert meant.verdict.reliable
    assert "ID-" not in refused.to_json() + meant.to_json() + repr(refused)


@pytest.mark.usefixtures("real_data")
def test_the_next_real_vertebra_is_a_look_alike():
    assert "next vertebra" in said(register(vertebrae(84), vertebrae(70), tolerance=2.5))


@pytest.mark.usefixtures("real_data")
def test_another_real_head_is_refused():
    result = register(scan("heads/a_t1.nrrd"), scan("heads/d_t1.nrrd"))
    assert re.search("another person|no shared information", said(result))
