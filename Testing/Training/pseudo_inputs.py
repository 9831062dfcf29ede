"""Fitting a sparse pseudo-input Gaussian process (Snelson and Ghahramani, 2006)."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from FreehandSpeckleTrackingLib.out_of_plane.published.regression import Regressor, squared_exponential

JITTER = 1e-5


def fit_regressor(inputs, targets, count, rng, iterations=200):
    """Maximise the marginal likelihood over `count` pseudo-inputs, the length scales and both variances."""
    start = np.concatenate(
        [
            np.log([targets.var(), targets.var() / 4]),
            np.log(2 * inputs.std(axis=0)),
            rng.choice(inputs, count, replace=False).ravel(),
        ]
    )
    best = minimize(
        negative_log_likelihood, start, (inputs, targets), "L-BFGS-B", True, options={"maxiter": iterations}
    ).x
    signal, _, scales, pseudo_inputs = unpack(best, inputs.shape[1])
    return Regressor(pseudo_inputs, scales, signal * solve(best, inputs, targets)[2])


def negative_log_likelihood(parameters, inputs, targets):
    """Its value and gradient, per sample."""
    value, gradient, _ = solve(parameters, inputs, targets)
    return value / len(targets), gradient / len(targets)


def unpack(parameters, dimensions):
    signal, noise, *scales = np.exp(parameters[: 2 + dimensions])
    return signal, noise, np.array(scales), parameters[2 + dimensions :].reshape(-1, dimensions)


def solve(parameters, inputs, targets):
    """The targets' covariance is Q + diag(K - Q) + noise, where Q passes through the pseudo-inputs."""
    signal, noise, scales, pseudo_inputs = unpack(parameters, inputs.shape[1])
    x, u = inputs / scales, pseudo_inputs / scales
    cross = signal * squared_exponential(u, x)
    inner = signal * (squared_exponential(u, u) + JITTER * np.eye(len(u)))
    root = cholesky(inner, lower=True)
    whitened = solve_triangular(root, cross, lower=True)
    diagonal = signal - (whitened**2).sum(0) + noise
    posterior = cholesky(np.eye(len(u)) + whitened / diagonal @ whitened.T, lower=True)
    reduction = solve_triangular(posterior, whitened / diagonal, lower=True)  # Woodbury's identity
    alpha = targets / diagonal - reduction.T @ (reduction @ targets)
    value = np.log(np.diag(posterior)).sum() + (np.log(diagonal).sum() + targets @ alpha) / 2

    projection = solve_triangular(root, whitened, lower=True, trans="T")
    weights = projection @ alpha
    by_diagonal = 1 / diagonal - (reduction**2).sum(0) - alpha**2
    by_cross = projection * (1 / diagonal - by_diagonal) - projection @ reduction.T @ reduction
    by_cross -= np.outer(weights, alpha)
    by_scales, by_places, by_signal = 0, 0, signal * by_diagonal.sum() / 2
    for pull, other, ends in ((by_cross * cross, x, 1), (-by_cross @ projection.T * inner / 2, u, 2)):
        by_signal += pull.sum()
        by_places += ends * (pull @ other - pull.sum(1)[:, None] * u) / scales
        by_scales += pull.sum(1) @ u**2 + pull.sum(0) @ other**2 - 2 * (u * (pull @ other)).sum(0)
    gradient = np.concatenate([[by_signal, noise * by_diagonal.sum() / 2], by_scales, by_places.ravel()])
    return value, gradient, weights
