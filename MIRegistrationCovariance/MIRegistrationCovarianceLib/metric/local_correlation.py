"""Canonical correlation in small windows, for pairs whose grey values have no one relation.

Each image gives two channels, its value and the size of its gradient. In each window the similarity is the
sum of the squared canonical correlations between the two images' channels. It is a symmetric form of LC²,
which regresses ultrasound on an MR's value and gradient size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric import thresholds
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective, read
from MIRegistrationCovarianceLib.transform.pose import Pose

Channels = tuple[Grid, Grid]  # an image's value and gradient size, on the grid of its grey values


class Windows:
    """Two tilings of the points by cubes, one offset from the other by half a cube."""

    def __init__(self, samples: Samples, grid: Grid, width: float) -> None:
        places = times(grid.from_ras[:3, :3] * (grid.spacing / width)[:, None], samples.points)
        places -= places.min(axis=1, keepdims=True)
        shape = (2, *(places.max(axis=1).astype(int) + 2))
        cubes = np.concatenate(
            [np.ravel_multi_index((half, *(places + half / 2).astype(np.intp)), shape) for half in (0, 1)]
        )
        counts = np.bincount(cubes)
        self.labels = (np.cumsum(counts > 0) - 1).take(cubes).reshape(2, -1)
        weights = np.tile(samples.weights / 2, 2)
        totals = np.bincount(self.labels.ravel(), weights)
        # A window with few points correlates by chance, so it is given no weight.
        self.is_used = counts[counts > 0] >= thresholds.FEWEST_WINDOW_POINTS
        self.weights = totals * self.is_used
        shares = (weights / totals[self.labels.ravel()]).astype(np.float32)
        columns = np.arange(0, 2 * len(samples) + 1, 2)
        self._means = sparse.csc_array((shares.reshape(2, -1).T.ravel(), self.labels.T.ravel(), columns))

    def means(self, values: Array) -> Array:
        """(windows, ...) weighted means of (..., n) values."""
        rows = values.reshape(-1, values.shape[-1])
        return (self._means @ rows.T).reshape(-1, *values.shape[:-1]).astype(float)

    def covariances(self, first: Array, second: Array) -> Array:
        """(windows, p, q) covariances of (p, n) and (q, n) values."""
        return (
            self.means(first[:, None] * second) - self.means(first)[:, :, None] * self.means(second)[:, None]
        )

    def spread(self, coefficients: Array) -> Array:
        """(..., n): the transpose of `means`, from (windows, ...) coefficients."""
        columns = coefficients.reshape(len(coefficients), -1).astype(np.float32)
        return np.ascontiguousarray((self._means.T @ columns).T).reshape(*coefficients.shape[1:], -1)


def _read_channels(channels: Channels, to_grid_space: Array, points: Array) -> tuple[Array, Array]:
    """(2, n) values and their (2, 3, n) gradients per voxel."""
    values, gradients = zip(*(read(grid, to_grid_space, points) for grid in channels), strict=True)
    return np.array(values), np.array(gradients)


def _ridge(covariances: Array, shares: tuple[float, float]) -> Array:
    """Added to each window's covariance, so that faint contrast, which is mostly noise, counts less."""
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    # The median is zero in an image that is mostly blank, such as an angiogram.
    usual = np.maximum(np.median(variances, axis=0), thresholds.LEAST_RIDGE * variances.mean(axis=0))
    return np.diag(usual * shares + thresholds.FLAT_VARIANCE)


def _inverses(matrices: Array) -> Array:
    """Of symmetric 2x2 matrices, several times faster than LAPACK."""
    determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] ** 2
    return matrices[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinants[:, None, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalObjective(Objective):
    """The inherited fields describe the grey values, from which the bound and the ranking are computed."""

    windows: Windows
    interpolated_channels: Channels
    interpolated_ridge: Array
    channels: Array  # (2, n), of the sampled image
    channel_gradients: Array  # (2, 3, n), per voxel
    precisions: Array  # (windows, 2, 2): the inverses of those channels' covariances

    @classmethod
    def over(
        cls,
        grey: Objective,
        channels: tuple[Channels, Channels],
        pose: Pose,
        width: float,
        *,
        has_echoes: bool,
    ) -> "LocalObjective":
        """On the points of `grey`, in windows `width` mm wide. `has_echoes`: one image is ultrasound."""
        shares = thresholds.ULTRASOUND_RIDGES if has_echoes else thresholds.RIDGES
        windows, points = Windows(grey.samples, grey.sampled, width), grey.samples.points
        values, gradients = _read_channels(channels[0], np.eye(4), points)
        others = _read_channels(channels[1], pose.sampled_to_interpolated, points)[0]
        covariances = windows.covariances(values, values)
        return cls(
            **vars(grey),
            windows=windows,
            interpolated_channels=channels[1],
            interpolated_ridge=_ridge(windows.covariances(others, others), shares),
            channels=values,
            channel_gradients=gradients,
            precisions=_inverses(covariances + _ridge(covariances, shares)),
        )

    @cached_property
    def channel_means(self) -> Array:
        return self.windows.means(self.channels)

    def at(self, pose: Pose) -> "LocalFit":
        return LocalFit(self, pose)


@dataclass(frozen=True, eq=False)
class LocalFit(Fit):
    """With a and b the two images' channels, a window's similarity is tr(Cbb⁻¹ Cba Caa⁻¹ Cab).

    Its derivative by b at a point is 2 K (a - ā - Cab Cbb⁻¹ (b - b̄)), with K = Cbb⁻¹ Cba Caa⁻¹.
    """

    objective: LocalObjective

    @cached_property
    def _channels(self) -> tuple[Array, Array]:
        objective = self.objective
        return _read_channels(
            objective.interpolated_channels, self.pose.sampled_to_interpolated, objective.samples.points
        )

    @cached_property
    def _regressions(self) -> tuple[Array, Array, Array, Array]:
        """For each window: b̄, Cab, Cab Cbb⁻¹, and K times the window's weight."""
        objective, values = self.objective, self._channels[0]
        both = np.vstack([objective.channels, values, np.ones_like(values[:1])])
        moments = objective.windows.means(both[:, None] * values)
        means = moments[:, 4]
        covariances = (
            moments[:, :4] - np.hstack([objective.channel_means, means])[:, :, None] * means[:, None]
        )
        cross = covariances[:, :2]
        slopes = cross @ _inverses(covariances[:, 2:] + objective.interpolated_ridge)
        return (
            means,
            cross,
            slopes,
            slopes.mT @ objective.precisions * objective.windows.weights[:, None, None],
        )

    @property
    def similarity(self) -> float:
        _, cross, _, gains = self._regressions
        return float(np.vdot(gains.mT, cross))

    @cached_property
    def score_terms(self) -> Array:
        objective, (values, gradients) = self.objective, self._channels
        means, _, slopes, gains = self._regressions
        offsets = slopes @ means[:, :, None] - objective.channel_means[:, :, None]
        factors = objective.windows.spread(
            2 * gains @ np.dstack([np.broadcast_to(np.eye(2), slopes.shape), -slopes, offsets])
        )
        by_channel = (factors[:, :4] * np.vstack([objective.channels, values])).sum(axis=1) + factors[:, 4]
        return (by_channel[:, None] * gradients).sum(axis=0)

    @cached_property
    def _hessian_factors(self) -> tuple[Array, Array]:
        """(2, 3, n) each, per voxel of the interpolated image. Their products, summed, are the Hessian.

        A shift that a window's offset and gains can imitate costs nothing, so that part of the sampled
        image's gradients is regressed out.
        """
        objective, windows = self.objective, self.objective.windows
        to_sampled = objective.sampled.from_ras[:3, :3] @ np.linalg.inv(self.to_voxels)
        gradients = np.array([times(to_sampled.T, rows) for rows in objective.channel_gradients])
        flat, gains = gradients.reshape(6, -1), 2 * self._regressions[3]
        slopes = windows.covariances(flat, objective.channels) @ objective.precisions
        offsets = windows.means(flat)[:, :, None] - slopes @ objective.channel_means[:, :, None]
        imitated = gains @ np.dstack([slopes, offsets]).reshape(-1, 2, 9)
        imitated = windows.spread(imitated.reshape(-1, 2, 3, 3))
        left = (windows.spread(gains)[:, :, None] * gradients).sum(axis=1)
        left -= (imitated[:, :, :2] * objective.channels).sum(axis=2) + imitated[:, :, 2]
        return left, self._channels[1]

    @cached_property
    def point_hessians(self) -> Array:
        left, right = (
            np.array([times(self.to_voxels.T, rows) for rows in side]) for side in self._hessian_factors
        )
        return (left[:, :, None] * right[:, None]).sum(axis=0)

    def held_curvature(self) -> Array:
        pairs = zip(*self._hessian_factors, strict=True)
        cross = np.sum(
            [inner(self.along_steps(left), self.along_steps(right)) for left, right in pairs], axis=0
        )
        return (cross + cross.T) / 2

    def curvature(self) -> Array:
        return self.held_curvature()

    def fisher_information(self) -> Array:
        scores = self.along_steps(self.score_terms)
        return inner(scores / self.objective.samples.weights, scores)

    @cached_property
    def window_scatter(self) -> Array:
        """The score's covariance from its scatter between windows, within which the noise is correlated."""
        scores = self.along_steps(self.score_terms)
        sums = np.array([np.bincount(self.objective.windows.labels[0], row) for row in scores])
        return sums @ sums.T
