"""The smooth joint histogram of two images, read as a likelihood."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.linalg import TINY, sums_at, times
from MIRegistrationCovarianceLib.metric import thresholds


@dataclass(frozen=True, eq=False)
class ParzenKernels:
    """Parzen kernels. Values in 0..1 are counted on a fine, even scale of cells, then pooled into bins."""

    shares: Array  # (bins, cells): of each cell in each bin

    @classmethod
    def of(cls, values: Array, bins: int, noise: float) -> "ParzenKernels":
        """Kernels for these values. Common values get narrow bins, but none narrower than the `noise`."""
        cells = min(3 * bins + 8, 128)
        counts = np.bincount((values * np.float32(cells - 1) + 0.5).astype(np.intp), minlength=cells)
        density = np.sqrt(_blurring(cells) @ counts)
        most = 1 / max(thresholds.BIN_PER_NOISE * noise * cells, thresholds.NARROWEST_BIN)
        density = np.minimum(density / density.sum() * (bins - 1), most)
        places = np.cumsum(density) - density / 2
        squares = np.square(
            (places - np.arange(bins)[:, None] * (places[-1] / (bins - 1))) / thresholds.KERNEL_WIDTH
        )
        shares = np.exp(-np.minimum(squares, 30, dtype=np.float32) / 2) * (squares < 30)
        return cls(shares / shares.sum(axis=0))

    @property
    def cells(self) -> int:
        return self.shares.shape[1]

    @property
    def scale(self) -> float:
        return self.cells - 1.02

    def to_cells(self, values: Array) -> Array:
        """Fractional cell numbers."""
        return values * np.float32(self.scale) + np.float32(0.01)

    @cached_property
    def rises(self) -> Array:
        """The shares' slopes by the value, from each cell to the next."""
        rises = np.zeros_like(self.shares)
        rises[:, :-1] = (self.shares[:, 1:] - self.shares[:, :-1]) * self.scale
        return rises

    def derivative(self, of: Array, order: int) -> Array:
        for _ in range(order):
            of = times(of, _differencing(self.cells)) * self.scale
        return of


@cache
def _blurring(cells: int) -> Array:
    offsets = (np.arange(cells) - np.arange(cells)[:, None]) * 32 / cells
    return np.exp(-np.square(offsets) / 2)


@cache
def _differencing(cells: int) -> Array:
    return np.asarray(np.gradient(np.eye(cells, dtype=np.float32), axis=1))


@dataclass(frozen=True, eq=False)
class Histogram:
    """Rows are the sampled image's values and columns the interpolated image's."""

    kernels: tuple[ParzenKernels, ParzenKernels]
    joint: Array  # probabilities of the bins, with a floor
    ratios: Array  # log p(a, b) / p(a) p(b) of the bins
    information: float  # mutual, nats
    places: Array  # each sample's flat index in a table of cells
    _slopes: dict[tuple[int, int], Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls, rows: Array, values: Array, weights: Array, kernels: tuple[ParzenKernels, ParzenKernels]
    ) -> "Histogram":
        """`rows` are the sampled values' cell numbers times the number of cells. `weights` sum to one."""
        sampled, interpolated = kernels
        upper = interpolated.to_cells(values)
        lower = np.floor(upper)
        places = (rows + lower).astype(np.intp)
        upper -= lower
        upper *= weights
        counts, uppers = np.zeros((2, interpolated.cells**2), np.float32)
        np.add.at(counts, places, weights)
        np.add.at(uppers, places, upper)
        counts -= uppers
        counts[1:] += uppers[:-1]
        joint = times(
            interpolated.shares, times(sampled.shares, counts.reshape(interpolated.cells, -1)).T
        ).T.astype(float)
        independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0) + TINY
        mixed = joint + thresholds.FLOOR * independent
        ratios = np.log(mixed / independent)
        return cls(kernels, mixed, ratios.astype(np.float32), float(np.vdot(mixed, ratios)), places)

    def table(self, by_sampled: int, by_interpolated: int) -> Array:
        """(cells, cells): a derivative of the pointwise information, by values in 0..1."""
        sampled, interpolated = self.kernels
        rows = sampled.derivative(sampled.shares, by_sampled)
        columns = (
            interpolated.derivative(interpolated.rises, by_interpolated - 1)
            if by_interpolated
            else interpolated.shares
        )
        return times(rows.T, times(self.ratios, columns))

    def slopes(self, by_sampled: int = 0, by_interpolated: int = 1) -> Array:
        """`table` at each sample."""
        if (orders := (by_sampled, by_interpolated)) not in self._slopes:
            self._slopes[orders] = self.table(*orders).take(self.places, mode="wrap")
        return self._slopes[orders]

    def adaptation_curvature(self, sampled_changes: Array, interpolated_changes: Array) -> Array:
        """(m, m): the curvature lost as the histogram adapts to (m, n) weighted changes of the values."""
        sampled, interpolated = self.kernels
        first = self._pooled(sampled_changes, -sampled.derivative(sampled.shares, 1), interpolated.shares)
        second = self._pooled(interpolated_changes, sampled.shares, interpolated.rises)
        lost = np.tensordot(first / self.joint, second, ((1, 2), (1, 2)))
        return (lost + lost.T) / 2

    def responses(self, interpolated_changes: Array) -> tuple[Array, Array]:
        """(m, n) each: how the slopes by either value follow weighted changes of the interpolated one."""
        sampled, interpolated = self.kernels
        shifts = self._pooled(interpolated_changes, sampled.shares, interpolated.rises)
        ratios = shifts / self.joint - shifts.sum(axis=1, keepdims=True) / self.joint.sum(axis=0)
        by_sampled, by_interpolated = (
            np.array(
                [times(rows.T, times(table, columns)).take(self.places, mode="wrap") for table in ratios]
            )
            for rows, columns in (
                (sampled.derivative(sampled.shares, 1), interpolated.shares),
                (sampled.shares, interpolated.rises),
            )
        )
        return by_sampled, by_interpolated

    def _pooled(self, weights: Array, rows: Array, columns: Array) -> Array:
        """(m, bins, bins) histograms of the samples under (m, n) weights."""
        tables = sums_at(self.places, weights, rows.shape[1] ** 2).reshape(len(weights), rows.shape[1], -1)
        return np.array([times(rows, table) for table in tables]) @ columns.T
