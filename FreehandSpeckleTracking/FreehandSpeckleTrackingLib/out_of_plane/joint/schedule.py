"""The schedule of the joint fit: a start, the signs of the steps, then refinement with tissue adaptation."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.out_of_plane.joint.directions import Directions
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, WINDOW, JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import Regime
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.tissue_adaptation import stretch
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress

_HELD = 1e-9  # the mobility of a part of a step that must not change


def fit_steps(
    seen: Observations, regime: Regime, widths: Array, nominal: Array, leanings: Array, progress: Progress
) -> JointFit:
    """`nominal` holds the calibration's sharpness; `leanings` the cost of each step being backwards."""
    fit = start_fit(seen, regime, widths)
    for attempt in range(2):
        progress(0.25 * attempt, "Placing frames")
        find_directions(fit, leanings)
        refine(fit, 2)
    for attempt in range(2):
        progress(0.5 + attempt / 5, "Placing frames")
        if _mend_directions(fit, leanings):
            refine(fit, 2)
        fit.expected[..., STRETCH] = stretch(fit, nominal)
        refine(fit, 1, select=True)
    return fit


def start_fit(seen: Observations, regime: Regime, widths: Array) -> JointFit:
    """No steps yet, and a first guess at the curves from the two shortest lags and the longest."""
    starts = np.arange(0, len(seen.correlation), WINDOW)
    counts = np.add.reduceat(np.isfinite(seen.correlation), starts, dtype=int)
    means = np.add.reduceat(np.nan_to_num(seen.correlation), starts) / np.maximum(counts, 1)
    floor = np.clip(0.7 * means[:, -1], 0, 0.5)
    near, next_nearest = (np.clip(means[:, lag] - floor, 0.02, 1) for lag in (0, 1))
    top = near * np.clip(near / next_nearest, 1, 3) ** (
        seen.lags[0] ** 2 / (seen.lags[1] ** 2 - seen.lags[0] ** 2)
    )
    curves = np.stack([np.clip(floor + top, 0, 1), floor, 0 * floor], axis=-1)
    influence = np.add.reduceat(seen.echo**2, starts) * near**2
    steps = np.zeros((len(seen.durations), 3))
    fit = JointFit(seen, regime, widths, steps, curves, 0 * curves, influence, np.zeros_like(seen.echo))
    _pool_curves(fit)
    return fit


def refine(
    fit: JointFit, rounds: int, *, advance: bool = True, tilt: bool = True, select: bool = False
) -> None:
    tilt = tilt and fit.regime.speckle
    mobility = np.where([advance, tilt, tilt], 0.3 * np.median(fit.widths) / fit.seen.grid.reach, _HELD)
    for _ in range(rounds):
        fit.improve(mobility, select=select)
        _pool_curves(fit)


def find_directions(fit: JointFit, leanings: Array) -> None:
    """Restart the steps whose direction the pattern across lags contradicts."""
    directions = Directions(fit)
    steps = directions.signed(directions.unsigned_steps(), leanings)
    basis = fit.seen.grid.elevation_basis
    agreement = np.vecdot(steps @ basis.T, fit.steps @ basis.T)
    if np.sign(agreement).sum() < 0:
        fit.steps, agreement = -fit.steps, -agreement
    fit.steps = np.where(agreement[:, None] > 0, fit.steps, steps)


def _mend_directions(fit: JointFit, leanings: Array) -> bool:
    """Search again with the fitted steps, which are cleaner, if they show a wrong turn. True if one did."""
    directions = Directions(fit)
    if directions.margins(fit.steps).min(initial=0) >= 0:
        return False
    lengths = fit.steps * np.where(fit.steps[:, :1] < 0, -1, 1)
    steps = directions.signed(lengths, leanings)
    changed = abs(np.sign(steps[:, 0] * fit.steps[:, 0]).sum()) < np.count_nonzero(steps[:, 0])
    fit.steps = steps
    return changed


def _pool_curves(fit: JointFit) -> None:
    """Each patch's top and floor lean towards those of its time and, for speckle, of its depth."""
    shape = (len(fit.curves), *fit.seen.grid.layout, -1)
    values = fit.curves[..., :STRETCH].reshape(shape)
    weights = np.sqrt(fit.influence).reshape(shape) + 1e-9
    totals = (
        ndimage.uniform_filter1d(part.sum(axis=(1, 2)), 3, axis=0) for part in (values * weights, weights)
    )
    pooled = np.divide(*totals)[:, None, None]
    if fit.regime.speckle:
        pooled = pooled + np.average(values - pooled, (0, 2), weights + 0 * values, keepdims=True)
    fit.expected[..., :STRETCH] = np.broadcast_to(pooled, values.shape).reshape(len(values), -1, 2)
