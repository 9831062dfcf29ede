"""The joint method from end to end, as `track` calls it."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.estimate import Estimate
from FreehandSpeckleTrackingLib.following import Course
from FreehandSpeckleTrackingLib.joint.error_model import TISSUE_LENGTH, error_sources
from FreehandSpeckleTrackingLib.joint.fitting import fit_steps
from FreehandSpeckleTrackingLib.joint.grip import without_drift
from FreehandSpeckleTrackingLib.joint.judging import difficulty, judge_directions, judge_speed
from FreehandSpeckleTrackingLib.joint.model import JointModel
from FreehandSpeckleTrackingLib.joint.observing import Observations
from FreehandSpeckleTrackingLib.joint.solver import JointFit
from FreehandSpeckleTrackingLib.uncertainty import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress

_ADVANCE = np.eye(6)[2]


def estimate(
    course: Course, seen: Observations, model: JointModel, leanings: Array, progress: Progress
) -> Estimate:
    """`leanings` is other evidence on each of the course's steps: the cost of its being backwards."""
    leanings = np.add.reduceat(leanings, seen.keys[:-1])
    fit = fit_steps(seen, model.regime, model.widths, model.nominal, leanings, progress)
    doubt, reasons = judge_directions(fit, leanings)
    reasons += judge_speed(fit) + _judge_averaging(course, model)
    key = np.searchsorted(seen.keys, np.arange(len(course.pace)), "right") - 1
    pace = course.pace + 1e-6
    steps = fit.steps[key] * (pace / np.bincount(key, pace)[key])[:, None]
    steps *= -1 if steps[:, 0].sum() < 0 else 1
    gain, exponent = model.response
    steps *= gain * speeds(course, steps[:, 0])[:, None] ** exponent
    sources = error_sources(model, steps[:, 0], np.full(6, difficulty(fit)))
    if model.regime.speckle:
        steps, sources = _steadied(fit, steps, sources)
    # What is left of the scanner's averaging widens the curves by about this share.
    blurring = course.leftover_averaging * np.minimum(course.pace, 1)
    sources += [
        ErrorSource(np.outer(2 * np.sqrt(doubt[key]) * steps[:, 0], _ADVANCE), TISSUE_LENGTH),
        ErrorSource(np.outer(blurring * steps[:, 0], _ADVANCE), WHOLE_SWEEP),
    ]
    notable = tuple(source for source in sources if np.abs(source.deviation).sum() > 1e-3)
    return Estimate(steps, notable, seen.grid, fit.used[np.append(key, key[-1])], tuple(reasons))


def speeds(course: Course, advance: Array) -> Array:
    """Unsigned mm a frame, over a few frames."""
    return ndimage.uniform_filter1d(np.abs(advance) / course.durations, 7, mode="nearest") + 1e-3


def _steadied(fit: JointFit, steps: Array, sources: list[ErrorSource]) -> tuple[Array, list[ErrorSource]]:
    """The steps without the drift in tilt and yaw that a hand is unlikely to have made, and their errors."""
    scatter, *lasting = sources
    steps, shrinkage = steps.copy(), np.ones(6)
    centroid = np.average(fit.seen.grid.elevation_basis, axis=0, weights=fit.influence.sum(axis=0) + 1e-9)
    for part, column in [(1, 3), (2, 4)]:
        drifts = [(source.deviation[:, column], source.length) for source in lasting]
        turns, shrinkage[column] = without_drift(
            steps[:, part], np.abs(steps[:, 0]), scatter.deviation[:, column], drifts
        )
        # The patches measured the advance of their own centroid, which must stay as it is.
        steps[:, 0] += centroid[part] * (steps[:, part] - turns)
        steps[:, part] = turns
    return steps, [scatter, *(ErrorSource(source.deviation * shrinkage, source.length) for source in lasting)]


def _judge_averaging(course: Course, model: JointModel) -> list[str]:
    if not model.regime.speckle or course.first_lag == 1:
        return []
    return [
        "The scanner blends several frames, which the calibration does not allow for. Switch off compound "
        "imaging and persistence, or calibrate on a tracked or measured freehand sweep."
    ]
