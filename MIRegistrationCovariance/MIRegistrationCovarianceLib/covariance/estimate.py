"""The three covariances of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import Z_95
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.covariance.degeneracy import loose_motions
from MIRegistrationCovarianceLib.covariance.minimum_variance_bound import bound_information
from MIRegistrationCovarianceLib.covariance.noise import at_least, score_noise
from MIRegistrationCovarianceLib.covariance.spatial_misfit import estimate_misfit
from MIRegistrationCovarianceLib.metric.local_correlation import LocalFit
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.bfgs import probed_curvature
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.transform.parameters import from_matrix, matrix_derivatives


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Matrices are over the pose's steps."""

    covariances: dict[str, Array]
    loose_motions: Array
    local_misfit: float
    largest_error: float  # mm; a 95% error that reaches this is not determined


def parameter_covariances(covariances: dict[str, Array], fit: Fit, centre: Array) -> dict[str, Array]:
    """From covariances of the fit's steps to those of the reported parameters, which turn about `centre`."""
    matrix, dof = fit.pose.moving_to_fixed, fit.objective.dof
    by_parameter = matrix_derivatives(from_matrix(matrix, centre, dof), centre).reshape(dof, -1)
    by_step = (fit.pose.generators(dof) @ matrix).reshape(dof, -1)
    change = np.linalg.lstsq(by_parameter.T, by_step.T, rcond=None)[0]
    changed = {kind: change @ covariance @ change.T for kind, covariance in covariances.items()}
    return {kind: (covariance + covariance.T) / 2 for kind, covariance in changed.items()}


def estimate_uncertainty(
    pyramid: Pyramid, fit: Fit, is_resisted: Callable[[Fit, Array], bool] = lambda fit, step: False
) -> Uncertainty:
    """`is_resisted` may clear a step that the fit barely resists, by other evidence."""
    curvature, misfit = fit.curvature(), estimate_misfit(fit)
    information = bound_information(fit, pyramid.images)
    of_noise = fit.window_scatter if isinstance(fit, LocalFit) else score_noise(fit, pyramid.noise(fit.pose))
    inverse_hessian = _inverse(curvature, fit.step_metric)
    # The formula leaves out the overlap's edge and any misfit, and the differences include ripples.
    probed = probed_curvature(fit, inverse_hessian @ fit.scatter @ inverse_hessian)
    inverse_hessian = _inverse((curvature + probed) / 2, fit.step_metric)
    rounding = 1e-10 * np.linalg.inv(fit.step_metric)  # keeps the covariance invertible for noiseless images
    noise = inverse_hessian @ of_noise @ inverse_hessian + rounding
    # Misfit shifts the optimum further than noise does, so the sandwich averages the Hessian at the optimum
    # with the blocks' broader one.
    broad = (curvature + misfit.hessian) / 2
    broad_inverse = _inverse(broad, fit.step_metric)
    total = at_least(broad_inverse @ misfit.score_covariance @ broad_inverse, noise) + _grid_error(
        pyramid, fit
    )
    # What little holds a loose motion may be a bias field or an artefact that stays with the scanner.
    loose = loose_motions(fit, (curvature + broad) / 2)
    if all(is_resisted(fit, step) for step in loose.T):
        loose = loose[:, :0]
    # An error bar of half the image's diagonal reaches past it, so none is let grow much beyond that.
    largest = min(float(np.linalg.norm(image.grid.size * image.grid.spacing)) for image in pyramid.images) / 2
    unknown = (largest / Z_95) ** 2
    total += unknown * loose @ loose.T
    covariances = {"total": total, "noise": noise, "bound": _inverse(information, fit.step_metric)}
    capped = {
        kind: _at_most(covariance, unknown, fit.step_metric) for kind, covariance in covariances.items()
    }
    return Uncertainty(capped, loose, misfit.local, largest)


def _at_most(covariance: Array, limit: float, metric: Array) -> Array:
    """With no motion's mean squared displacement over `limit` mm²."""
    variances, motions = eigh(metric @ covariance @ metric, metric)
    return covariance - (motions * (variances - limit).clip(0)) @ motions.T


def _inverse(information: Array, metric: Array) -> Array:
    """Directions with no information get a huge variance, not a negative or infinite one."""
    values, vectors = eigh(information, metric)
    return (vectors / values.clip(1e-5 * max(values[-1], 1e-9))) @ vectors.T


def _grid_error(pyramid: Pyramid, fit: Fit) -> Array:
    covariance = np.zeros((fit.objective.dof,) * 2)
    to_fixed = (
        fit.pose.sampled_to_fixed,
        fit.pose.sampled_to_fixed @ np.linalg.inv(fit.pose.sampled_to_interpolated),
    )
    for image, matrix, locks in zip(pyramid.images, to_fixed, pyramid.locks(fit.pose), strict=True):
        edges = (matrix @ image.grid.to_ras)[:3, :3] * np.interp(locks, (0, 1), thresholds.GRID_ERRORS)
        covariance[:3, :3] += edges @ edges.T
    return covariance
