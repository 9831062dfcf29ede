"""The schedule of the joint fit: a start, the signs of the steps, then refinement with tissue adaptation."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.joint.directions import Directions
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, WINDOW, JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.tissue_adaptation import stretch
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress

_HELD = 1e-9  # the damping of a part of a step that must not change


def fit_steps(
    seen: Observations, model: SpeckleModel, direction_prior: Array, progress: Progress
) -> JointFit:
    """`direction_prior` is the cost of each step between keys being backwards."""
    fit = start_fit(seen, thresholds.CURVE_DEVIATION, model.widths)
    for attempt in range(2):
        progress(0.25 * attempt, "Placing frames")
        fit = refine(find_directions(fit, direction_prior), 2)
    for attempt in range(2):
        progress(0.5 + attempt / 5, "Placing frames")
        fit = _mend_directions(fit, direction_prior)
        fit = refine(fit.expecting(STRETCH, stretch(fit, model.nominal)), 1, select=True)
    return fit


def start_fit(seen: Observations, prior_deviation: tuple[float, float, float], widths: Array) -> JointFit:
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
    used = np.zeros_like(seen.echo)
    return _pool_curves(JointFit(seen, prior_deviation, widths, steps, curves, 0 * curves, influence, used))


def refine(
    fit: JointFit, rounds: int, *, advance: bool = True, tilt: bool = True, select: bool = False
) -> JointFit:
    free = thresholds.STEP_DAMPING * np.median(fit.widths) / fit.seen.grid.reach
    for _ in range(rounds):
        fit = _pool_curves(fit.improved(np.where([advance, tilt, tilt], free, _HELD), select=select))
    return fit


def find_directions(fit: JointFit, direction_prior: Array) -> JointFit:
    """Restart the steps whose direction the pattern across lags contradicts."""
    directions = Directions(fit)
    steps = directions.signed(directions.unsigned_steps(), direction_prior)
    basis = fit.seen.grid.elevation_basis
    agreement = np.vecdot(steps @ basis.T, fit.steps @ basis.T)
    sign = -1 if np.sign(agreement).sum() < 0 else 1
    return fit.with_steps(np.where(sign * agreement[:, None] > 0, sign * fit.steps, steps))


def _mend_directions(fit: JointFit, direction_prior: Array) -> JointFit:
    """Search again with the fitted steps, which are cleaner, if they show a wrong turn."""
    directions = Directions(fit)
    if directions.margins(fit.steps).min(initial=0) >= 0:
        return fit
    steps = directions.signed(fit.steps * np.where(fit.steps[:, :1] < 0, -1, 1), direction_prior)
    changed = abs(np.sign(steps[:, 0] * fit.steps[:, 0]).sum()) < np.count_nonzero(steps[:, 0])
    return refine(fit.with_steps(steps), 2 if changed else 0)


def _pool_curves(fit: JointFit) -> JointFit:
    """Each patch's top and floor are expected to be like those of its time and its depth."""
    shape = (len(fit.curves), *fit.seen.grid.layout, -1)
    values = fit.curves[..., :STRETCH].reshape(shape)
    weights = np.sqrt(fit.influence).reshape(shape) + TINY
    totals = (
        ndimage.uniform_filter1d(part.sum(axis=(1, 2)), 3, axis=0) for part in (values * weights, weights)
    )
    pooled = np.divide(*totals)[:, None, None]
    pooled = pooled + np.average(values - pooled, (0, 2), weights + 0 * values, keepdims=True)
    return fit.expecting(np.s_[:STRETCH], np.broadcast_to(pooled, values.shape).reshape(len(values), -1, 2))
