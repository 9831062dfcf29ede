from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import Registration, register
from MIRegistrationCovarianceLib.transform.parameters import (
    from_matrix,
    nearest_equivalent,
    rms_distance,
    to_matrix,
)
from Testing.MIRegistrationCovariance.heads import TARGETS, error_of, said, small_pair, small_result
from Testing.MIRegistrationCovariance.truth import moved


def true_landmarks():
    return TARGETS, transform_points(np.linalg.inv(small_pair()[2]), TARGETS)


@given(st.integers(0, 2**32))
def test_parameters_survive_the_trip_through_a_matrix(seed):
    rng = np.random.default_rng(seed)
    parameters, centre = np.r_[rng.uniform(-100, 100, 6), rng.uniform(0.7, 1.4, 3)], rng.normal(0, 500, 3)
    np.testing.assert_allclose(from_matrix(to_matrix(parameters, centre), centre, 9), parameters, atol=1e-8)


def test_a_half_turn_is_compared_the_same_way_round():
    found, reference = np.array([1.0, 2, 3, 0, -179, 0]), np.array([0.0, 0, 0, 0, 179, 0])
    np.testing.assert_allclose(nearest_equivalent(found, reference), [1, 2, 3, 0, 181, 0])


def test_target_covariances_match_draws_of_the_parameters():
    result = small_result()
    draws = np.random.default_rng(0).multivariate_normal(
        result.parameters, result.covariance["total"], 20_000
    )
    source = transform_points(np.linalg.inv(result.moving_to_fixed), TARGETS[:1])
    scatter = np.cov(transform_points(to_matrix(draws, result.centre), source)[:, 0].T)
    np.testing.assert_allclose(result.target_covariance(TARGETS[:1])[0], scatter, atol=0.04 * scatter.max())


def test_errors_at_the_anatomy_do_not_depend_on_where_the_header_put_it():
    fixed, moving, _ = small_pair()
    far = register(fixed, moved(moving, rigid_matrix((300, -200, 100), (2, 1, 0))))
    np.testing.assert_allclose(far.rms_error(TARGETS), small_result().rms_error(TARGETS), rtol=0.2)


def test_the_tolerance_is_held_at_the_targets():
    near, far = [[0, 0, 0]], [[0, 0, 0], [0, 0, 900]]
    result = small_result().judged(tolerance=1.5 * small_result().error_95(near)[0])
    assert result.judged(targets=near).verdict.reliable
    assert "at target 2" in said(result.judged(targets=far))
    assert "outside the overlap" in result.judged(targets=far).verdict.notes[0]
    assert "in the overlap" in said(result.judged(tolerance=0.001))


def test_landmarks_check_the_result_and_do_not_change_it():
    fixed, moving = true_landmarks()
    moving[2, 0] += 8
    result = register(*small_pair()[:2], landmarks=(fixed, moving))
    np.testing.assert_array_equal(result.parameters, small_result().parameters)
    np.testing.assert_allclose(result.landmark_errors, 8 * (np.arange(8) == 2), atol=0.2)
    assert "Landmark pair 3" in said(result)
    checked = result.judged(landmarks=true_landmarks())
    assert checked.verdict.reliable
    assert (checked.landmark_errors < checked.predicted_landmark_errors).all()


def test_a_landmark_beyond_the_tolerance_fails_it():
    fixed, moving = true_landmarks()
    result = small_result().judged(landmarks=(fixed + np.array([2.5, 0, 0]), moving))
    assert result.verdict.reliable
    assert "tolerance of 2 mm" in said(result.judged(tolerance=2))


def test_the_least_certain_motion_follows_the_widest_error_bar():
    result = replace(small_result(), covariance={"total": np.diag([0, 4.0, 0.01, 0, 0, 0])})
    still, shifted = result.least_certain_motion([0, 3])
    np.testing.assert_allclose(still, result.moving_to_fixed)
    assert rms_distance(still, shifted, TARGETS) == pytest.approx(6)


def test_a_result_survives_json():
    result = small_result().judged(targets=TARGETS, tolerance=0.01, landmarks=true_landmarks())
    loaded = Registration.from_json(result.to_json())
    assert loaded.to_json() == result.to_json()
    assert loaded.verdict == result.verdict
    np.testing.assert_array_equal(loaded.target_covariance(TARGETS), result.target_covariance(TARGETS))


def test_an_unknown_kind_of_covariance_is_refused():
    with pytest.raises(InputError, match="total, noise, bound"):
        small_result().target_covariance(TARGETS, "all")


def test_targets_are_named_in_the_verdict_and_new_ones_drop_the_names():
    result = small_result().judged(targets=TARGETS[:1], target_names=["optic chiasm"], tolerance=0.01)
    assert 'at "optic chiasm"' in said(result)
    assert "at target 1" in said(result.judged(targets=TARGETS[1:2]))
    with pytest.raises(InputError, match="one for each target"):
        result.judged(target_names=["one", "two"])


def test_landmarks_that_set_the_start_are_no_independent_check():
    fixed, moving = true_landmarks()
    landmarks = fixed[:5], moving[:5]
    result = register(*small_pair()[:2], landmarks=landmarks, landmarks_set_start=True, search=False)
    assert error_of(result) < 0.2
    assert "not an independent check" in result.verdict.notes[0]
    assert result.judged(landmarks=(fixed, moving)).independent_landmarks.tolist() == [False] * 5 + [True] * 3


def test_large_errors_are_amber_unless_a_tolerance_accepts_them():
    assert small_result().grade == "reliable"
    far = small_result().judged(targets=[[0, 0, 300]])
    assert (far.grade, far.judged(tolerance=50).grade) == ("imprecise", "reliable")
    assert far.judged(tolerance=1).grade == "unreliable"


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ([-2.1, 0, 0.4], "2.1 mm to the patient's left, 0.40 mm superior"),
        ([0, -0.038, 0, 1.5], "38 µm posterior; turned 1.5° about the anterior-posterior axis"),
    ],
)
def test_a_shift_is_said_in_words(parameters, words):
    assert replace(small_result(), parameters=np.array(parameters)).shift_in_words == words
