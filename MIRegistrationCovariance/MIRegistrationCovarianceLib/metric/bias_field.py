"""Smooth gains that take the coils' bias fields out of both images, where they would shift every edge."""

from itertools import combinations_with_replacement

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.linalg import TINY, inner, sums_at, times
from MIRegistrationCovarianceLib.metric import thresholds
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective
from MIRegistrationCovarianceLib.transform.pose import Pose

_PRIOR_CURVATURE = 1 / (thresholds.INDEPENDENT_POINTS * thresholds.GAIN_PRIOR**2)


def with_bias_fields(objective: Objective, pose: Pose, reach: float) -> Fit:
    """The fit with the two quadratic log gains under which the joint histogram is the same everywhere.

    The pose moves too, by at most `reach` mm a round, so that the gains do not explain a misalignment.
    """
    terms = _quadratics(objective.samples.points)
    logs = np.zeros((2, len(terms)), np.float32)
    fit = objective.at(pose)
    for _ in range(thresholds.GAIN_ROUNDS):
        change, step = np.split(_newton_step(fit, terms, logs), [logs.size])
        logs += change.reshape(logs.shape)
        gains = np.exp(times(logs, terms).clip(-thresholds.LARGEST_LOG_GAIN, thresholds.LARGEST_LOG_GAIN))
        fit = objective.with_gains(gains).at(fit.pose.stepped(step * reach / max(fit.length(step), reach)))
    return fit


def gain_feedback(fit: Fit) -> tuple[Array, Array, Array]:
    """How the gains pass a disturbance on to the score, as they follow it by one Newton step.

    If the slopes by the sampled and interpolated values change by u and v, and the score by g, it ends
    changed by F (g + A u + B v). This returns F, (dof, dof), then A and B, (dof, n).
    """
    terms = _quadratics(fit.objective.samples.points)
    curvature, count = _curvature(fit, terms), 2 * len(terms)
    passed = -curvature[count:, :count] @ np.linalg.inv(curvature)[:count]
    factor = np.eye(fit.objective.dof) + passed[:, count:]
    of_sampled, of_interpolated = np.hsplit(np.linalg.solve(factor, passed[:, :count]), 2)
    return factor, times(of_sampled, terms) * fit.objective.values, times(of_interpolated, terms) * fit.values


def _quadratics(points: Array) -> Array:
    terms = np.empty((9, points.shape[1]), np.float32)
    centred = np.subtract(points, points.mean(axis=1, keepdims=True), out=terms[:3])
    centred /= np.sqrt(np.vecdot(centred, centred).sum() / points.shape[1])
    for term, (first, second) in zip(terms[3:], combinations_with_replacement(centred, 2), strict=True):
        np.multiply(first / 2, second, out=term)
        term -= term.mean()
    return terms


def _newton_step(fit: Fit, terms: Array, logs: Array) -> Array:
    """The change of the log gains, then the pose's step."""
    slopes, weights = fit.histogram.slopes, fit.objective.samples.weights
    sampled, interpolated = fit.objective.values, fit.values

    def centred(scores: Array, given: Array) -> Array:
        # Where each tissue lies must not pass for a bias field.
        levels, weighted = (given * (thresholds.LEVELS - 1)).astype(np.intp), weights * scores
        totals, shares = sums_at(levels, np.array([weighted, weights]), thresholds.LEVELS)
        return weighted - weights * (totals / (shares + TINY)).take(levels, mode="wrap")

    weighted = np.array(
        [centred(sampled * slopes(1, 0), interpolated), centred(interpolated * slopes(0, 1), sampled)]
    )
    score = np.concatenate([inner(weighted, terms).ravel(), fit.score])
    score[: logs.size] -= _PRIOR_CURVATURE * logs.ravel()
    return np.linalg.solve(_curvature(fit, terms), score)


def _curvature(fit: Fit, terms: Array) -> Array:
    """Minus the Hessian by the log gains and the steps, from some of the points, made positive."""
    some = slice(None, None, 1 + terms.shape[1] // thresholds.CURVATURE_POINTS)
    terms, weights = (
        terms[:, some].copy(),
        fit.objective.samples.weights[some] / fit.objective.samples.weights[some].sum(),
    )
    of_sampled = terms * fit.objective.values[some].copy()
    of_interpolated = np.vstack([terms * fit.values[some].copy(), fit.along_steps(fit.gradients, some)])
    first, mixed, second = (
        -weights * fit.histogram.table(*orders).take(fit.histogram.places[some])
        for orders in ((2, 0), (1, 1), (0, 2))
    )
    across = inner(of_sampled * mixed, of_interpolated)
    curvature = np.block(
        [
            [inner(of_sampled * first, of_sampled), across],
            [across.T, inner(of_interpolated * second, of_interpolated)],
        ]
    )
    scale = np.sqrt(np.abs(np.diag(curvature))) + TINY
    values, axes = np.linalg.eigh(curvature / scale / scale[:, None])
    curvature = (axes * (np.abs(values) + thresholds.CURVATURE_FLOOR)) @ axes.T * scale * scale[:, None]
    curvature[np.diag_indices(2 * len(terms))] += _PRIOR_CURVATURE
    return curvature
