"""Quasi-Newton ascent of the similarity, and its curvature."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.linalg import TINY
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation import thresholds


def ascent(fit: Fit, reach: float, precision: float, most_steps: int) -> Iterator[Fit]:
    """The fit, then better ones: BFGS from the expected curvature, in steps of at most `reach` mm.

    It stops when the score is within `precision` of its own sampling deviation.
    """
    yield fit
    curvature, scatter = _outer_products(fit)
    whitening = np.linalg.inv(scatter)
    # On flat ground the updates would drive the curvature to nothing.
    least = 1e-6 * np.trace(np.linalg.solve(fit.step_metric, curvature)) * fit.step_metric
    trusted, length_of = reach, fit.length  # the metric barely changes on the way
    for _ in range(most_steps):
        if fit.score @ whitening @ fit.score < precision**2 or trusted < 1e-4 * reach:
            break
        step = np.linalg.solve(curvature + least, fit.score)
        length = length_of(step)
        step *= min(1, trusted / length)
        tried = fit.objective.at(fit.pose.stepped(step))
        change, expected = fit.score - tried.score, curvature @ step
        bend, expected_bend = step @ change, step @ expected
        if bend < thresholds.POWELL_DAMPING * expected_bend:  # Powell's damping keeps the curvature positive
            share = (1 - thresholds.POWELL_DAMPING) * expected_bend / (expected_bend - bend)
            change = share * change + (1 - share) * expected
        curvature += np.outer(change, change) / (step @ change) - np.outer(expected, expected) / expected_bend
        # Near the top, rounding hides the gain and the slopes are the better guide.
        gain = tried.similarity - fit.similarity
        if gain > 0 or (gain > -1e-5 and step @ (fit.score + tried.score) > 0):
            fit, trusted = tried, min(2 * trusted, reach)
            yield fit
        else:
            trusted = min(length, trusted) / 2


def probed_curvature(fit: Fit, scatter: Array) -> Array:
    """Minus the Hessian by central differences of the score, over the range of a covariance of the steps."""
    variances, axes = eigh(scatter, np.linalg.inv(fit.step_metric))
    blur = np.sqrt(fit.objective.sampled.resolution.mean())
    lengths = np.clip(
        thresholds.PROBED_DEVIATIONS * np.sqrt(variances.clip(0)), *np.multiply(thresholds.PROBE_LIMITS, blur)
    )
    steps = np.linalg.solve(fit.step_metric, axes * lengths).T
    ahead, behind = (
        np.array([fit.objective.at(fit.pose.stepped(step)).score for step in side])
        for side in (steps, -steps)
    )
    curvature = np.linalg.solve(steps, behind - ahead) / 2
    return (curvature + curvature.T) / 2


def _outer_products(fit: Fit) -> tuple[Array, Array]:
    """The expected curvature and the score's sampling covariance, both made safe to invert."""
    outer, scatter = (
        product + (1e-4 * np.trace(np.linalg.solve(fit.step_metric, product)) + TINY) * fit.step_metric
        for product in (fit.fisher_information(), fit.scatter)
    )
    shares, directions = eigh(fit.held_curvature(), outer)
    directions = outer @ directions
    return (directions * shares.clip(*thresholds.CURVATURE_LIMITS)) @ directions.T, scatter
