"""The three covariances of a fit."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance.degeneracy import loose_motions
from MIRegistrationCovarianceLib.covariance.minimum_variance_bound import bound_information
from MIRegistrationCovarianceLib.covariance.noise import at_least, score_noise
from MIRegistrationCovarianceLib.covariance.spatial_misfit import estimate_misfit
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.bfgs import curvature_of, probed_curvature
from MIRegistrationCovarianceLib.optimisation.pyramid import Pair
from MIRegistrationCovarianceLib.transform.parameters import from_matrix, matrix_derivatives

_GRID_ERRORS = (0.003, 0.012)  # voxels that interpolation may shift everywhere at once: grids free, locked


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Matrices are over the pose's steps."""

    covariances: dict[str, Array]
    loose_motions: Array
    local_misfit: float

    def of_parameters(self, fit: Fit, centre: Array) -> dict[str, Array]:
        """The covariances of the reported parameters, which turn about `centre`."""
        matrix, dof = fit.pose.moving_to_fixed, fit.objective.dof
        by_parameter = matrix_derivatives(from_matrix(matrix, centre, dof), centre).reshape(dof, -1)
        by_step = (fit.pose.generators(dof) @ matrix).reshape(dof, -1)
        change = np.linalg.lstsq(by_parameter.T, by_step.T, rcond=None)[0]
        changed = {kind: change @ covariance @ change.T for kind, covariance in self.covariances.items()}
        return {kind: (covariance + covariance.T) / 2 for kind, covariance in changed.items()}


def estimate_uncertainty(pair: Pair, fit: Fit) -> Uncertainty:
    curvature, misfit = curvature_of(fit), estimate_misfit(fit)
    of_noise, information = score_noise(fit, pair.noise(fit.pose)), bound_information(fit, pair.scans)
    compliance = _inverse(curvature, fit.metric)
    # The formula leaves out the overlap's edge and any misfit, and the differences include ripples.
    probed = probed_curvature(fit, compliance @ fit.scatter @ compliance)
    compliance = _inverse((curvature + probed) / 2, fit.metric)
    rounding = 1e-10 * np.linalg.inv(fit.metric)  # keeps the covariance invertible for noiseless images
    noise = compliance @ of_noise @ compliance + rounding
    # Misfit moves the optimum far, to where blocks that now pull against their edges have let go.
    broad = (curvature + misfit.stiffness) / 2
    give = _inverse(broad, fit.metric)
    total = at_least(give @ misfit.score_covariance @ give, noise) + _grid_error(pair, fit)
    # What little holds a loose motion may be shading or an artefact that stays with the scanner.
    loose = loose_motions(fit, (curvature + broad) / 2)
    total += pair.coarse_blur**2 * loose @ loose.T
    covariances = {"total": total, "noise": noise, "bound": _inverse(information, fit.metric)}
    return Uncertainty(covariances, loose, misfit.local)


def _inverse(information: Array, metric: Array) -> Array:
    """Directions with no information get a huge variance, not a negative or infinite one."""
    values, vectors = eigh(information, metric)
    return (vectors / values.clip(1e-5 * max(values[-1], 1e-9))) @ vectors.T


def _grid_error(pair: Pair, fit: Fit) -> Array:
    covariance = np.zeros((fit.objective.dof,) * 2)
    to_fixed = fit.pose.anchor_to_fixed, fit.pose.anchor_to_fixed @ np.linalg.inv(fit.pose.anchor_to_other)
    for scan, matrix, locks in zip(pair.scans, to_fixed, pair.locks(fit.pose), strict=True):
        edges = (matrix @ scan.grid.to_ras)[:3, :3] * np.interp(locks, (0, 1), _GRID_ERRORS)
        covariance[:3, :3] += edges @ edges.T
    return covariance
