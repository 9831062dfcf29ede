"""Repeatability: each scan's own noise, carried through smoothing and interpolation to the score."""

from itertools import product

import numpy as np
from scipy import fft, sparse

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.grid import Grid
from MIRegistrationCovarianceLib.interpolation import map_points, split
from MIRegistrationCovarianceLib.objective import Fit

# Voxels are wound onto a ring, so the cost does not grow with the volume. Two voxels share a place only
# if they are over 30 apart, in no special direction, where their effects on the score are unrelated.
_RING = 2**15
_STRIDES = np.array([1, 6_116, 21_423])
_CORNERS = np.array(list(product((0, 1), repeat=3)))


class _Noise:
    """A grid's noise as the points see it: linear maps from the ring to values and gradients."""

    def __init__(self, grid: Grid, deviation: float, indices: Array, *, with_gradients: bool) -> None:
        corner, place, free = split(indices, grid.size)
        first = (_STRIDES @ corner).astype(np.int32)
        places = (first[:, None] + (_CORNERS @ _STRIDES).astype(np.int32)) & (_RING - 1)
        rows = np.arange(0, places.size + 1, 8, dtype=np.int32)
        shares = list(np.stack([1 - place, place], axis=1))
        slopes = np.array([-1, 1], np.float32)[:, None] * free[:, None]
        stencils = [shares, *([*shares[:axis], slopes[axis], *shares[axis + 1 :]] for axis in range(3))]
        self.maps = [
            sparse.csr_array(
                ((i[:, None, None] * j[:, None] * k).reshape(8, -1).T.ravel(), places.ravel(), rows),
                shape=(len(places), _RING),
            )
            for i, j, k in stencils[: 4 if with_gradients else 1]
        ]
        self._amplitudes = (deviation * np.sqrt(_power_spectrum(grid))).astype(np.float32)

    def example(self, rng: np.random.Generator) -> Array:
        """Values, then any gradients, of one draw of such noise."""
        ring = self._coloured(rng.standard_normal((1, _RING), np.float32))[0]
        return np.array([to_points @ ring for to_points in self.maps])

    def covariance(self, sensitivities: list[Array]) -> Array:
        """Of sums whose (sums, n) coefficients on the values and gradients are given."""
        on_ring = sum(to_points.T @ part.T for to_points, part in zip(self.maps, sensitivities, strict=True))
        on_white = self._coloured(np.transpose(on_ring)).astype(float)
        return on_white @ on_white.T

    def _coloured(self, rings: Array) -> Array:
        return fft.irfft(fft.rfft(rings) * self._amplitudes)


def _power_spectrum(grid: Grid) -> Array:
    """Of unit white noise after the grid's smoothing, along the ring."""
    frequencies = np.arange(_RING // 2 + 1)
    power = np.ones(len(frequencies))
    for operator, stride in zip(grid.operators, _STRIDES, strict=True):
        if operator is not None:
            products = operator @ operator.T
            lags = [np.median(products.diagonal(lag)) for lag in range(min(len(products), 5))]
            power *= fft.hfft(lags, _RING)[frequencies * stride % _RING].clip(0)
    return power


def score_noise(fit: Fit, deviations: tuple[float, float], seed: int) -> Array:
    """The score's covariance if the anchor and the other were scanned again with white noise this strong."""
    objective, histogram = fit.objective, fit.histogram
    points, to_other = objective.samples.points, objective.other.from_ras @ fit.pose.anchor_to_other
    in_anchor = map_points(objective.anchor.from_ras, points)
    anchor = _Noise(objective.anchor, deviations[0], in_anchor, with_gradients=False)
    other = _Noise(objective.other, deviations[1], map_points(to_other, points), with_gradients=True)
    slope, mixed, bend = (
        histogram.slopes(*orders) * objective.weights for orders in ((0, 1), (1, 1), (0, 2))
    )
    motions = fit.derivatives.transpose(1, 0, 2).astype(np.float32) @ objective.homogeneous

    def propagated(slopes: Array, gradients: Array) -> Array:
        along = fit.along_steps(gradients)
        # The histogram follows the noise, and so takes up part of its pull.
        follows = histogram.responses(along * objective.weights, objective.windows) * objective.weights
        of_anchor = anchor.covariance([mixed * along + follows[0]])
        return of_anchor + other.covariance([bend * along + follows[1], *(slopes * motions)])

    first_order = propagated(slope, fit.gradients)
    # The slopes and gradients above are noisy themselves, so products of two noises were counted from
    # both sides. Noise alone, put in their place, measures that double count.
    rng = np.random.default_rng(seed)
    of_anchor, of_other = anchor.example(rng), other.example(rng)
    doubled = propagated(mixed * of_anchor[0] + bend * of_other[0], of_other[1:])
    return at_least(first_order - doubled / 2, first_order / 2)


def at_least(covariance: Array, floor: Array) -> Array:
    """`covariance`, raised to `floor` in just those directions where it is lower."""
    scale = np.sqrt(np.abs(np.diag(covariance)) + np.diag(floor)) + 1e-150
    excess, axes = np.linalg.eigh((covariance - floor) / scale / scale[:, None])
    return floor + (axes * excess.clip(0)) @ axes.T * scale * scale[:, None]
