"""How far a joint fit can be trusted."""

import numpy as np

from FreehandSpeckleTrackingLib.errors import FOLDED
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.joint.directions import Directions
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, JointFit
from ImagePoseLib.arrays import Array


def error_inflation(fit: JointFit) -> Array:
    """Factors on the speckle's six errors: more for unusual tissue, faint speckle and a narrow view."""
    mean, variance = _adaptation(fit)
    variety = (variance + mean**2 / 4) / thresholds.USUAL_VARIETY**2
    faintness = thresholds.USUAL_INFORMATION / (fit.influence.sum(axis=1).mean() + 1)
    arms = fit.seen.grid.elevation_basis[:, 1:]
    spread = np.cov(arms.T, aweights=fit.influence.sum(axis=0) + TINY, ddof=0).diagonal()
    tilt, yaw = np.clip(thresholds.USUAL_SPREAD * arms.var(axis=0) / (spread + TINY), 1, 20)
    return np.sqrt((variety + faintness) / 2) * np.array([1, 1, 1, tilt, yaw, 1])


def turning_inflation(fit: JointFit) -> float:
    """A further factor, to add in quadrature, for decorrelation that was put down to turning."""
    sums, shortest = pair_sums(fit.steps, fit.seen.lags), np.s_[:, :: len(fit.seen.lags)]
    whole = along = TINY
    for window in range(len(fit.curves)):
        apart = fit.separations(window, sums)
        whole, along = whole + apart.squared[shortest].sum(), along + np.square(apart.along[shortest]).sum()
    return float(1 - along / whole) / thresholds.NOTABLE_TURNING


def judge_directions(fit: JointFit, direction_prior: Array) -> tuple[Array, list[str]]:
    """The probability that each step's sign is wrong, and any reason to distrust the signs."""
    directions, lengths = Directions(fit), np.abs(fit.steps[:, 0])
    _, doubt = directions.weigh(fit.steps * (-1 if fit.steps[:, 0].sum() < 0 else 1), direction_prior)
    contradicted = directions.margins(fit.steps).min(initial=0) < -thresholds.CONTRADICTION
    return doubt, [FOLDED] * bool(contradicted or 2 * doubt @ lengths > thresholds.MOST_DOUBT * lengths.sum())


def judge_speckle(fit: JointFit) -> list[str]:
    if abs(_adaptation(fit)[0]) <= thresholds.MOST_ADAPTATION:
        return []
    return [
        "The speckle is much finer or coarser than the calibration's. Check that the probe, frequency, "
        "focus and smoothing are the same, or calibrate on a tracked or measured sweep of this tissue."
    ]


def _adaptation(fit: JointFit) -> tuple[float, float]:
    """The mean and variance of the stretch that the tissue was given."""
    weights = fit.influence / (1 + fit.influence * fit.prior_deviation[STRETCH] ** 2) + TINY
    mean = np.average(fit.expected[..., STRETCH], weights=weights)
    return float(mean), float(np.average((fit.expected[..., STRETCH] - mean) ** 2, weights=weights))
