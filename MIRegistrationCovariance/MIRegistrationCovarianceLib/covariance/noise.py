"""Repeatability: each scan's own noise, carried through smoothing and interpolation to the score."""

import numpy as np
from scipy import fft

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import inner, sums_at
from MIRegistrationCovarianceLib.metric.bias_field import gain_feedback
from MIRegistrationCovarianceLib.metric.mutual_information import Fit

# Voxels are wound onto a ring, so the cost does not grow with the volume. Two voxels share a place only
# if they are over 30 apart, in no special direction, where their effects on the score are unrelated.
_RING = 2**15
_STRIDES = np.array([1, 6_116, 21_423])
_LAGS = 6
_WAVES = np.cos(2 * np.pi / _RING * np.arange(_RING), dtype=np.float32)[
    np.outer(_STRIDES, np.arange(_LAGS + 1))[:, :, None] * np.arange(_RING // 2 + 1) % _RING
]


class _Noise:
    """A scan's white noise as the points see it, after a grid's smoothing and interpolation."""

    def __init__(self, grid: Grid, deviation: float, to_grid_space: Array, points: Array) -> None:
        self._power = deviation**2
        lags = np.array([_autocovariance(operator) for operator in grid.operators])
        of_values, of_slopes = (2 * lags[:, 0] + lags[:, 1]) / 3, 2 * (lags[:, 0] - lags[:, 1])
        self.variance = self._power * float(of_values.prod())
        self.gradient_variances = self.variance * of_slopes / of_values  # per voxel, along i, j and k
        # The kernel as a Gaussian in the sampled image's space: its covariance and its integral.
        edges = (np.linalg.inv(to_grid_space) @ grid.to_ras)[:3, :3]
        self.spread = (edges * (of_values / of_slopes)) @ edges.T
        self.integral = self._power * abs(np.linalg.det(edges)) * (2 * lags.sum(axis=1) - lags[:, 0]).prod()
        # Points go to their nearest voxels, which stands for half of the interpolation's blur.
        beside = np.hstack([lags[:, 1:2], lags, np.zeros((3, 1))])
        self._lags = (5 * lags + (beside[:, 2:] + beside[:, :-2]) / 2) / 6
        voxels = np.rint(map_points(grid.from_ras @ to_grid_space, points)).astype(np.int32)
        self._places = (voxels * _STRIDES[:, None]).sum(axis=0) & (_RING - 1)

    def between_points(self, coefficients: Array) -> Array:
        """The covariance of sums with (sums, n) coefficients on the noise, less each point's own part."""
        weights = (self._lags * np.where(np.arange(_LAGS + 1), 2, 1)).astype(np.float32)
        spectrum = (weights[:, None] @ _WAVES).prod(axis=0)
        waves = fft.rfft(sums_at(self._places, coefficients, _RING))
        every = inner((waves * spectrum).view(np.float32), waves.view(np.float32)) * 2 / _RING
        return self._power * (every - self._lags[:, 0].prod() * inner(coefficients, coefficients))


def _autocovariance(operator: Array | None) -> Array:
    """Of unit white noise along one smoothed axis."""
    if operator is None:
        return np.eye(1, _LAGS + 1)[0]
    rows = np.vstack([operator, np.zeros((_LAGS, operator.shape[1]), np.float32)])
    middle = np.arange(len(operator) // 4, len(operator) - len(operator) // 4)
    return np.vecdot(rows[middle], rows[middle + np.arange(_LAGS + 1)[:, None]]).mean(axis=1)


def score_noise(fit: Fit, deviations: tuple[float, float]) -> Array:
    """The score's covariance if both images were scanned again with white noise this strong."""
    objective, histogram, weights = fit.objective, fit.histogram, fit.objective.samples.weights
    sampled = _Noise(objective.sampled, deviations[0], np.eye(4), objective.samples.points)
    interpolated = _Noise(
        objective.interpolated, deviations[1], fit.pose.sampled_to_interpolated, objective.samples.points
    )
    slope, mixed, bend = (histogram.slopes(*orders) * weights for orders in ((0, 1), (1, 1), (0, 2)))

    def over_motions(factors: Array, form: Array) -> Array:
        """Σ factor mᵀ form m, with m each point's motion in the interpolated voxels under the steps."""
        moments = inner(objective.samples.homogeneous * factors, objective.samples.homogeneous)
        return np.tensordot(form @ fit.derivatives @ moments, fit.derivatives, ((1, 2), (1, 2)))

    # The gains and the histogram follow the noise, and so add to its effect.
    feedback, sampled_gains, interpolated_gains = gain_feedback(fit)
    on_sampled, indirect = (response * weights for response in histogram.responses(fit.changes * weights))
    on_sampled += (
        sampled_gains * (histogram.slopes(2, 0) * weights) + (interpolated_gains + fit.changes) * mixed
    )
    indirect += sampled_gains * mixed + interpolated_gains * bend
    on_interpolated = indirect + bend * fit.changes
    gradient_noise = np.diag(interpolated.gradient_variances)
    value_noise = sampled.variance * np.square(mixed) + interpolated.variance * np.square(bend)
    own = sampled.variance * inner(on_sampled, on_sampled) + interpolated.variance * inner(
        on_interpolated, on_interpolated
    )
    own += over_motions(np.square(slope), gradient_noise)
    # Between points, noise in the interpolated image acts as the opposite noise in the sampled one would.
    shared = sampled.between_points(on_sampled) + interpolated.between_points(
        indirect - mixed * fit.sampled_changes
    )

    # The slopes and gradients above are noisy themselves, so products of two noises were counted twice.
    doubled = over_motions(value_noise, gradient_noise)
    spread, edges = (
        sampled.spread + interpolated.spread,
        (np.linalg.inv(fit.pose.sampled_to_interpolated) @ objective.interpolated.to_ras)[:3, :3],
    )
    strength = sampled.integral * interpolated.integral / np.sqrt(np.linalg.det(2 * np.pi * spread))
    doubled += over_motions(
        np.square(mixed) / objective.samples.volumes, strength * edges.T @ np.linalg.inv(spread) @ edges
    )
    first_order = at_least(own + shared, own / 2)
    return feedback @ at_least(first_order - doubled, first_order / 2) @ feedback.T


def at_least(covariance: Array, floor: Array) -> Array:
    """`covariance`, raised to `floor` in just those directions where it is lower."""
    scale = np.sqrt(np.abs(np.diag(covariance)) + np.diag(floor)) + 1e-150
    excess, axes = np.linalg.eigh((covariance - floor) / scale / scale[:, None])
    return floor + (axes * excess.clip(0)) @ axes.T * scale * scale[:, None]
