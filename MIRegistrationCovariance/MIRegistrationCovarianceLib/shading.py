"""Smooth gains that take the coils' shading out of both scans, which would otherwise pull on every edge."""

from itertools import combinations_with_replacement

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.histogram import CELLS
from MIRegistrationCovarianceLib.motion import Pose
from MIRegistrationCovarianceLib.objective import Fit, Objective

_PRIOR = 0.1  # deviation of each term of the log gain
_INDEPENDENT_POINTS = 400  # anatomy is not independent of place, so the points count for few
_LARGEST_LOG_GAIN = 0.5
_ROUNDS = 3


def without_shading(objective: Objective, pose: Pose) -> Fit:
    """The fit with the two quadratic log gains under which the joint histogram is the same everywhere."""
    terms = _quadratics(objective.samples.points)
    logs = np.zeros((2, len(terms)), np.float32)
    fit = unshaded = objective.at(pose)
    for _ in range(_ROUNDS):
        logs += _newton_step(fit, terms, logs)
        fit = objective.with_gains(_gains(logs, terms)).fitted(pose, unshaded.values, unshaded.gradients)
    return fit


def _gains(logs: Array, terms: Array) -> Array:
    return np.exp(np.clip(logs @ terms, -_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _quadratics(points: Array) -> Array:
    centred = points - points.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.square(centred).sum(axis=0).mean())
    terms = np.vstack([centred, [a * b / 2 for a, b in combinations_with_replacement(centred, 2)]])
    return terms - terms.mean(axis=1, keepdims=True)


def _newton_step(fit: Fit, terms: Array, logs: Array) -> Array:
    """The change of the gains. The pose is solved for too, so that they do not explain a misalignment."""
    histogram, weights = fit.histogram, fit.objective.weights
    anchor, other = fit.objective.values, fit.values

    def centred(scores: Array, given: Array) -> Array:
        # Where each tissue lies must not pass for shading.
        cells = (given * (CELLS / 2 - 1)).astype(np.intp)
        means = np.bincount(cells, weights * scores) / (np.bincount(cells, weights) + 1e-30)
        return weights * (scores - means.astype(np.float32)[cells])

    pulls = centred(anchor * histogram.slopes(1, 0), other), centred(other * histogram.slopes(0, 1), anchor)
    score = np.concatenate([terms @ pulls[0], terms @ pulls[1], fit.score])
    of_anchor, of_other = terms * anchor, np.vstack([terms * other, fit.along_steps(fit.gradients)])
    first, mixed, second = (-weights * histogram.slopes(*orders) for orders in ((2, 0), (1, 1), (0, 2)))
    across = (of_anchor * mixed) @ of_other.T
    curvature = np.block(
        [[(of_anchor * first) @ of_anchor.T, across], [across.T, (of_other * second) @ of_other.T]]
    )
    scale = np.sqrt(np.abs(np.diag(curvature))) + 1e-12
    values, axes = np.linalg.eigh(curvature / scale / scale[:, None])
    curvature = (axes * (np.abs(values) + 0.01)) @ axes.T * scale * scale[:, None]
    gains, prior = np.arange(logs.size), 1 / (_INDEPENDENT_POINTS * _PRIOR**2)
    curvature[gains, gains] += prior
    score[gains] -= prior * logs.ravel()
    return np.linalg.solve(curvature, score)[gains].reshape(logs.shape)
