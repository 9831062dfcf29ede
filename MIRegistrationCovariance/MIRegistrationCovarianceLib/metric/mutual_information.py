"""Mutual information at one resolution, over points that stay put in the anchor, with its gradient."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points, trilinear
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.parzen_histogram import Histogram, Windows
from MIRegistrationCovarianceLib.transform.pose import Pose

_BLOCK = 10_000  # points whose temporaries fit the cache


def read(grid: Grid, to_grid_space: Array, points: Array) -> tuple[Array, Array]:
    """A grid's values, and its gradients per voxel, at points that a matrix takes to its RAS."""
    to_indices = grid.from_ras @ to_grid_space
    values, gradients = np.empty(points.shape[1], np.float32), np.empty(points.shape, np.float32)
    for start in range(0, len(values), _BLOCK):
        part = slice(start, start + _BLOCK)
        trilinear(grid.values, map_points(to_indices, points[:, part]), values[part], gradients[:, part])
    return values, gradients


@dataclass(frozen=True, eq=False)
class Objective:
    """The set of points is held while the pose moves, so the overlap's edge causes no jumps."""

    anchor: Grid
    other: Grid
    samples: Samples
    dof: int
    windows: tuple[Windows, Windows]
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
        others = read(other, pose.anchor_to_other, samples.points[:, :: 1 + len(samples) // 4_000])[0]
        windows = Windows.of(values, bins, noises[0]), Windows.of(others, bins, noises[1])
        return cls(anchor, other, samples, dof, windows, values, gradients)

    def with_gains(self, gains: Array) -> "Objective":
        values, gradients = _amplified(self.values, self.gradients, gains[0])
        return replace(self, values=values, gradients=gradients, gains=gains)

    @cached_property
    def _rows(self) -> Array:
        return np.rint(self.windows[0].to_cells(self.values)) * self.windows[1].cells

    def at(self, pose: Pose) -> "Fit":
        values, gradients = read(self.other, pose.anchor_to_other, self.samples.points)
        if self.gains is not None:
            values, gradients = _amplified(values, gradients, self.gains[1])
        return Fit(
            self,
            pose,
            values,
            gradients,
            Histogram.of(self._rows, values, self.samples.weights, self.windows),
        )


def _amplified(values: Array, gradients: Array, gains: Array) -> tuple[Array, Array]:
    values = values * gains
    return values.clip(0, 1), gradients * (gains * (values < 1))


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
        return self.gradients * (self.histogram.slopes() * self.objective.samples.weights)

    @cached_property
    def score(self) -> Array:
        """The gradient of the information by the steps."""
        return (
            self.derivatives.reshape(-1, 12) @ inner(self.forces, self.objective.samples.homogeneous).ravel()
        )

    @cached_property
    def metric(self) -> Array:
        """The matrix whose quadratic form is a step's mean squared displacement, mm²."""
        fields = self.pose.derivatives(self.objective.dof)[:, :3]
        return (fields @ self.objective.samples.moments).reshape(-1, 12) @ fields.reshape(-1, 12).T

    def length(self, step: Array) -> float:
        """A step's RMS displacement, mm."""
        return float(np.sqrt(step @ self.metric @ step))

    def along_steps(self, vectors: Array, some: slice = slice(None)) -> Array:
        """(dof, n): the product of (3, n) per-voxel vectors with each point's motion under each step."""
        fields = self.derivatives.reshape(-1, 12).astype(np.float32)
        vectors, points = (
            np.ascontiguousarray(rows[:, some]) for rows in (vectors, self.objective.samples.homogeneous)
        )
        products = np.empty((len(fields), points.shape[1]), np.float32)
        for start in range(0, points.shape[1], _BLOCK):
            part = slice(start, start + _BLOCK)
            products[:, part] = times(fields, (vectors[:, None, part] * points[:, part]).reshape(12, -1))
        return products

    @cached_property
    def changes(self) -> Array:
        """(dof, n): how each step changes the other's values."""
        return self.along_steps(self.gradients)

    @cached_property
    def anchor_changes(self) -> Array:
        """(dof, n): how the anchor's values would change if it were read where each step leads."""
        to_other = self.objective.other.from_ras @ self.pose.anchor_to_other
        to_anchor = self.objective.anchor.from_ras @ np.linalg.inv(to_other)
        return self.along_steps(times(to_anchor[:3, :3].T, self.objective.gradients))

    @cached_property
    def scatter(self) -> Array:
        """The score's covariance if the points were drawn afresh."""
        scores = self.changes * (self.histogram.slopes() * self.objective.samples.weights)
        return inner(scores, scores)

    @cached_property
    def gradients_in_anchor_space(self) -> tuple[Array, Array]:
        """Both images' (3, n) gradients per mm."""
        to_anchor, to_other = self.objective.anchor.from_ras, self.objective.other.from_ras
        return (
            times(to_anchor[:3, :3].T, self.objective.gradients),
            times((to_other @ self.pose.anchor_to_other)[:3, :3].T, self.gradients),
        )
