"""The closed forms against brute force."""

import numpy as np
import pytest

from FreehandSpeckleTrackingLib.geometry.pose_chain import chain_steps, steps_between
from FreehandSpeckleTrackingLib.uncertainty.measurements import measure_distance, measure_volume
from FreehandSpeckleTrackingLib.uncertainty.propagation import (
    WHOLE_SWEEP,
    ErrorSource,
    PoseErrors,
    TrackerReadings,
    point_jacobian,
)
from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import transform_points

PIVOT = np.array([15.0, 10.0, 0.0])
OUTLINE = np.array([(0, 0), (30, 0), (30, 20), (0, 20)], float)


def straight(source_of):
    steps = np.tile([0, 0, 0.2, 0, 0, 0], (150, 1))
    return PoseErrors(chain_steps(steps, PIVOT), PIVOT, (source_of(steps),))


def ball(centre, radius):
    k, j, i = np.indices((70, 50, 70)) * 0.5
    inside = (i - centre[0]) ** 2 + (j - centre[1]) ** 2 + (k - centre[2]) ** 2 <= radius**2
    return Volume(inside, np.diag([0.5, 0.5, 0.5, 1]))


def test_steps_and_poses_are_inverses():
    steps = np.random.default_rng(0).normal(0, 0.1, (20, 6))
    poses = chain_steps(steps, PIVOT)
    np.testing.assert_allclose(steps_between(poses[:-1], poses[1:], PIVOT), steps, atol=1e-12)


@pytest.mark.parametrize("length", [0.0, 3.0, WHOLE_SWEEP])
def test_the_covariance_is_that_of_sampled_chains(length):
    rng = np.random.default_rng(1)
    steps = np.array([0.05, 0, 0.4, 0.01, -0.01, 0.005]) * rng.uniform(0.5, 1.5, (25, 6))
    deviation = np.tile([0.02, 0.01, 0.03, 0.001, 0.002, 0.001], (25, 1))
    errors = PoseErrors(chain_steps(steps, PIVOT), PIVOT, (ErrorSource(deviation, length),))
    travel = np.linalg.norm(steps[:, :3], axis=1)
    middles = travel.cumsum() - travel / 2
    kernel = np.exp(-np.abs(middles[:, None] - middles) / length) if length else np.eye(25)
    draws = rng.multivariate_normal(np.zeros(25), kernel, (1500, 6)).swapaxes(1, 2) * deviation
    point = np.array([2.0, 18.0, 0.0])
    ends = [transform_points(chain_steps(steps + draw, PIVOT)[-1], point) for draw in draws]
    jacobian = point_jacobian(transform_points(errors.poses[-1], point))
    predicted = jacobian @ errors.twist_covariance[-1] @ jacobian.T
    np.testing.assert_allclose(
        np.linalg.eigvals(np.linalg.solve(predicted, np.cov(ends, rowvar=False))).real, 1, atol=0.15
    )


@pytest.mark.parametrize("readings", [None, TrackerReadings(np.arange(0, 151, 2), 1.0, 0.01)])
def test_both_routes_to_a_covariance_agree(readings):
    free = straight(lambda steps: ErrorSource(np.full_like(steps, 0.003), 4.0))
    errors = PoseErrors(free.poses, PIVOT, free.sources, readings)
    weights = np.zeros((151, 6, 6))
    weights[90] = np.eye(6)
    np.testing.assert_allclose(errors.covariance_of(weights), errors.twist_covariance[90], atol=1e-8)


def test_an_error_of_scale_stretches_only_what_lies_along_the_sweep():
    errors = straight(lambda steps: ErrorSource(0.1 * steps, WHOLE_SWEEP))
    along = measure_distance(errors, OUTLINE, np.array([(5, 5, 15.0), (5, 5, 25.0)]))
    across = measure_distance(errors, OUTLINE, np.array([(5, 5, 25.0), (15, 5, 25.0)]))
    assert (along.value, along.deviation) == pytest.approx((10, 1), rel=0.01)
    assert across.deviation == pytest.approx(0.1)  # the pixel size's 1% alone
    assert along.interval == pytest.approx((8.03, 11.97), abs=0.01)
    assert not along.touches_edge
    assert measure_distance(errors, OUTLINE, np.array([(5, 5, 15.0), (5, 5, 33.0)])).touches_edge


def test_a_volume_is_as_uncertain_as_the_scale():
    errors = straight(lambda steps: ErrorSource(0.1 * steps, WHOLE_SWEEP))
    found = measure_volume(errors, OUTLINE, ball((15, 10, 15), 6))
    assert found.value == pytest.approx(4 / 3 * np.pi * 0.216, rel=0.02)
    assert found.deviation / found.value == pytest.approx(np.hypot(0.1, 0.02), rel=0.01)
    assert not found.touches_edge


@pytest.mark.parametrize("centre", [(15, 10, 25), (15, 10, 5), (25, 10, 15), (15, 15, 15)])
def test_a_segment_at_the_edge_of_the_scan_is_flagged(centre):
    errors = straight(lambda steps: ErrorSource(0.1 * steps, WHOLE_SWEEP))
    assert measure_volume(errors, OUTLINE, ball(centre, 5)).touches_edge


def test_an_empty_segment_is_refused():
    with pytest.raises(InputError, match="empty"):
        measure_volume(straight(lambda steps: ErrorSource(steps, 0)), OUTLINE, ball((-9, -9, -9), 1))
