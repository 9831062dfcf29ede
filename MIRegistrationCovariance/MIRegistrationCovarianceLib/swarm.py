"""Thousands of poses climbing a rough mutual information at once."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib.grid import Grid
from MIRegistrationCovarianceLib.interpolation import map_points
from MIRegistrationCovarianceLib.objective import read
from MIRegistrationCovarianceLib.scan import Scan

_BINS = 10
_BLOCK = 40_000  # pose-point pairs whose temporaries fit the cache
_OVERLAP_POWER = 0.7


def _binned(values: Array, typical: Array) -> Array:
    """Bins that are a blend of equally wide and equally full."""
    even = np.linspace(0, 1, _BINS + 1)[1:-1]
    low, high = np.quantile(typical, (0.01, 0.99))
    edges = (np.quantile(typical, even) + low + even * (high - low)) / 2
    return np.searchsorted(edges, np.linspace(0, 1, 1024)).astype(np.uint8)[(values * 1023).astype(np.intp)]


def _pooling() -> tuple[Array, Array]:
    """Matrices that take flat counts to a smooth histogram, and to its slope along the anchor's bins."""
    offsets = np.arange(_BINS) - np.arange(_BINS)[:, None]
    window = np.exp(-((offsets / 0.7) ** 2) / 2)
    window /= window.sum(axis=1, keepdims=True)
    without_outside = np.vstack([window, np.zeros(_BINS)])
    return window.astype(np.float32), np.kron(window, without_outside).astype(np.float32)


class Lookup:
    """The other scan as a table of bins, with one more bin for what lies outside it."""

    def __init__(self, scan: Scan, grid: Grid, typical_points: Array) -> None:
        table = _binned(grid.values, read(grid, np.eye(4), typical_points)[0])
        if scan.has_gaps:
            voxels = np.indices(table.shape, np.float32).reshape(3, -1)[::-1]
            table.reshape(-1)[~scan.allows(map_points(grid.to_ras, voxels), grid, -0.5, 0.7)] = _BINS
        self._table = np.pad(table, 1, constant_values=_BINS)
        self._from_ras = grid.from_ras[:3].copy()
        self._from_ras[:, 3] += 1.5  # past the border, and so that truncation rounds

    def bins(self, poses: Array, homogeneous: Array) -> Array:
        """(poses, points) bins."""
        matrices = (self._from_ras @ poses).astype(np.float32).transpose(1, 0, 2).reshape(-1, 4)
        indices = (matrices @ homogeneous).astype(np.int32).reshape(3, len(poses), -1)
        # As unsigned numbers, negative indices are huge, and so land in the far border.
        i, j, k = unsigned = indices.view(np.uint32)
        for axis, length in zip(unsigned, self._table.shape[::-1], strict=True):
            np.minimum(axis, np.uint32(length - 1), out=axis)
        k *= self._table.shape[1]
        k += j
        k *= self._table.shape[2]
        k += i
        return self._table.take(k, mode="wrap")


class Swarm:
    """The slope is taken in the anchor, where it is known beforehand, so a step costs one look-up a point."""

    def __init__(self, anchor: Grid, points: Array, lookup: Lookup) -> None:
        self._lookup = lookup
        self._centre = points.mean(axis=1, dtype=float)
        self._homogeneous = np.vstack([points, np.ones(points.shape[1], np.float32)])
        values, gradients = read(anchor, np.eye(4), points)
        self._rows = _binned(values, values).astype(np.intp) * (_BINS + 1)
        gradients, arms = gradients.T @ anchor.from_ras[:3, :3], points.T - self._centre
        self._jacobian = np.hstack([gradients, np.cross(arms, gradients)]).astype(np.float32)
        inertia = np.trace(spread := arms.T @ arms / len(arms)) * np.eye(3) - spread
        self._metric = np.block([[np.eye(3), np.zeros((3, 3))], [np.zeros((3, 3)), inertia]])
        curvature = self._jacobian.T @ self._jacobian
        damping = 0.02 * np.trace(np.linalg.solve(self._metric, curvature)) + 1e-20
        self._preconditioner = np.linalg.inv(curvature + damping * self._metric)
        self._window, self._pooling = _pooling()

    def climb(self, poses: Array, stride: float, steps: int) -> tuple[Array, Array]:
        """`anchor_to_other` matrices moved uphill, and their merits. Strides (mm) shrink on turning back."""
        strides, previous = np.full(len(poses), stride), np.zeros((len(poses), 6))
        for _ in range(steps):
            directions = self._evaluate(poses)[1] @ self._preconditioner
            directions /= (
                np.sqrt(((directions @ self._metric) * directions).sum(axis=1, keepdims=True)) + 1e-30
            )
            turn = ((directions @ self._metric) * previous).sum(axis=1)
            strides = np.minimum(strides * np.interp(turn, (-1, 0, 1), (0.4, 0.9, 1.3)), 1.5 * stride)
            step = -strides[:, None] * directions
            change = rigid_matrix(step[:, :3], step[:, 3:])
            change[:, :3, 3] += self._centre - change[:, :3, :3] @ self._centre
            poses, previous = poses @ change, directions
        return poses, self._evaluate(poses)[0]

    def _evaluate(self, poses: Array) -> tuple[Array, Array]:
        count = max(_BLOCK // len(self._rows), 1)
        cells = _BINS * (_BINS + 1)
        offsets = self._rows + cells * np.arange(count)[:, None]
        merits, scores = np.empty(len(poses)), np.empty((len(poses), 6))
        for start in range(0, len(poses), count):
            part = slice(start, start + count)
            bins = self._lookup.bins(poses[part], self._homogeneous)
            places = offsets[: len(bins)] + bins
            counts = np.bincount(places.ravel(), minlength=len(bins) * cells).astype(np.float32)
            merits[part], slopes = self._read_histograms(counts.reshape(-1, cells))
            scores[part] = slopes.take(places, mode="wrap") @ self._jacobian
        return merits, scores

    def _read_histograms(self, counts: Array) -> tuple[Array, Array]:
        joint = counts @ self._pooling + np.float32(0.02)
        inside = joint.sum(axis=1)
        independent = (joint @ _MARGINS[0]) * (joint @ _MARGINS[1]) / inside[:, None]
        ratios = np.log(joint / independent)
        information = (joint * ratios).sum(axis=1) / inside
        merits = (information - 8 / inside) * (inside / len(self._rows)) ** _OVERLAP_POWER
        return merits, ratios @ _SLOPES


_ONES, _SAME = np.ones((_BINS, _BINS), np.float32), np.eye(_BINS, dtype=np.float32)
_MARGINS = np.kron(_SAME, _ONES), np.kron(_ONES, _SAME)
_SLOPES = (np.kron(np.gradient(_SAME, axis=0), np.eye(_BINS + 1, dtype=np.float32)) @ _pooling()[1]).T.copy()
