"""Steps out of the plane from the speckle, with their errors."""

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate, advance_error
from FreehandSpeckleTrackingLib.out_of_plane.joint.diagnostics import (
    error_inflation,
    judge_directions,
    judge_speckle,
    turning_inflation,
)
from FreehandSpeckleTrackingLib.out_of_plane.joint.error_model import error_sources
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.schedule import fit_steps, refine
from FreehandSpeckleTrackingLib.out_of_plane.joint.tilt_drift import without_drift
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress


def estimate(
    seen: Observations,
    pace: Array,
    model: SpeckleModel,
    processed: float,
    direction_prior: Array,
    progress: Progress,
) -> Estimate:
    """For each step between frames, `pace` is its rough length and `direction_prior` the cost of its being
    backwards. `processed` is as in `Processing`.
    """
    direction_prior = seen.between_keys(direction_prior)
    fit = fit_steps(seen, model, direction_prior, progress)
    doubt, reasons = judge_directions(fit, direction_prior)
    reasons += judge_speckle(fit)
    inflation = error_inflation(fit)
    fit, shrinkage = _steady(fit, error_sources(model, fit.steps[:, 0], inflation, processed))
    inflation = np.hypot(inflation, turning_inflation(fit))
    # Frames before the first key and after the last move as the nearest keys do, at their own pace.
    key = np.clip(np.searchsorted(seen.keys, np.arange(len(pace)), "right") - 1, 0, len(fit.steps) - 1)
    pace = pace + 1e-6
    steps = fit.steps[key] * np.minimum(pace / seen.between_keys(pace)[key], 1)[:, None]
    steps *= model.gain * (-1 if steps[:, 0].sum() < 0 else 1)
    scatter, *lasting = error_sources(model, steps[:, 0], inflation, processed)
    haste = np.maximum(np.abs(steps[:, 0]) / model.width - thresholds.FAST_SPECKLE, 0)
    sources = (
        scatter,
        *(_at_the_pivot(fit, source.deviation * shrinkage, source.length) for source in lasting),
        advance_error(2 * np.sqrt(doubt[key]) * steps[:, 0], thresholds.TISSUE_LENGTH),
        advance_error(thresholds.FAST_SPECKLE_ERROR * haste * steps[:, 0], WHOLE_SWEEP),
    )
    # The last keys lack some of their partners, so they show the last key that has them all.
    shown = np.minimum(np.append(key, key[-1]), max(len(fit.used) - seen.lags[-1], 0))
    return Estimate(steps, sources, seen.grid, fit.used[shown], tuple(reasons))


def _steady(fit: JointFit, sources: list[ErrorSource]) -> tuple[JointFit, Array]:
    """Refit without the drift in tilt and yaw that a hand is unlikely to have made.

    Also returns the factors by which that shrinks the lasting errors of a step's six parts.
    """
    (scatter, *lasting), shrinkage, steps = sources, np.ones(6), fit.steps.copy()
    for part, column in [(1, 3), (2, 4)]:
        drifts = [(source.deviation[:, column], source.length) for source in lasting]
        steps[:, part], shrinkage[column] = without_drift(
            steps[:, part], np.abs(steps[:, 0]), scatter.deviation[:, column], drifts
        )
    steps[:, 0] += (fit.steps - steps) @ _centroid(fit)
    return refine(fit.with_steps(steps), 1, tilt=False, select=True), shrinkage


def _centroid(fit: JointFit) -> Array:
    """How far the middle of the useful patches leaves the plane per unit of (tz, tilt, yaw)."""
    return np.average(fit.seen.grid.elevation_basis, axis=0, weights=fit.influence.sum(axis=0) + TINY)


def _at_the_pivot(fit: JointFit, deviation: Array, length: float) -> ErrorSource:
    """The patches measure the advance of their own centroid, so errors of angle reach the image's middle."""
    arms = _centroid(fit)
    deviation[:, 2] = np.copysign(np.linalg.norm(deviation[:, OUT_OF_PLANE] * arms, axis=1), deviation[:, 2])
    return ErrorSource(deviation, length)
