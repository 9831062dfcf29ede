"""The fast formulas against plain ones."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib.covariance.spatial_misfit import _gaussian_terms
from MIRegistrationCovarianceLib.image.interpolation import trilinear
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.optimisation.bfgs import probed_curvature
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine
from MIRegistrationCovarianceLib.optimisation.pyramid import build_pyramid
from MIRegistrationCovarianceLib.transform.pose import Pose
from Testing.MIRegistrationCovariance.heads import small_pair


@cache
def small_fit(dof):
    fixed, moving, truth = small_pair()
    pyramid = build_pyramid(fixed, moving, None, None, 0)
    return fit_fine(pyramid, pyramid.pose(truth), dof)


@pytest.mark.parametrize("count", [1, 999, 100_001])
def test_products_in_pieces_equal_whole_ones(count):
    rng = np.random.default_rng(count)
    matrix, columns = rng.random((9, 12)), rng.random((12, count), np.float32)
    np.testing.assert_allclose(times(matrix, columns), matrix @ columns, rtol=1e-5)
    np.testing.assert_allclose(inner(columns[:5], columns), columns[:5].astype(float) @ columns.T, rtol=1e-4)


def test_interpolation_and_its_gradient_equal_scipys_inside_and_past_the_edges():
    rng = np.random.default_rng(0)
    values = rng.random((5, 6, 7), np.float32)
    indices = (rng.integers(-2, 9, (3, 500)) + rng.uniform(0.1, 0.9, (3, 500))).astype(np.float32)
    found, gradients = np.empty(500, np.float32), np.empty((3, 500), np.float32)
    trilinear(values, indices, found, gradients)

    def plain(at):
        return ndimage.map_coordinates(values, at[::-1], order=1, mode="nearest")

    np.testing.assert_allclose(found, plain(indices), atol=1e-5)
    for gradient, step in zip(gradients, 0.05 * np.eye(3)[:, :, None], strict=True):
        np.testing.assert_allclose(gradient, (plain(indices + step) - plain(indices - step)) / 0.1, atol=1e-4)


@pytest.mark.parametrize("rank", [0, 5, 40])
def test_one_reduction_gives_the_likelihood_at_every_size(rank):
    rng = np.random.default_rng(rank)
    root, observed, sizes = (
        rng.standard_normal((40, rank)),
        rng.standard_normal(40),
        np.geomspace(1e-3, 1e3, 7),
    )
    covariances = np.eye(40) + sizes[:, None, None] * (root @ root.T)
    log_determinants, residuals = _gaussian_terms(root @ root.T, observed, sizes)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(covariances)[1], atol=1e-6)
    np.testing.assert_allclose(residuals, np.linalg.inv(covariances) @ observed @ observed, rtol=1e-6)


@pytest.mark.parametrize("dof", [6, 9])
def test_the_curvature_by_formula_is_that_by_differences_in_every_direction(dof):
    fit = small_fit(dof)
    probed = probed_curvature(fit, 0.03**2 * np.linalg.inv(fit.step_metric))
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(probed, fit.curvature())).real, 1, atol=0.25)


@pytest.mark.parametrize("fixed_is_sampled", [True, False])
def test_many_scaling_steps_leave_no_shear(fixed_is_sampled):
    rng = np.random.default_rng(0)
    pose = Pose(rigid_matrix((5, -3, 8), (1, 2, 0.5)), fixed_is_sampled, np.array([10.0, 20, -30]))
    for step in rng.normal(0, 0.05, (500, 9)):
        pose = pose.stepped(step)
    axes = pose.moving_to_fixed[:3, :3] / pose.scales
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-9)
