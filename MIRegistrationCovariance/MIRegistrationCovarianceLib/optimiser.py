"""Quasi-Newton ascent of the information, and its measured curvature."""

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.objective import Fit

_PROBE_DROP = 0.004  # share of the information given up by a step that measures the curvature


def maximise(fit: Fit, reach: float, precision: float, most_steps: int = 40) -> Fit:
    """BFGS from the scores' outer product, in steps of at most `reach` mm.

    It stops when the score is within `precision` of its own sampling deviation.
    """
    curvature, scatter = _outer_products(fit)
    whitening = np.linalg.inv(scatter)
    trusted = reach
    for _ in range(most_steps):
        if fit.score @ whitening @ fit.score < precision**2 or trusted < 1e-4 * reach:
            break
        step = np.linalg.solve(curvature, fit.score)
        length = np.sqrt(step @ fit.metric @ step)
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
    scores = [[fit.objective.at(fit.pose.stepped(sign * step)).score for step in steps] for sign in (-1, 1)]
    in_steps = steps @ np.subtract(*scores).T / 2
    to_steps = np.linalg.inv(steps)
    return to_steps @ (in_steps + in_steps.T) @ to_steps.T / 2


def _outer_products(fit: Fit) -> tuple[Array, Array]:
    """The expected curvature and the score's sampling covariance, both made safe to invert."""
    scores = fit.along_steps(fit.forces)
    products = (scores / fit.objective.weights) @ scores.T, scores @ scores.T
    curvature, scatter = (
        product + (1e-4 * np.trace(np.linalg.solve(fit.metric, product)) + 1e-20) * fit.metric
        for product in products
    )
    return curvature, scatter
