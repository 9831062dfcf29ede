"""The joint method from end to end, as `track` calls it."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE
from FreehandSpeckleTrackingLib.in_plane.motion import Course
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.out_of_plane.joint.diagnostics import (
    difficulty,
    judge_directions,
    judge_pictures,
    turning_difficulty,
)
from FreehandSpeckleTrackingLib.out_of_plane.joint.error_model import TISSUE_LENGTH, error_sources
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.schedule import fit_steps, refine
from FreehandSpeckleTrackingLib.out_of_plane.joint.tilt_drift import without_drift
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress

_ADVANCE = np.eye(6)[2]
_BLENDING_ERROR = 0.7  # relative error of length per log of the nulls' lost depth
_MOST_FILLING = 0.25


def estimate(
    course: Course, seen: Observations, model: JointModel, leanings: Array, progress: Progress
) -> Estimate:
    """`leanings` is other evidence on each of the course's steps: the cost of its being backwards."""
    leanings = np.add.reduceat(leanings, seen.keys[:-1])
    fit = fit_steps(seen, model.regime, model.widths, model.nominal, leanings, progress)
    doubt, reasons = judge_directions(fit, leanings)
    reasons += judge_pictures(fit) + _judge_averaging(course, model)
    hardship = difficulty(fit)
    shrinkage = _steady(fit, error_sources(model, fit.steps[:, 0], hardship)) if model.regime.speckle else 1.0
    hardship = np.hypot(hardship, turning_difficulty(fit))
    key = np.searchsorted(seen.keys, np.arange(len(course.pace)), "right") - 1
    pace = course.pace + 1e-6
    steps = fit.steps[key] * (pace / np.bincount(key, pace)[key])[:, None]
    steps *= -1 if steps[:, 0].sum() < 0 else 1
    gain, exponent = model.response
    steps *= gain * speeds(course, steps[:, 0])[:, None] ** exponent
    scatter, *lasting = error_sources(model, steps[:, 0], hardship)
    sources = [
        scatter,
        *(_at_the_pivot(fit, source.deviation * shrinkage, source.length) for source in lasting),
    ]
    sources += [
        ErrorSource(np.outer(2 * np.sqrt(doubt[key]) * steps[:, 0], _ADVANCE), TISSUE_LENGTH),
        ErrorSource(
            np.outer(_BLENDING_ERROR * _filled_in(course, model) * steps[:, 0], _ADVANCE), WHOLE_SWEEP
        ),
    ]
    notable = tuple(source for source in sources if np.abs(source.deviation).sum() > 1e-3)
    # The last keys lack some of their partners, so they show the last key that has them all.
    shown = np.minimum(np.append(key, key[-1]), max(len(fit.used) - seen.lags[-1], 0))
    return Estimate(steps, notable, seen.grid, fit.used[shown], tuple(reasons))


def speeds(course: Course, advance: Array) -> Array:
    """Unsigned mm a frame, over a few frames."""
    return ndimage.uniform_filter1d(np.abs(advance) / course.durations, 7, mode="nearest") + 1e-3


def _steady(fit: JointFit, sources: list[ErrorSource]) -> Array:
    """Refit without the drift in tilt and yaw that a hand is unlikely to have made.

    Returns the factors by which that shrinks the lasting errors of a step's six parts.
    """
    (scatter, *lasting), shrinkage = sources, np.ones(6)
    measured = fit.steps @ _centroid(fit)
    for part, column in [(1, 3), (2, 4)]:
        drifts = [(source.deviation[:, column], source.length) for source in lasting]
        fit.steps[:, part], shrinkage[column] = without_drift(
            fit.steps[:, part], np.abs(fit.steps[:, 0]), scatter.deviation[:, column], drifts
        )
    fit.steps[:, 0] += measured - fit.steps @ _centroid(fit)
    refine(fit, 1, tilt=False, select=True)
    return shrinkage


def _centroid(fit: JointFit) -> Array:
    """How far the middle of the useful patches leaves the plane per unit of (tz, tilt, yaw)."""
    return np.average(fit.seen.grid.elevation_basis, axis=0, weights=fit.influence.sum(axis=0) + 1e-9)


def _at_the_pivot(fit: JointFit, deviation: Array, length: float) -> ErrorSource:
    """The patches measure the advance of their own centroid, so errors of angle reach the image's middle."""
    arms = _centroid(fit)
    deviation[:, 2] = np.copysign(np.linalg.norm(deviation[:, OUT_OF_PLANE] * arms, axis=1), deviation[:, 2])
    return ErrorSource(deviation, length)


def _filled_in(course: Course, model: JointModel) -> float:
    """The log of how much shallower the speckle's nulls are than in the calibration."""
    if not (model.regime.speckle and 0 < course.null_depth < model.null_depth < 3 * course.null_depth):
        return 0.0  # a larger change is one of units, such as 16 bits to 8
    return max(float(np.log(model.null_depth / course.null_depth)) - 0.02, 0.0)


def _judge_averaging(course: Course, model: JointModel) -> list[str]:
    if not model.regime.speckle or (course.first_lag == 1 and _filled_in(course, model) < _MOST_FILLING):
        return []
    return [
        "The scanner blends frames, or shows less contrast, than in the calibration. Switch off compound "
        "imaging and persistence, or calibrate on a tracked or measured freehand sweep with these settings."
    ]
