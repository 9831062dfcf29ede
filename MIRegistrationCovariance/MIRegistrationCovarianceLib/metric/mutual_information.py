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
    def rows(self) -> Array:
        """Where each point's row starts in the flat table of the joint histogram's cells."""
        return np.rint(self.kernels[0].to_cells(self.values)) * self.kernels[1].cells

    def at(self, pose: Pose) -> "Fit":
        return Fit(self, pose)


def _amplified(values: Array, gradients: Array, gains: Array) -> tuple[Array, Array]:
    values = values * gains
    return values.clip(0, 1), gradients * (gains * (values < 1))


@dataclass(frozen=True, eq=False)
class Fit:
    """The objective at one pose. Each figure is computed when it is first asked for."""

    objective: Objective
    pose: Pose

    @cached_property
    def _reading(self) -> tuple[Array, Array]:
        objective = self.objective
        reading = read(objective.interpolated, self.pose.sampled_to_interpolated, objective.samples.points)
        return reading if objective.gains is None else _amplified(*reading, objective.gains[1])

    @property
    def values(self) -> Array:
        """The interpolated image's values at the points."""
        return self._reading[0]

    @property
    def gradients(self) -> Array:
        """The interpolated image's (3, n) gradients per voxel."""
        return self._reading[1]

    @cached_property
    def histogram(self) -> Histogram:
        objective = self.objective
        return Histogram.of(objective.rows, self.values, objective.samples.weights, objective.kernels)

    @property
    def information(self) -> float:
        """The mutual information of the grey values, in nats."""
        return self.histogram.information

    @property
    def similarity(self) -> float:
        """What the optimiser maximises, and what the scores and Hessians are derivatives of."""
        return self.information

    @cached_property
    def derivatives(self) -> Array:
        """(dof, 3, 4): how each step moves a homogeneous point through the interpolated image's voxels."""
        return (self.objective.interpolated.from_ras @ self.pose.derivatives(self.objective.dof))[:, :3]

    @cached_property
    def score_terms(self) -> Array:
        """(3, n): each point's share of the similarity's gradient, per voxel of the interpolated image."""
        return self.gradients * (self.histogram.slopes() * self.objective.samples.weights)

    @cached_property
    def score(self) -> Array:
        """The gradient of the similarity by the steps."""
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
        to_sampled = self.objective.sampled.from_ras[:3, :3] @ np.linalg.inv(self.to_voxels)
        return self.along_steps(times(to_sampled.T, self.objective.gradients))

    @cached_property
    def scatter(self) -> Array:
        """The score's covariance if the points were drawn afresh."""
        scores = self.along_steps(self.score_terms)
        return inner(scores, scores)

    @cached_property
    def gradients_in_sampled_space(self) -> tuple[Array, Array]:
        """Both images' (3, n) gradients per mm."""
        of_sampled = times(self.objective.sampled.from_ras[:3, :3].T, self.objective.gradients)
        return of_sampled, times(self.to_voxels.T, self.gradients)

    @cached_property
    def to_voxels(self) -> Array:
        """The 3x3 matrix from mm in the sampled image to voxels of the interpolated one."""
        return (self.objective.interpolated.from_ras @ self.pose.sampled_to_interpolated)[:3, :3]

    @cached_property
    def point_scores(self) -> Array:
        """(3, n): the similarity's gradient by each point's displacement, in the sampled image's mm."""
        return times(self.to_voxels.T, self.score_terms)

    @cached_property
    def point_hessians(self) -> Array:
        """(3, 3, n): each point's share of minus the Hessian by that displacement. It is not symmetric.

        It is a product of the two images' gradients, in which their independent noises cancel.
        """
        of_sampled, of_interpolated = self.gradients_in_sampled_space
        return (of_sampled * self._mixed_slopes)[:, None] * of_interpolated

    @property
    def _mixed_slopes(self) -> Array:
        return self.histogram.slopes(1, 1) * self.objective.samples.weights

    def held_curvature(self) -> Array:
        """`point_hessians` summed, by the steps: minus the Hessian if the histogram held still."""
        cross = inner(self.sampled_changes * self._mixed_slopes, self.changes)
        return (cross + cross.T) / 2

    def curvature(self) -> Array:
        """Minus the Hessian by the steps, without the ripples that the choice of points adds."""
        weights = self.objective.samples.weights
        lost = self.histogram.adaptation_curvature(self.sampled_changes * weights, self.changes * weights)
        return self.held_curvature() - lost

    def fisher_information(self) -> Array:
        """The mean outer product of the points' scores, which estimates the curvature and is positive."""
        weights = np.square(self.histogram.slopes()) * self.objective.samples.weights
        return inner(self.changes * weights, self.changes)
