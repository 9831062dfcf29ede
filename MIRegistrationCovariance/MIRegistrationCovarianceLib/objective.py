"""Mutual information at one resolution, over points that stay put in the anchor, with its gradient."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True, eq=False)
class Objective:
    """The set of points is held while the pose moves, so the overlap's edge causes no jumps."""

    anchor: Grid
    other: Grid
    samples: Samples
    dof: int
    windows: tuple[Array, Array]
    values: Array  # the anchor's, with its gains applied
    gradients: Array
    gains: Array | None = None  # (2, n): factors on the anchor's and the other's values

    @classmethod
    def of(
        cls,
        grids: tuple[Grid, Grid],
        samples: Samples,
        pose: Pose,
        dof: int,
        bins: int,
        noises: tuple[float, float] = (0, 0),
    ) -> "Objective":
        anchor, other = grids
        values, gradients = read(anchor, np.eye(4), samples.points)
        others = read(other, pose.anchor_to_other, samples.points[:, :: 1 + len(samples) // 8_000])[0]
        windows = parzen_windows(values, bins, noises[0]), parzen_windows(others, bins, noises[1])
        return cls(anchor, other, samples, dof, windows, values, gradients)

    def with_gains(self, gains: Array) -> "Objective":
        values, gradients = _amplified(self.values, self.gradients, gains[0])
        return replace(self, values=values, gradients=gradients, gains=gains)

    @cached_property
    def weights(self) -> Array:
        return self.samples.volumes / self.samples.volumes.sum()

    @cached_property
    def homogeneous(self) -> Array:
        return np.vstack([self.samples.points, np.ones(len(self.samples), np.float32)])

    @cached_property
    def moments(self) -> Array:
        points = self.homogeneous.astype(float)
        return points @ points.T / len(self.samples)

    @cached_property
    def _rows(self) -> Array:
        return np.rint(to_cells(self.values)).astype(np.intp) * CELLS

    def at(self, pose: Pose) -> "Fit":
        return self.fitted(pose, *read(self.other, pose.anchor_to_other, self.samples.points))

    def fitted(self, pose: Pose, values: Array, gradients: Array) -> "Fit":
        """The fit, given what was read in the other at this pose."""
        if self.gains is not None:
            values, gradients = _amplified(values, gradients, self.gains[1])
        return Fit(
            self, pose, values, gradients, Histogram.of(self._rows, values, self.weights, self.windows)
        )


def _amplified(values: Array, gradients: Array, gains: Array) -> tuple[Array, Array]:
    values = np.minimum(values * gains, 1)
    return values, gradients * (gains * (values < 1))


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
        return self.derivatives.reshape(-1, 12) @ (self.forces @ self.objective.homogeneous.T).ravel()

    @cached_property
    def metric(self) -> Array:
        """The matrix whose quadratic form is a step's mean squared displacement, mm²."""
        fields = self.pose.derivatives(self.objective.dof)[:, :3]
        return (fields @ self.objective.moments).reshape(-1, 12) @ fields.reshape(-1, 12).T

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
