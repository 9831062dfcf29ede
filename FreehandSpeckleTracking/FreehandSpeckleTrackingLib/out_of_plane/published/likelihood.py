"""The nominal model p(ρ | δ, patch), and the distance and variance that it gives a correlation (1).

It is the maximum-entropy density with the first four moments of t = ln(1 - ρ). A scan holds few
independent samples of each patch, so the mean and spread are smooth functions of δ fitted per patch,
and the third and fourth moments are shared.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from ImagePoseLib.arrays import Array

_CLOSEST_TO_ONE = 1e-4
_RESIDUALS = np.linspace(-5, 5, 201)  # the density's support, in standard deviations
_CURVE_LIMITS = np.log([[1e-4, 0.2, 0.7], [0.7, 5.0, 3.0]])
_TABLE_DISTANCES = np.linspace(0, 2, 101)  # in correlation lengths
_TABLE_LEVELS = np.linspace(np.log(_CLOSEST_TO_ONE), 0, 128)


def to_level(correlations: Array) -> Array:
    return np.log(np.maximum(1 - correlations, _CLOSEST_TO_ONE))


def _mean_level(distances: Array, curve: Array) -> Array:
    """t of ρ = (1 - noise) exp(-(δ / width)^power / 2); `curve` holds the logarithms of those three."""
    noise, width, power = np.exp(curve)
    return np.log1p((noise - 1) * np.exp(-0.5 * (distances / width) ** power))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Distances are in each patch's own correlation lengths."""

    curves: Array  # (3, patches), see `_mean_level`
    spreads: Array  # (patches,) ln of t's standard deviation where its mean is 0
    spread_trend: Array  # (2,) that logarithm's linear and square terms in the mean
    multipliers: Array  # (4,) the Lagrange multipliers of the standardised t's powers

    def log_density(self, levels: Array, distances: Array) -> Array:
        """L(ρ | δ) up to a term in ρ alone. The last axis is the patch."""
        mean = _mean_level(distances, self.curves)
        log_spread = self.spreads + mean * (self.spread_trend[0] + mean * self.spread_trend[1])
        residual = (levels - mean) * np.exp(-log_spread)
        # Past two deviations the polynomial rests on too few samples, and a Gaussian tail continues it.
        inner = np.clip(residual, -2, 2)
        polynomial = np.polynomial.Polynomial([0, *self.multipliers])
        beyond = residual - inner
        return polynomial(inner) + polynomial.deriv()(inner) * beyond - 0.5 * beyond**2 - log_spread

    def estimate(self, correlations: Array) -> tuple[Array, Array]:
        """The mean and standard deviation (1) of the distance, for (..., patches) correlations."""
        levels = to_level(correlations)
        estimates = np.empty((2, *levels.shape), np.float32)
        for estimate, table in zip(estimates, self._tables, strict=True):
            for patch, column in enumerate(table.T):
                estimate[..., patch] = np.interp(levels[..., patch], _TABLE_LEVELS, column)
        return estimates[0], estimates[1]

    def mean_correlation(self, distances: Array) -> Array:
        return -np.expm1(_mean_level(distances, self.curves))

    def invert_curve(self, correlations: Array) -> Array:
        """The deterministic distance: where the calibrated curve has this correlation."""
        noise, width, power = np.exp(self.curves)
        return width * (-2 * np.log(np.clip(correlations / (1 - noise), 0.05, 1))) ** (1 / power)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        levels, step = _TABLE_LEVELS[:, None], _TABLE_DISTANCES[1]
        distance = _TABLE_DISTANCES[self.log_density(levels, _TABLE_DISTANCES[:, None, None]).argmax(axis=0)]
        for _ in range(4):  # refine around the best so far; L is even in δ
            step /= 3
            trials = np.abs(distance + step * np.arange(-2, 3)[:, None, None])
            distance = np.take_along_axis(trials, self.log_density(levels, trials).argmax(axis=0)[None], 0)[0]
        steps = np.maximum(0.05 * distance, 0.005)
        before, at, after = (self.log_density(levels, np.abs(distance + k * steps)) for k in (-1, 0, 1))
        curvature = np.maximum((2 * at - before - after) / steps**2, 1e-12)
        return distance, np.clip(curvature**-0.5, *thresholds.DEVIATION_LIMITS)


def fit_likelihood(distances: Array, correlations: Array) -> Likelihood:
    """From (pairs, patches) samples, with distances in correlation lengths; NaN is skipped."""
    known = np.isfinite(distances + correlations)
    distances, levels = np.where(known, distances, 1), np.where(known, to_level(correlations), 0)
    start = np.log([[0.03], [1.0], [2.0]])
    pooled = _fit_curves(distances[known][:, None], levels[known][:, None], np.ones((known.sum(), 1)), start)
    # Scatter in t is much smaller at long distances, so they weigh more.
    mean = _mean_level(distances, pooled)
    trend = _fit_spread(mean[known], (levels - mean)[known])
    weights = (
        known
        * np.exp(-2 * trend(mean))
        * thresholds.INDEPENDENT_SAMPLES
        / np.maximum(known.sum(0), thresholds.INDEPENDENT_SAMPLES)
    )
    curves = _fit_curves(distances, levels, weights, pooled)
    mean = _mean_level(distances, curves)
    trend = _fit_spread(mean[known], (levels - mean)[known])
    residuals = np.clip((levels - mean) * np.exp(-trend(mean)), -4, 4) * known
    # Half of each patch's own spread, in logarithms, is taken for chance.
    own = np.log(((residuals**2).sum(0) + 1) / (known.sum(0) + 1)) / 4
    multipliers = maximum_entropy((residuals * np.exp(-own))[known])
    return Likelihood(curves, trend.coef[0] + own, trend.coef[1:], multipliers)


def maximum_entropy(samples: Array) -> Array:
    """The λ of the density ∝ exp(Σ λ_k x^k), k = 1..4, with the moments of these standardised samples."""
    from scipy.optimize import minimize  # slow to load

    orders = np.arange(1, 5)
    squares = samples * samples
    moments = np.array(
        [samples.mean(), squares.mean(), (squares * samples).mean(), (squares * squares).mean()]
    )
    powers = _RESIDUALS[:, None] ** orders - moments

    def dual(multipliers: Array) -> tuple[float, Array]:
        exponents = powers @ multipliers
        log_total = logsumexp(exponents)
        return log_total, np.exp(exponents - log_total) @ powers

    return minimize(dual, [0, -0.5, 0, 0], jac=True, method="BFGS").x


def _fit_curves(distances: Array, levels: Array, weights: Array, prior: Array) -> Array:
    """Damped Gauss-Newton steps for all patches at once."""
    curves = np.tile(prior, levels.shape[1])
    precision = np.array(thresholds.PRIOR_DEVIATIONS) ** -2
    for _ in range(8):
        mean = _mean_level(distances, curves)
        slopes = np.stack(
            [_mean_level(distances, curves + 1e-4 * unit[:, None]) - mean for unit in np.eye(3)]
        )
        slopes = slopes.transpose(2, 0, 1) / 1e-4
        weighted = slopes * weights.T[:, None]
        pull = weighted @ (levels - mean).T[..., None] - ((curves - prior).T * precision)[..., None]
        step = np.linalg.solve(weighted @ slopes.transpose(0, 2, 1) + np.diag(precision), pull)[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        curves = np.clip(curves.T + step, *_CURVE_LIMITS).T
    return curves


def _fit_spread(mean: Array, residuals: Array) -> np.polynomial.Polynomial:
    """ln of the residuals' standard deviation as a parabola in the mean."""
    groups = np.array_split(np.argsort(mean), 12)
    centres = np.array([mean[group].mean() for group in groups])
    logs = np.log([np.sqrt(np.mean(residuals[group] ** 2)) + 1e-3 for group in groups])
    design = centres[:, None] ** np.arange(3)
    return np.polynomial.Polynomial(
        np.linalg.solve(design.T @ design + np.diag([0, 0.01, 0.1]), design.T @ logs)
    )
