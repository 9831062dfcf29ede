"""An alignment is judged as it is given."""

import numpy as np
import pytest

from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import Registration, assess
from Testing.MIRegistrationCovariance.heads import TARGETS, said, small_pair
from Testing.MIRegistrationCovariance.truth import errors, moved, random_motion, rms_error


@pytest.mark.parametrize("seed", range(3))
def test_the_errors_are_those_of_the_given_matrix(seed):
    fixed, moving, truth = small_pair()
    given = random_motion(np.random.default_rng(seed), fixed.centre, 5, 3) @ truth
    result = assess(fixed, moving, given)
    np.testing.assert_array_equal(result.moving_to_fixed, given)
    missed = errors(given, truth, TARGETS)
    actual = np.linalg.norm(missed, axis=1)
    np.testing.assert_allclose(result.local_shift(TARGETS), missed, atol=0.3)
    assert (actual < result.error_95(TARGETS)).mean() > 0.8
    assert (result.error_95(TARGETS) < 2 * actual + 1).all()
    assert rms_error(result.correction @ given, truth, TARGETS) < 0.2


def test_by_default_the_headers_are_assessed_and_the_correction_is_said_in_words():
    fixed, moving, truth = small_pair()
    result = assess(fixed, moved(moving, rigid_matrix((3, 0, 0), (0, 0, 0)) @ truth), tolerance=2)
    assert result.assessed
    assert result.shift_in_words == "no shift"
    assert result.correction_in_words.startswith("3.0 mm to the patient's left")
    assert "more than the tolerance of 2 mm" in said(result)
    assert Registration.from_json(result.to_json()).to_json() == result.to_json()


@pytest.mark.parametrize("search", [True, False])
@pytest.mark.parametrize("motion", [((0, 12, 0), (0, 0, 0)), ((0, 0, 0), (0, 0, 0.3))])
def test_a_grossly_wrong_alignment_is_not_reliable_though_its_correction_is(motion, search):
    fixed, moving, truth = small_pair()
    result = assess(fixed, moving, rigid_matrix(*motion) @ truth, search=search)
    assert "from the one that fits best" in said(result)
    assert result.best_fit_reliable


def test_a_matrix_that_stretches_is_judged_with_its_stretch():
    fixed, moving, truth = small_pair()
    result = assess(fixed, moving, np.diag([1, 1.04, 1, 1]) @ truth)
    np.testing.assert_allclose(result.local_shift([[0, 50, 0], [0, 0, 0]]), [[0, 2, 0], [0, 0, 0]], atol=0.3)


def test_a_mirroring_matrix_is_refused():
    with pytest.raises(InputError, match="mirrors"):
        assess(*small_pair()[:2], np.diag([-1, 1, 1, 1]))
