import numpy as np
import pytest
from scipy import ndimage

from ImagePoseLib import Volume
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import RADIUS_95
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.covariance.noise import at_least
from MIRegistrationCovarianceLib.image.grid import Grid, apply_operators
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine
from MIRegistrationCovarianceLib.optimisation.pyramid import build_pyramid
from Testing.MIRegistrationCovariance.heads import TARGETS, small_pair, small_result, with_array
from Testing.MIRegistrationCovariance.truth import errors, true_pair


def test_with_gaussian_noise_the_bound_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    clean = ndimage.gaussian_filter(rng.standard_normal((48, 48, 48)), 3)
    clean, deviation = clean / clean.std(), 0.4
    noisy = clean + deviation * rng.standard_normal(clean.shape)
    result = register(Volume(noisy, np.eye(4)), Volume(clean, np.eye(4)))
    gradients = np.reshape(np.gradient(clean)[::-1], (3, -1)).T
    arms = np.indices(clean.shape).reshape(3, -1)[::-1].T - result.centre
    low, high = result.overlap_bounds - result.centre
    jacobian = np.hstack([gradients, np.radians(np.cross(arms, gradients))])
    jacobian = jacobian[((arms >= low) & (arms <= high)).all(axis=1)]
    least_squares = deviation * np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))
    np.testing.assert_allclose(result.deviations("bound"), least_squares, rtol=0.2)


def test_the_noise_covariance_predicts_the_scatter_of_repeated_registrations():
    fixed, moving, truth = small_pair()
    rng = np.random.default_rng(0)

    def rescanned():
        return [with_array(one, one.array + rng.normal(0, 90, one.array.shape)) for one in (fixed, moving)]

    result = register(*rescanned(), metric="global")
    pairs = (build_pyramid(*rescanned(), None, None, 0) for _ in range(40))
    poses = np.array([fit_fine(pair, pair.pose(truth), 6).pose.moving_to_fixed for pair in pairs])
    scatter = transform_points(poses @ np.linalg.inv(truth), TARGETS).var(axis=0, ddof=1).sum(axis=1)
    assert 0.8 < np.sqrt(np.mean(result.rms_error(TARGETS, "noise") ** 2) / scatter.mean()) < 1.25


def test_the_total_covers_errors_from_distortion_which_noise_and_bound_miss():
    inside, squares = {"total": [], "noise": [], "bound": []}, []
    for seed in range(10):
        pair = true_pair(small_pair()[0], seed, distortion=(0.5, 0.8))
        result = register(pair.fixed, pair.moving)
        missed = errors(result.moving_to_fixed, pair.moving_to_fixed, pair.targets)
        predicted = np.trace(result.target_covariance(pair.targets), axis1=1, axis2=2)
        squares.append([predicted.mean(), np.square(missed).sum(axis=1).mean()])
        for kind, found in inside.items():
            whitened = np.linalg.solve(result.target_covariance(pair.targets, kind), missed[:, :, None])
            found.append((whitened[:, :, 0] * missed).sum(axis=1) < RADIUS_95**2)
    assert np.mean(inside["total"]) > 0.8
    assert max(np.mean(inside["noise"]), np.mean(inside["bound"])) < 0.4
    predicted, actual = np.sqrt(np.mean(squares, axis=0))
    assert predicted < 2 * actual


def test_the_total_is_at_least_the_noise_in_every_direction():
    covariance = small_result().covariance
    assert np.linalg.eigvalsh(covariance["total"] - covariance["noise"]).min() > -1e-12


def test_a_covariance_is_raised_only_where_it_is_too_low():
    np.testing.assert_allclose(at_least(np.diag([4.0, 1e-6]), np.diag([1.0, 2e-6])), np.diag([4, 2e-6]))


@pytest.mark.parametrize("resolution", [0.4, 1.0, 6.0])
def test_smoothing_reaches_the_resolution_asked_for_and_moves_nothing(resolution):
    values = np.zeros((41, 41, 41), np.float32)
    values[20, 17, 23] = 1
    grid = Grid(values, np.eye(4), None, np.full(3, 1 / 12)).smoothed(resolution)
    points = transform_points(grid.to_ras, np.indices(grid.values.shape).reshape(3, -1)[::-1].T)
    spread = np.cov(points.T, aweights=grid.values.ravel(), ddof=0)
    np.testing.assert_allclose(np.average(points, 0, grid.values.ravel()), (23, 17, 20), atol=0.02)
    np.testing.assert_allclose(np.diag(spread) + 1 / 12 + grid.spacing**2 / 6, resolution, rtol=0.1)


def test_banded_products_equal_dense_ones():
    rng = np.random.default_rng(0)
    values = rng.random((15, 21, 40), np.float32)
    i, j, k = (np.triu(np.tril(rng.random((n - 2, n), np.float32), 3)) for n in values.shape[::-1])
    dense = np.einsum("kji,ck,bj,ai->cba", values, k, j, i, optimize=True)
    np.testing.assert_allclose(apply_operators(values, (i, j, k)), dense, rtol=1e-5)
