"""How errors in the steps between frames add up to errors in poses.

A pose's error is a twist (v, w) in the first frame's axes: the point p is misplaced by v + w x p.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_banded

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import cross_matrix, transform_points

WHOLE_SWEEP = 1e6  # mm; the correlation length of an error that all steps share
_MOST_GROUPS = 40
_UNKNOWN_OFFSET = np.array([1e2, 1e2, 1e2, 1.0, 1.0, 1.0])  # mm and radians; where the tracker's axes lie


@dataclass(frozen=True, eq=False)
class ErrorSource:
    """Six independent errors, one for each part of a step, that forget themselves over `length` mm.

    `deviation` is (n - 1, 6). It is signed, so that an error of scale unwinds when the probe backs up.
    """

    deviation: Array
    length: float


@dataclass(frozen=True, eq=False)
class TrackerReadings:
    """The frames that a tracker also saw, and its errors. `position_error` is None for orientations alone."""

    frames: Array
    position_error: float | None
    angle_error: float  # radians


def point_jacobian(points: Array) -> Array:
    """(..., 3, 6): how a twist moves each point."""
    return np.concatenate([np.broadcast_to(np.eye(3), (*points.shape, 3)), -cross_matrix(points)], axis=-1)


@dataclass(frozen=True, eq=False)
class PoseErrors:
    """The joint Gaussian error of a chain of `poses`. Time and memory are linear in their number."""

    poses: Array
    pivot: Array
    sources: tuple[ErrorSource, ...]
    readings: TrackerReadings | None = None

    @cached_property
    def centres(self) -> Array:
        return transform_points(self.poses, self.pivot[None])[:, 0]

    @cached_property
    def twist_covariance(self) -> Array:
        """(n, 6, 6), of each pose."""
        growth = np.zeros((len(self.poses), 6, 6))
        for source in self.sources:
            effect = self._step_to_twist * source.deviation[:, None, :]
            with_past = effect @ (self._remember(effect, source.length) - effect / 2).transpose(0, 2, 1)
            growth[1:] += with_past + with_past.transpose(0, 2, 1)
        covariance = growth.cumsum(axis=0)
        if self.readings is not None:
            covariance -= self._explained @ self._explained.transpose(0, 2, 1)
        return covariance

    def covariance_of(self, weights: Array) -> Array:
        """(m, m), of the m quantities sum_i weights[i].T @ twist[i]; `weights` is (n, 6, m)."""
        covariance = np.tensordot(weights, self._with_twists(weights), axes=([0, 1], [0, 1]))
        if self.readings is not None:
            explained = np.tensordot(weights, self._explained, axes=([0, 1], [0, 1]))
            covariance -= explained @ explained.T
        return covariance

    def explain(self, misfits: Array) -> tuple[Array, float]:
        """The (n, 6) twists that best explain the (position, angle) misfits at the readings, and their χ²."""
        means = np.stack([misfits[group].mean(axis=0) for group in self._reading_groups])
        whitened = np.linalg.solve(self._reading_root, means[:, self._reading_parts].ravel())
        return self._explained @ whitened, float(whitened @ whitened)

    @property
    def degrees_of_freedom(self) -> int:
        """The degrees of freedom of that χ²."""
        return len(self._reading_root)

    @cached_property
    def _step_to_twist(self) -> Array:
        rotations = self.poses[:-1, :3, :3]
        matrix = np.zeros((len(rotations), 6, 6))
        matrix[:, :3, :3] = matrix[:, 3:, 3:] = rotations
        matrix[:, :3, 3:] = cross_matrix(self.centres[1:]) @ rotations
        return matrix

    def _remember(self, values: Array, length: float, *, backwards: bool = False) -> Array:
        """For each step, the sum over it and earlier (or later) steps, fading with the travel between."""
        if length == 0:
            return values
        travel = np.linalg.norm(np.diff(self.centres, axis=0), axis=1)
        bands = np.ones((2, len(values)))
        links = bands[0, 1:] if backwards else bands[1, :-1]
        links[:] = -np.exp(-(travel[1:] + travel[:-1]) / (2 * length))
        summed = solve_banded((0, 1) if backwards else (1, 0), bands, values.reshape(len(values), -1))
        return summed.reshape(values.shape)

    def _with_twists(self, weights: Array) -> Array:
        """(n, 6, m): each twist's covariance with the quantities of `covariance_of`, before fusion."""
        on_later_poses = weights[:0:-1].cumsum(axis=0)[::-1]
        on_steps = self._step_to_twist.transpose(0, 2, 1) @ on_later_poses
        with_steps = np.zeros_like(on_steps)
        for source in self.sources:
            own = source.deviation[..., None] * on_steps
            both_ways = self._remember(own, source.length) + self._remember(
                own, source.length, backwards=True
            )
            with_steps += source.deviation[..., None] * (both_ways - own)
        return np.concatenate([np.zeros_like(weights[:1]), (self._step_to_twist @ with_steps).cumsum(axis=0)])

    @cached_property
    def _reading_groups(self) -> list[Array]:
        """Neighbouring readings are averaged, which keeps their number fixed however long the sweep."""
        assert self.readings is not None
        count = len(self.readings.frames)
        return np.array_split(np.arange(count), min(count, _MOST_GROUPS))

    @property
    def _reading_parts(self) -> slice:
        assert self.readings is not None
        return slice(3 if self.readings.position_error is None else 0, 6)

    @cached_property
    def _reading_covariances(self) -> tuple[Array, Array]:
        """Of the twists with the reading groups' misfits, and of those misfits."""
        assert self.readings is not None
        frames, groups, parts = self.readings.frames, self._reading_groups, self._reading_parts
        seen = np.tile(np.eye(6), (len(frames), 1, 1))
        seen[:, :3] = point_jacobian(self.centres[frames])
        weights: Array = np.zeros((len(self.poses), 6, len(groups), 6))
        for number, group in enumerate(groups):
            weights[frames[group], :, number] = seen[group].transpose(0, 2, 1) / len(group)
        weights = weights[..., parts].reshape(len(self.poses), 6, -1)
        with_twists = self._with_twists(weights)
        offset = _UNKNOWN_OFFSET[:, None] * weights.sum(axis=0)
        noise = np.repeat([self.readings.position_error or 0.0, self.readings.angle_error], 3)[parts]
        scatter = np.diag(np.concatenate([noise**2 / len(group) for group in groups]))
        own = np.tensordot(weights, with_twists, axes=([0, 1], [0, 1]))
        return with_twists, own + offset.T @ offset + scatter

    @cached_property
    def _reading_root(self) -> Array:
        return np.linalg.cholesky(self._reading_covariances[1])

    @cached_property
    def _explained(self) -> Array:
        """(n, 6, a): the twists' covariance with the whitened misfits, whose square the tracker removes."""
        return self._reading_covariances[0] @ np.linalg.inv(self._reading_root).T
