"""How far a joint fit can be trusted."""

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.out_of_plane.joint.directions import Directions
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, JointFit
from ImagePoseLib.arrays import Array

# The fit for which a speckle regime's errors hold as they stand.
_USUAL_VARIETY = 0.1  # spread of the tissue adaptation over patches and windows
_USUAL_INFORMATION = 5000.0  # on the stretch, in a window
_USUAL_SPREAD = 0.7  # the variance of the useful patches' places, over that of all
_NOTABLE_TURNING = 0.09  # its share of the decorrelation
_MOST_ADAPTATION = 0.35  # mean log stretch
_FASTEST = 1.3  # correlation lengths a step
_CONTRADICTION = 10.0  # χ² that mirroring the rest of the sweep would gain
_MOST_DOUBT = 0.08  # share of the travel that is expected to be the wrong way round


def difficulty(fit: JointFit) -> Array:
    """Factors on the regime's six errors: more for unusual tissue, faint speckle and a narrow view."""
    if not fit.regime.speckle:
        return np.ones(6)
    mean, variance = _adaptation(fit)
    variety = (variance + mean**2 / 4) / _USUAL_VARIETY**2
    faintness = _USUAL_INFORMATION / (fit.influence.sum(axis=1).mean() + 1)
    arms = fit.seen.grid.elevation_basis[:, 1:]
    spread = np.cov(arms.T, aweights=fit.influence.sum(axis=0) + 1e-9, ddof=0).diagonal()
    tilt, yaw = np.clip(_USUAL_SPREAD * arms.var(axis=0) / (spread + 1e-9), 1, 20)
    return np.sqrt((variety + faintness) / 2) * np.array([1, 1, 1, tilt, yaw, 1])


def turning_difficulty(fit: JointFit) -> float:
    """A further factor, to add in quadrature, for decorrelation that was put down to turning."""
    sums, shortest = pair_sums(fit.steps, fit.seen.lags), np.s_[:, :: len(fit.seen.lags)]
    whole = along = 1e-12
    for window in range(len(fit.curves)):
        apart = fit.separations(window, sums)
        whole, along = whole + apart.squared[shortest].sum(), along + np.square(apart.along[shortest]).sum()
    return float(1 - along / whole) / _NOTABLE_TURNING


def judge_directions(fit: JointFit, leanings: Array) -> tuple[Array, list[str]]:
    """The probability that each step's sign is wrong, and any reason to distrust the signs."""
    directions, lengths = Directions(fit), np.abs(fit.steps[:, 0])
    _, doubt = directions.weigh(fit.steps * (-1 if fit.steps[:, 0].sum() < 0 else 1), leanings)
    contradicted = fit.regime.speckle and directions.margins(fit.steps).min(initial=0) < -_CONTRADICTION
    if contradicted or 2 * doubt @ lengths > _MOST_DOUBT * lengths.sum():
        return doubt, [
            "The pictures do not show for sure whether the probe turned back, so part of the volume may be "
            "folded over. Sweep again in one direction, without pausing or rocking the probe."
        ]
    return doubt, []


def judge_pictures(fit: JointFit) -> list[str]:
    reasons = []
    lengths = np.abs(fit.steps[~fit.seen.blind, 0]) / np.median(fit.widths)
    if lengths[lengths > _FASTEST].sum() > 0.25 * lengths.sum():
        reasons.append(
            "Much of the sweep is too fast to measure well. Sweep again at half the speed or less."
        )
    if abs(_adaptation(fit)[0]) > _MOST_ADAPTATION:
        reasons.append(
            "The speckle is much finer or coarser than the calibration's. Check that the probe, frequency, "
            "focus and smoothing are the same, or calibrate on a tracked or measured sweep of this tissue."
        )
    return reasons


def _adaptation(fit: JointFit) -> tuple[float, float]:
    """The mean and variance of the stretch that the tissue was given."""
    weights = fit.influence / (1 + fit.influence * fit.regime.freedom[STRETCH] ** 2) + 1e-9
    mean = np.average(fit.expected[..., STRETCH], weights=weights)
    return float(mean), float(np.average((fit.expected[..., STRETCH] - mean) ** 2, weights=weights))
