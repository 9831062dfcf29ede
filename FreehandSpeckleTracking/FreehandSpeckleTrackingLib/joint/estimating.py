"""The joint method from end to end, as `track` calls it."""

import numpy as np

from FreehandSpeckleTrackingLib.estimate import Estimate
from FreehandSpeckleTrackingLib.following import Course
from FreehandSpeckleTrackingLib.joint.error_model import error_sources
from FreehandSpeckleTrackingLib.joint.fitting import fit_steps
from FreehandSpeckleTrackingLib.joint.grip import without_drift
from FreehandSpeckleTrackingLib.joint.judging import difficulty, doubts
from FreehandSpeckleTrackingLib.joint.model import JointModel
from FreehandSpeckleTrackingLib.joint.observing import Observations
from FreehandSpeckleTrackingLib.uncertainty import ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress


def estimate(
    course: Course, seen: Observations, model: JointModel, leanings: Array, progress: Progress
) -> Estimate:
    """`leanings` is other evidence on each of the course's steps: the cost of its being backwards."""
    leanings = np.add.reduceat(leanings, seen.keys[:-1])
    fit = fit_steps(seen, model.regime, model.widths, model.nominal, leanings, progress)
    key = np.searchsorted(seen.keys, np.arange(len(course.pace)), "right") - 1
    pace = course.pace + 1e-6
    steps = fit.steps[key] * (pace / np.bincount(key, pace)[key])[:, None]
    steps *= -1 if steps[:, 0].sum() < 0 else 1
    scatter, *lasting = error_sources(model, steps[:, 0], difficulty(fit))
    shrinkage = np.ones(6)
    if model.regime.sees_tilt:
        # The patches measured the advance of their own centroid, which must stay as it is.
        centroid = np.average(seen.grid.elevation_basis, axis=0, weights=fit.influence.sum(axis=0) + 1e-9)
        for part, column in [(1, 3), (2, 4)]:
            drifts = [(source.deviation[:, column], source.length) for source in lasting]
            turns, shrinkage[column] = without_drift(
                steps[:, part], np.abs(steps[:, 0]), scatter.deviation[:, column], drifts
            )
            steps[:, 0] += centroid[part] * (steps[:, part] - turns)
            steps[:, part] = turns
    sources = (scatter, *(ErrorSource(source.deviation * shrinkage, source.length) for source in lasting))
    return Estimate(steps, sources, seen.grid, fit.used[np.append(key, key[-1])], doubts(fit, leanings))
