"""Mutual information at one resolution, over points that stay put in the sampled image, with its gradient."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points, trilinear
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.parzen_histogram import Histogram, ParzenKernels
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

    sampled: Grid
    interpolated: Grid
    samples: Samples
    dof: int
    kernels: tuple[ParzenKernels, ParzenKernels]
    values: Array  # the sampled image's, with its gains applied
    gradients: Array
    gains: Array | None = None  # (2, n): factors on the sampled image's and the interpolated image's values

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
        sampled, interpolated = grids
        values, gradients = read(sampled, np.eye(4), samples.points)
        others = read(
            interpolated, pose.sampled_to_interpolated, samples.points[:, :: 1 + len(samples) // 4_000]
        )[0]
        kernels = ParzenKernels.of(values, bins, noises[0]), ParzenKernels.of(others, bins, noises[1])
        return cls(sampled, interpolated, samples, dof, kernels, values, gradients)

    def with_gains(self, gains: Array) -> "Objective":
        values, gradients = _amplified(self.values, self.gradients, gains[0])
        return replace(self, values=values, gradients=gradients, gains=gains)

    @cached_property
    def _rows(self) -> Array:
        return np.rint(self.kernels[0].to_cells(self.values)) * self.kernels[1].cells

    def at(self, pose: Pose) -> "Fit":
        values, gradients = read(self.interpolated, pose.sampled_to_interpolated, self.samples.points)
        if self.gains is not None:
            values, gradients = _amplified(values, gradients, self.gains[1])
        return Fit(
            self,
            pose,
            values,
            gradients,
            Histogram.of(self._rows, values, self.samples.weights, self.kernels),
        )


def _amplified(values: Array, gradients: Array, gains: Array) -> tuple[Array, Array]:
    values = values * gains
    return values.clip(0, 1), gradients * (gains * (values < 1))


@dataclass(frozen=True, eq=False)
class Fit:
    """The objective at one pose. `values` and `gradients` are the interpolated image's."""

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
        """(dof, 3, 4): how each step moves a homogeneous point through the interpolated image's voxels."""
        return (self.objective.interpolated.from_ras @ self.pose.derivatives(self.objective.dof))[:, :3]

    @cached_property
    def score_terms(self) -> Array:
        """(3, n): each point's pull on the information, per voxel of the interpolated image."""
        return self.gradients * (self.histogram.slopes() * self.objective.samples.weights)

    @cached_property
    def score(self) -> Array:
        """The gradient of the information by the steps."""
        return (
            self.derivatives.reshape(-1, 12)
            @ inner(self.score_terms, self.objective.samples.homogeneous).ravel()
        )

    @cached_property
    def step_metric(self) -> Array:
        """The matrix whose quadratic form is a step's mean squared displacement, mm²."""
        fields = self.pose.derivatives(self.objective.dof)[:, :3]
        return (fields @ self.objective.samples.moments).reshape(-1, 12) @ fields.reshape(-1, 12).T

    def length(self, step: Array) -> float:
        """A step's RMS displacement, mm."""
        return float(np.sqrt(step @ self.step_metric @ step))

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
        """(dof, n): how each step changes the interpolated image's values."""
        return self.along_steps(self.gradients)

    @cached_property
    def sampled_changes(self) -> Array:
        """(dof, n): how the sampled image's values would change if it were read where each step leads."""
        to_interpolated = self.objective.interpolated.from_ras @ self.pose.sampled_to_interpolated
        to_sampled = self.objective.sampled.from_ras @ np.linalg.inv(to_interpolated)
        return self.along_steps(times(to_sampled[:3, :3].T, self.objective.gradients))

    @cached_property
    def scatter(self) -> Array:
        """The score's covariance if the points were drawn afresh."""
        scores = self.changes * (self.histogram.slopes() * self.objective.samples.weights)
        return inner(scores, scores)

    @cached_property
    def gradients_in_sampled_space(self) -> tuple[Array, Array]:
        """Both images' (3, n) gradients per mm."""
        to_sampled, to_interpolated = self.objective.sampled.from_ras, self.objective.interpolated.from_ras
        return (
            times(to_sampled[:3, :3].T, self.objective.gradients),
            times((to_interpolated @ self.pose.sampled_to_interpolated)[:3, :3].T, self.gradients),
        )
