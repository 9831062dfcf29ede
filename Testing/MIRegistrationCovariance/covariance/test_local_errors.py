"""The error at a point follows what the images show there."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.statistics import RADIUS_95
from ImagePoseLib.volume import PositionError
from MIRegistrationCovarianceLib import Registration, register
from MIRegistrationCovarianceLib.covariance.local_error import ellipsoid_95, radius_95
from Testing.MIRegistrationCovariance.heads import (
    TARGETS,
    full_pair,
    mask_of,
    said,
    small_pair,
    small_result,
    with_array,
)
from Testing.MIRegistrationCovariance.local_motion import with_moved_region
from Testing.MIRegistrationCovariance.truth import errors, moved, real_pair, scan

CENTRE, SHIFT = np.array([30.0, -28, 14]), np.array([2.0, -2, 1])
STILL = TARGETS[TARGETS[:, 0] < 0]


@cache
def with_a_moved_region():
    return with_moved_region(full_pair()[0], CENTRE, SHIFT)[0], full_pair()[1]


def test_a_region_that_moved_gets_its_error_and_the_rest_keeps_small_bars():
    result = register(*with_a_moved_region())
    assert 3 < result.error_95([CENTRE])[0] < 6
    np.testing.assert_allclose(result.local_shift([CENTRE])[0], SHIFT, atol=0.8)
    assert result.error_95(STILL).max() < 0.5
    assert result.judged(targets=STILL, tolerance=1).verdict.reliable
    assert "in the overlap" in said(result.judged(tolerance=2))
    named = result.judged(structures={"lesion": [CENTRE], "rest": STILL}, tolerance=1)
    assert 'in "lesion"' in said(named)
    assert named.structure_errors["rest"][1] < 0.5
    loaded = Registration.from_json(result.to_json())
    np.testing.assert_array_equal(loaded.error_95([CENTRE + 3]), result.error_95([CENTRE + 3]))


def test_swapping_the_volumes_reverses_the_shift():
    result = register(*with_a_moved_region()[::-1])
    to_moving = np.linalg.inv(full_pair()[2])
    found = result.local_shift([transform_points(to_moving, CENTRE + SHIFT)])[0]
    np.testing.assert_allclose(found, -to_moving[:3, :3] @ SHIFT, atol=0.8)


def test_a_region_that_moved_outside_the_mask_is_still_seen():
    fixed, moving = with_a_moved_region()
    result = register(fixed, moving, fixed_mask=mask_of(fixed, np.s_[:, :, :50]))
    assert result.error_95([CENTRE])[0] > 3
    assert result.error_95(STILL).max() < 1  # a third of the volume steers the fit


def test_a_region_that_moved_further_than_blocks_are_sought_is_not_passed():
    fixed = with_moved_region(small_pair()[0], CENTRE, np.array([-10.0, 12, -8]), radius=22)[0]
    assert register(fixed, small_pair()[1]).error_95([CENTRE])[0] > 5


def test_the_error_widens_where_the_images_hold_no_evidence():
    fixed, moving, _ = small_pair()
    blank = fixed.array.astype(float)
    blank[:, :, 34:] = np.nan
    result, points = register(with_array(fixed, blank), moving), [[-45, 0, 0], [55, 0, 0]]
    seen, unseen = result.error_95(points)
    assert unseen > 3 * seen
    assert np.isnan(result.local_shift(points)[:, 0]).tolist() == [False, True]


def test_an_error_as_large_as_the_image_is_not_determined():
    result = small_result().judged(targets=[[0, 0, 0], [0, 0, 9000]], target_names=["near", "far"])
    assert np.isinf(result.error_95(result.targets)).tolist() == [False, True]
    assert 'at "far" is not determined' in said(result)


@pytest.mark.parametrize("dof", [3, 4])
def test_the_turn_that_a_model_leaves_out_shows_in_the_error(dof):
    fixed, moving, truth = small_pair()
    left = rigid_matrix((2, 1, -3), np.radians((3, 0, 0)))
    result = register(fixed, moved(moving, np.linalg.solve(left, truth)), dof=dof)
    actual = np.linalg.norm(errors(result.moving_to_fixed, left, TARGETS), axis=1)
    assert result.covariance["total"].shape == (dof, dof)
    assert actual.min() > 2
    np.testing.assert_allclose(result.error_95(TARGETS), actual + 0.25, atol=0.3)
    assert "leaves out a turn of 3.0°" in result.verdict.notes[0]


def test_a_moving_sweep_s_tracking_error_is_turned_into_the_fixed_space():
    fixed, moving, truth = small_pair()
    error = PositionError([[20, 20, 20]], [np.diag([0, 0, (2 / moving.spacing[2]) ** 2])])
    result = register(fixed, replace(moving, position_error=error))
    variances, axes = np.linalg.eigh(result.local_covariance([CENTRE])[0])
    assert variances[-1] == pytest.approx(4, rel=0.02)
    assert abs(axes[:, -1] @ truth[:3, 2]) > 0.999


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_the_radius_and_the_ellipsoid_hold_a_gaussian_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    root, mean = rng.standard_normal((3, 3)), rng.standard_normal(3) * 10 ** rng.uniform(-1, 2)
    draws, error = mean + rng.standard_normal((20_000, 3)) @ root.T, (mean[None], (root @ root.T)[None])
    radius, ellipsoid = radius_95(*error)[0], ellipsoid_95(*error)[0]
    assert 0.94 < np.mean(np.linalg.norm(draws, axis=1) < radius) < 0.997
    assert np.mean((np.linalg.solve(ellipsoid, draws.T) * draws.T).sum(axis=0) < RADIUS_95**2) > 0.88
    assert RADIUS_95 * np.sqrt(np.linalg.eigvalsh(ellipsoid)[-1]) == pytest.approx(radius)


@pytest.mark.usefixtures("real_data")
def test_the_parts_of_the_real_prostate_that_moved_fail_a_tolerance_that_most_of_it_meets():
    result = register(*real_pair("prostate"))
    points = [(22.5, -32.7, -20.4), (22.5, -7.4, -10), (47.1, -32.7, 2.8)]
    assert (result.error_95(points) > (1.2, 2, 3)).all()
    assert np.median(result.error_95(result.overlap_points)) < 1
    assert result.grade == "imprecise"


@pytest.mark.usefixtures("real_data")
def test_a_real_limb_against_itself_is_exact():
    result = register(*[scan("sarcoma/004_ct.nii.gz")] * 2, tolerance=0.5)
    assert result.verdict.reliable
