"""The models of 3, 4, 6 and 9 parameters, and starts from landmarks."""

import numpy as np
import pytest

from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix, rotation_vector, transform_points
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.transform.landmarks import start_from_landmarks
from MIRegistrationCovarianceLib.transform.parameters import (
    FITTED,
    from_matrix,
    nearest_equivalent,
    to_matrix,
)
from Testing.MIRegistrationCovariance.heads import error_of, small_pair
from Testing.MIRegistrationCovariance.truth import moved

SHIFT, COUCH_TURN = rigid_matrix((90, -30, 9), (0, 0, 0)), rigid_matrix((90, -30, 9), (0, 2.2, 0))


def pair_moved_by(motion):
    fixed, moving, truth = small_pair()
    return fixed, moved(moving, np.linalg.solve(motion, truth))


@pytest.mark.parametrize("dof", FITTED)
def test_parameters_survive_the_way_through_a_matrix(dof):
    rng = np.random.default_rng(dof)
    for _ in range(20):
        nine = np.concatenate([rng.normal(0, 50, 3), rng.uniform(-100, 100, 3), rng.uniform(0.8, 1.2, 3)])
        parameters, centre = nine[FITTED[dof]], rng.normal(0, 100, 3)
        np.testing.assert_allclose(from_matrix(to_matrix(parameters, centre), centre, dof), parameters)


def test_a_couch_turn_near_half_a_circle_is_written_the_same_way_round():
    np.testing.assert_allclose(
        nearest_equivalent(np.array([1, 2, 3, -179.0]), np.array([0, 0, 0, 179.0])), [1, 2, 3, 181]
    )


@pytest.mark.parametrize("metric", ["auto", "local"])
@pytest.mark.parametrize(("motion", "names"), [(SHIFT, "tx ty tz"), (COUCH_TURN, "tx ty tz ry")])
def test_a_far_shift_or_couch_turn_is_found_with_its_own_parameters(motion, names, metric):
    dof = len(names.split())
    result = register(*pair_moved_by(motion), dof=dof, metric=metric)
    assert result.parameter_names == tuple(names.split())
    assert error_of(result, motion) < 0.3
    np.testing.assert_allclose(result.moving_to_fixed[1, :3], [0, 1, 0], atol=1e-12)
    assert all(covariance.shape == (dof, dof) for covariance in result.covariance.values())
    assert np.linalg.eigvalsh(result.covariance["total"]).min() > 0


def test_a_turned_start_still_gives_a_pure_shift_and_says_so():
    result = register(*pair_moved_by(SHIFT), dof=3, initial=rigid_matrix((0, 0, 0), (0.1, 0, 0)) @ SHIFT)
    np.testing.assert_array_equal(result.moving_to_fixed[:3, :3], np.eye(3))
    assert error_of(result, SHIFT) < 0.2
    assert any("5.7°" in note for note in result.verdict.notes)


@pytest.mark.parametrize("count", [3, 4, 9])
@pytest.mark.parametrize(
    ("dof", "motion"), [(3, SHIFT), (4, COUCH_TURN), (6, rigid_matrix((5, 6, 7), (2, -1, 1)))]
)
def test_landmarks_give_back_the_motion(dof, motion, count):
    points = np.random.default_rng(count).normal(0, 40, (count, 3))
    np.testing.assert_allclose(
        start_from_landmarks(transform_points(motion, points), points, dof), motion, atol=1e-9
    )


def test_landmarks_on_a_line_give_the_smallest_turn():
    start = start_from_landmarks([[0, 0, 0], [0, 10, 0]], [[0, 0, 0], [10, 0, 0]])
    np.testing.assert_allclose(rotation_vector(start), [0, 0, np.pi / 2], atol=1e-9)


def test_mirrored_landmarks_never_give_a_mirroring_start():
    points = np.random.default_rng(0).normal(0, 40, (6, 3))
    assert np.linalg.det(start_from_landmarks(points * (-1, 1, 1), points)) == pytest.approx(1)


@pytest.mark.parametrize(("counts", "cause"), [((2, 3), "in pairs"), ((0, 0), "at least one")])
def test_unpaired_landmarks_are_refused(counts, cause):
    with pytest.raises(InputError, match=cause):
        start_from_landmarks(*(np.zeros((count, 3)) for count in counts))
