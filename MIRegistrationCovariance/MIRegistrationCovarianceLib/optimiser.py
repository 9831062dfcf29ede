"""Quasi-Newton ascent of the information, and its measured curvature."""

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.objective import Fit

_PROBE_DROP = 0.012  # share of the information given up by a step that measures the curvature


def maximise(fit: Fit, reach: float, precision: float, most_steps: int = 40) -> Fit:
    """BFGS from the expected curvature, in steps of at most `reach` mm.

    It stops when the score is within `precision` of its own sampling deviation.
    """
    curvature, scatter = _outer_products(fit)
    whitening = np.linalg.inv(scatter)
    trusted = reach
    for _ in range(most_steps):
        if fit.score @ whitening @ fit.score < precision**2 or trusted < 1e-4 * reach:
            break
        step = np.linalg.solve(curvature, fit.score)
        length = float(np.sqrt(step @ fit.metric @ step))
        step *= min(1, trusted / length)
        tried = fit.objective.at(fit.pose.stepped(step))
        change, expected = fit.score - tried.score, curvature @ step
        bend, expected_bend = step @ change, step @ expected
        if bend < 0.2 * expected_bend:  # Powell's damping keeps the curvature positive
            share = 0.8 * expected_bend / (expected_bend - bend)
            change = share * change + (1 - share) * expected
        curvature += np.outer(change, change) / (step @ change) - np.outer(expected, expected) / expected_bend
        # Near the top, rounding hides the gain and the slopes are the better guide.
        gain = tried.information - fit.information
        if gain > 0 or (gain > -1e-6 and step @ (fit.score + tried.score) > 0):
            fit, trusted = tried, min(2 * trusted, reach)
        else:
            trusted = min(length, trusted) / 2
    return fit


def measure_curvature(fit: Fit, reach: float) -> Array:
    """Minus the Hessian, from differences of the score, so that the histogram's own response counts."""
    guesses, directions = eigh(_outer_products(fit)[0], fit.metric)
    lengths = np.minimum(np.sqrt(2 * _PROBE_DROP * max(fit.information, 0.05) / guesses), reach)
    steps = (directions * lengths).T
    behind, ahead = (
        np.array([fit.objective.at(fit.pose.stepped(step)).score for step in way]) for way in (-steps, steps)
    )
    in_steps = steps @ (behind - ahead).T / 2
    to_steps = np.linalg.inv(steps)
    return to_steps @ (in_steps + in_steps.T) @ to_steps.T / 2


def expected_curvature(fit: Fit) -> Array:
    """Minus the Hessian if the histogram held still and the scans differed by noise alone."""
    return _outer_products(fit)[0]


def _outer_products(fit: Fit) -> tuple[Array, Array]:
    """The expected curvature and the score's sampling covariance, both made safe to invert."""
    scores, weights = fit.along_steps(fit.forces).astype(float), fit.objective.weights
    # The scores' outer product counts the gradients' noise as curvature; the cross product does not.
    to_other = fit.objective.anchor.from_ras @ np.linalg.inv(
        fit.objective.other.from_ras @ fit.pose.anchor_to_other
    )
    of_anchor = fit.along_steps(to_other[:3, :3].T.astype(np.float32) @ fit.objective.gradients)
    cross = (of_anchor * (fit.histogram.slopes(1, 1) * weights)) @ fit.along_steps(fit.gradients).T
    outer, scatter = (
        product + (1e-4 * np.trace(np.linalg.solve(fit.metric, product)) + 1e-20) * fit.metric
        for product in ((scores / weights) @ scores.T, scores @ scores.T)
    )
    shares, directions = eigh((cross + cross.T) / 2, outer)
    directions = outer @ directions
    return (directions * shares.clip(0.1, 10)) @ directions.T, scatter
