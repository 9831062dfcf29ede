"""Local correlation's derivatives against differences."""

from functools import cache

import numpy as np
import pytest

from MIRegistrationCovarianceLib.optimisation.bfgs import probed_curvature
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine
from MIRegistrationCovarianceLib.optimisation.pyramid import build_pyramid
from Testing.MIRegistrationCovariance.heads import small_pair


@cache
def small_fit(metric):
    fixed, moving, truth = small_pair()
    pyramid = build_pyramid(fixed, moving, None, None, 0).for_metric(metric)
    return fit_fine(pyramid, pyramid.pose(truth), 6)


def test_the_score_is_the_slope_of_the_similarity():
    best = small_fit("local")
    units = 1 / np.sqrt(np.diag(best.step_metric))
    fit = best.objective.at(best.pose.stepped(0.7 * units))
    ahead, behind = (
        np.array([fit.objective.at(fit.pose.stepped(step)).similarity for step in np.diag(side * units)])
        for side in (0.05, -0.05)
    )
    np.testing.assert_allclose((ahead - behind) / 0.1, fit.score * units, rtol=0.03)


def test_the_curvature_by_formula_is_near_that_by_differences():
    fit = small_fit("local")
    probed = probed_curvature(fit, 0.1**2 * np.linalg.inv(fit.step_metric))
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(probed, fit.curvature())).real, 1, atol=0.4)


@pytest.mark.parametrize("metric", ["global", "local"])
def test_the_points_terms_add_up_to_the_score_and_curvature_of_a_shift(metric):
    fit = small_fit(metric)
    shifts = np.linalg.solve(fit.pose.sampled_to_interpolated, fit.pose.derivatives(3))[:, :3, 3]
    hessian = shifts @ fit.point_hessians.sum(axis=2, dtype=float) @ shifts.T
    np.testing.assert_allclose(
        (hessian + hessian.T) / 2, fit.held_curvature()[:3, :3], atol=1e-4 * hessian.max()
    )
    np.testing.assert_allclose(shifts @ fit.point_scores.sum(axis=1, dtype=float), fit.score[:3], atol=1e-6)
