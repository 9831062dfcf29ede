"""Gradient ascent of a rough mutual information, for thousands of poses at once."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import TINY
from MIRegistrationCovarianceLib.image.prepared import PreparedImage
from MIRegistrationCovarianceLib.metric.mutual_information import read
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.search.thresholds import BINS
from MIRegistrationCovarianceLib.transform.parameters import FITTED

_BLOCK = 40_000  # pose-point pairs whose temporaries fit the cache
_KERNEL = np.exp(
    -np.square((np.arange(BINS) - np.arange(BINS)[:, None]) / thresholds.KERNEL_WIDTH).clip(0, 60) / 2,
    dtype=np.float32,
)
_KERNEL /= _KERNEL.sum(axis=1, keepdims=True)
_POOLING = np.pad(_KERNEL.T, ((0, 0), (0, 1)))  # leaves out the bin of what lies outside
_SLOPES = np.gradient(_KERNEL, axis=0)


def _binned(values: Array, typical: Array) -> Array:
    """Bins that are a blend of equally wide and equally full."""
    ordered, shares = np.sort(typical), np.arange(1, BINS) / BINS
    low, high, *fills = ordered[(np.array([0.01, 0.99, *shares]) * len(ordered)).astype(np.intp)]
    edges = (fills + low + shares * (high - low)) / 2
    bins = np.searchsorted(edges, np.arange(1024) / 1023).astype(np.uint8)
    return bins.take((values * 1023).astype(np.intp), mode="clip")


class Lookup:
    """The interpolated image as a table of bins, with one more bin for what lies outside it."""

    def __init__(self, image: PreparedImage, grid: Grid, typical_points: Array) -> None:
        table = _binned(grid.values, read(grid, np.eye(4), typical_points)[0])
        if image.has_gaps:
            voxels = np.indices(table.shape, np.float32).reshape(3, -1)[::-1]
            table.reshape(-1)[
                ~image.allows(map_points(grid.to_ras, voxels), grid, -0.5, thresholds.LEAST_COVERAGE)
            ] = BINS
        self._table = np.pad(table, 1, constant_values=BINS)
        self._from_ras = grid.from_ras[:3].copy()
        self._from_ras[:, 3] += 1.5  # past the border, and so that flooring rounds
        self._strides = np.array(self._table.strides[::-1], np.float32)

    def matrices(self, poses: Array) -> Array:
        """(3, poses, 4): from the sampled image's space to the table's indices."""
        return (self._from_ras @ poses).astype(np.float32).transpose(1, 0, 2)

    def bins(self, matrices: Array, homogeneous: Array) -> Array:
        """(poses, points) bins."""
        indices = (matrices.reshape(-1, 4) @ homogeneous).reshape(3, -1)
        for along, length in zip(indices, self._table.shape[::-1], strict=True):
            along.clip(0, length - 1, out=along)
        places = (self._strides @ np.floor(indices, out=indices)).astype(np.intp)
        return self._table.take(places, mode="wrap").reshape(matrices.shape[1], -1)


class CoarseAscent:
    """Slopes are taken in the sampled image, where they are known, so a step costs one look-up a point."""

    def __init__(self, sampled: Grid, points: Array, lookup: Lookup, dof: int) -> None:
        self._lookup = lookup
        self._centre = points.mean(axis=1, dtype=float)
        self._homogeneous = np.vstack([points, np.ones(points.shape[1], np.float32)])
        values, gradients = read(sampled, np.eye(4), points)
        count = max(_BLOCK // len(values), 1)
        self._offsets = (
            _binned(values, values).astype(np.int32) * (BINS + 1) * count
            + np.arange(count, dtype=np.int32)[:, None]
        )
        gradients, arms = gradients.T @ sampled.from_ras[:3, :3], points.T - self._centre
        self._jacobian = np.hstack([gradients, np.cross(arms, gradients)]).astype(np.float32)
        inertia = np.trace(spread := arms.T @ arms / len(arms)) * np.eye(3) - spread
        self._metric = np.block([[np.eye(3), np.zeros((3, 3))], [np.zeros((3, 3)), inertia]])
        curvature = self._jacobian.T @ self._jacobian
        damping = thresholds.DAMPING * np.trace(np.linalg.solve(self._metric, curvature)) + TINY
        # A turn about the anterior axis is one in both images, so the sampled image's axes serve.
        fitted = np.ix_(*[FITTED[min(dof, 6)]] * 2)
        self._preconditioner = np.zeros((6, 6))
        self._preconditioner[fitted] = np.linalg.inv((curvature + damping * self._metric)[fitted])

    def climb(self, poses: Array, stride: float, steps: int) -> tuple[Array, Array]:
        """Poses moved uphill, and their scores. Strides (mm) shrink on turning back."""
        strides, previous = np.full(len(poses), stride), np.zeros((len(poses), 6))
        for _ in range(steps):
            directions = self._evaluate(poses)[1] @ self._preconditioner
            directions /= (
                np.sqrt(((directions @ self._metric) * directions).sum(axis=1, keepdims=True)) + TINY
            )
            turn = ((directions @ self._metric) * previous).sum(axis=1)
            strides = np.minimum(
                strides * np.interp(turn, (-1, 0, 1), thresholds.STRIDE_FACTORS),
                thresholds.LONGEST_STRIDE * stride,
            )
            step = -strides[:, None] * directions
            change = rigid_matrix(step[:, :3], step[:, 3:])
            change[:, :3, 3] += self._centre - change[:, :3, :3] @ self._centre
            poses, previous = poses @ change, directions
        return poses, self._evaluate(poses, False)[0]

    def _evaluate(self, poses: Array, with_gradients: bool = True) -> tuple[Array, Array]:
        matrices, count = self._lookup.matrices(poses), len(self._offsets)
        scores, gradients = np.empty(len(poses)), np.empty((len(poses), 6))
        for start in range(0, len(poses), count):
            part = slice(start, start + count)
            bins = self._lookup.bins(matrices[:, part], self._homogeneous)
            places = (self._offsets[: len(bins)] + bins * np.int32(count)).astype(np.intp)
            counts = np.zeros((BINS, count * (BINS + 1)), np.float32)
            np.add.at(counts.ravel(), places.ravel(), np.float32(1))
            scores[part], slopes = self._read_histograms(counts, len(bins))
            if with_gradients:
                gradients[part] = slopes.take(places, mode="wrap") @ self._jacobian
        return scores, gradients

    def _read_histograms(self, counts: Array, used: int) -> tuple[Array, Array]:
        """Scores, and each cell's slope along the sampled bins. Axes: sampled bin, interpolated bin, pose."""
        joint = _POOLING @ (_KERNEL.T @ counts).reshape(BINS, BINS + 1, -1) + np.float32(
            thresholds.EMPTY_COUNT
        )
        rows, columns = joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
        inside = columns.sum(axis=0)
        ratios = np.log(joint / (rows * (columns / inside)))
        information = (
            (joint * ratios).reshape(BINS**2, -1).sum(axis=0) - thresholds.CHANCE_INFORMATION
        ) / inside
        scores = information * (inside / self._homogeneous.shape[1]) ** thresholds.OVERLAP_POWER
        return scores[:used], _SLOPES @ (_POOLING.T @ ratios).reshape(BINS, -1)
