"""The smooth joint histogram of two images, read as a likelihood."""

from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array

CELLS = 128  # values are counted on this fine, even scale, then pooled into bins
_BIN_PER_NOISE = 1.5
_KERNEL_WIDTH = 0.75  # bins


def to_cells(values: Array) -> Array:
    """Fractional cell numbers of values in 0..1."""
    return values * np.float32(CELLS - 1.02) + np.float32(0.01)


def parzen_windows(values: Array, bins: int, noise: float) -> Array:
    """(bins, CELLS) shares of each cell in each bin. Common values get narrow bins, down to the noise."""
    cells = np.arange(CELLS)
    counts = np.bincount(np.rint(to_cells(values)).astype(np.intp), minlength=CELLS)
    density = np.sqrt(np.exp(-(((cells - cells[:, None]) / 4) ** 2) / 2) @ counts)
    density = np.minimum(density / density.sum() * (bins - 1), 1 / max(_BIN_PER_NOISE * noise * CELLS, 1.25))
    places = np.cumsum(density) - density / 2
    windows = np.exp(-(((places - np.linspace(0, places[-1], bins)[:, None]) / _KERNEL_WIDTH) ** 2) / 2)
    return windows / windows.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Rows are the anchor's values and columns the other image's."""

    joint: Array  # probabilities of the bins
    information: float  # mutual, nats
    pointwise: Array  # (CELLS, CELLS): log p(a, b) / p(a) p(b), averaged over each cell's window
    places: Array  # each sample's flat index in `pointwise`

    @classmethod
    def of(cls, rows: Array, values: Array, weights: Array, windows: tuple[Array, Array]) -> "Histogram":
        """`rows` are the anchor's whole cell numbers times CELLS, and `weights` sum to one."""
        cells = to_cells(values)
        lower = np.floor(cells)
        places = rows + lower.astype(np.intp)
        upper = np.bincount(places, weights * (cells - lower), CELLS**2)
        counts = np.bincount(places, weights, CELLS**2) - upper
        counts[1:] += upper[:-1]
        joint = windows[0] @ counts.reshape(CELLS, CELLS) @ windows[1].T
        # The floor keeps a lone sample in an empty corner from pulling hard.
        independent = np.outer(joint.sum(axis=1), joint.sum(axis=0)) + 1e-30
        ratios = np.log(joint / independent + 1e-3)
        mixed = joint + 1e-3 * independent
        pointwise = windows[0].T @ ratios @ windows[1]
        return cls(joint, float((mixed * ratios).sum()), pointwise, places)

    def responses(self, changes: Array, windows: tuple[Array, Array]) -> Array:
        """(2, m, n): how the slopes by the anchor's and the other's value follow the histogram's change,
        under (m, n) weighted changes of the other's values."""
        moved = np.array([np.bincount(self.places, change, CELLS**2) for change in changes])
        shifts = np.diff(windows[1], axis=1, append=windows[1][:, -1:]) * (CELLS - 1.02)
        joint = windows[0] @ moved.reshape(-1, CELLS, CELLS) @ shifts.T
        columns = self.joint.sum(axis=0) + 1e-30
        ratios = joint / (self.joint + 1e-3 * np.outer(self.joint.sum(axis=1), columns) + 1e-30)
        ratios -= joint.sum(axis=1, keepdims=True) / columns
        by_anchor = np.gradient(windows[0], axis=1).T * (CELLS - 1.02) @ ratios @ windows[1]
        tables = np.array([by_anchor, windows[0].T @ ratios @ shifts], np.float32)
        return tables.reshape(2, len(changes), -1).take(self.places, axis=2)

    def slopes(self, by_anchor: int = 0, by_other: int = 1) -> Array:
        """A derivative of `pointwise` at each sample, by values in 0..1."""
        table = np.diff(self.pointwise, axis=1, append=self.pointwise[:, -1:]) if by_other else self.pointwise
        for axis in (0,) * by_anchor + (1,) * (by_other - 1):
            table = np.gradient(table, axis=axis)
        return (table * (CELLS - 1.02) ** (by_anchor + by_other)).astype(np.float32).take(self.places)
