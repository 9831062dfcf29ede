"""Mutual information at one resolution, over points that stay put in the anchor, with its gradient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.grid import Grid
from MIRegistrationCovarianceLib.histogram import CELLS, Histogram, parzen_windows, to_cells
from MIRegistrationCovarianceLib.interpolation import map_points, trilinear
from MIRegistrationCovarianceLib.motion import Pose
from MIRegistrationCovarianceLib.sampling import Samples

_BLOCK = 12_000  # points whose temporaries fit the cache


def read(grid: Grid, to_grid_space: Array, points: Array) -> tuple[Array, Array]:
    """A grid's values, and its gradients per voxel, at points that a matrix takes to its RAS."""
    to_indices = grid.from_ras @ to_grid_space
    values, gradients = np.empty(points.shape[1], np.float32), np.empty_like(points)
    for start in range(0, len(values), _BLOCK):
        part = slice(start, start + _BLOCK)
        values[part], gradients[:, part] = trilinear(grid.values, map_points(to_indices, points[:, part]))
    return values, gradients


class Objective:
    """The set of points is held while the pose moves, so the overlap's edge causes no jumps."""

    def __init__(self, anchor: Grid, other: Grid, samples: Samples, pose: Pose, dof: int, bins: int) -> None:
        self.anchor, self.other, self.samples, self.dof = anchor, other, samples, dof
        self.weights = samples.volumes / samples.volumes.sum()
        self.homogeneous = np.vstack([samples.points, np.ones(len(samples), np.float32)])
        self.moments = self.homogeneous.astype(float) @ self.homogeneous.T / len(samples)
        self.values, self.gradients = read(anchor, np.eye(4), samples.points)
        self.rows = np.rint(to_cells(self.values)).astype(np.intp) * CELLS
        others = read(other, pose.anchor_to_other, samples.points[:, ::4].copy())[0]
        self.windows = parzen_windows(self.values, bins), parzen_windows(others, bins)

    def at(self, pose: Pose) -> "Fit":
        values, gradients = read(self.other, pose.anchor_to_other, self.samples.points)
        return Fit(self, pose, values, gradients, Histogram.of(self.rows, values, self.weights, self.windows))


@dataclass(frozen=True, eq=False)
class Fit:
    """The objective at one pose. `values` and `gradients` are the other image's."""

    objective: Objective
    pose: Pose
    values: Array
    gradients: Array
    histogram: Histogram

    @property
    def information(self) -> float:
        return self.histogram.information

    @cached_property
    def derivatives(self) -> Array:
        """(dof, 3, 4): how each step moves a homogeneous point through the other's voxels."""
        return (self.objective.other.from_ras @ self.pose.derivatives(self.objective.dof))[:, :3]

    @cached_property
    def forces(self) -> Array:
        """(3, n): each point's pull on the information, per voxel of the other."""
        return self.gradients * (self.histogram.slopes() * self.objective.weights)

    @cached_property
    def score(self) -> Array:
        """The gradient of the information by the steps."""
        return np.tensordot(self.derivatives, self.forces @ self.objective.homogeneous.T)

    @cached_property
    def metric(self) -> Array:
        """The matrix whose quadratic form is a step's mean squared displacement, mm²."""
        fields = self.pose.derivatives(self.objective.dof)[:, :3]
        return np.einsum("pia,ab,qib->pq", fields, self.objective.moments, fields)

    def along_steps(self, vectors: Array) -> Array:
        """(dof, n): the product of (3, n) per-voxel vectors with each point's motion under each step."""
        outer = (vectors[:, None] * self.objective.homogeneous).reshape(12, -1)
        return self.derivatives.reshape(-1, 12).astype(np.float32) @ outer

    def gradients_in_anchor_space(self) -> tuple[Array, Array]:
        """Both images' (3, n) gradients per mm."""
        to_anchor, to_other = self.objective.anchor.from_ras, self.objective.other.from_ras
        return (
            to_anchor[:3, :3].T.astype(np.float32) @ self.objective.gradients,
            (to_other @ self.pose.anchor_to_other)[:3, :3].T.astype(np.float32) @ self.gradients,
        )
