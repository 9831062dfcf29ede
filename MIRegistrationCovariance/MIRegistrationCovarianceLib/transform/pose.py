"""A pose and the optimiser's steps. These turn about the anatomy's centre, to be nearly independent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import cross_matrix, nearest_orthonormal, rigid_matrix, transform_points
from MIRegistrationCovarianceLib.transform.parameters import FITTED

SCALE_LIMITS = (2 / 3, 3 / 2)
_RIGID_FIELDS = np.zeros((9, 4, 4))  # about the origin, with room for the scales'
_RIGID_FIELDS[:3, :3, 3], _RIGID_FIELDS[3:6, :3, :3] = np.eye(3), cross_matrix(np.eye(3))


@dataclass(frozen=True, eq=False)
class Pose:
    """Steps are mm and radians along the fixed space's axes, then log scales along the moving volume's."""

    moving_to_fixed: Array
    fixed_is_sampled: bool
    pivot: Array  # in the sampled image's space

    @cached_property
    def sampled_to_interpolated(self) -> Array:
        return np.linalg.inv(self.moving_to_fixed) if self.fixed_is_sampled else self.moving_to_fixed

    @cached_property
    def sampled_to_fixed(self) -> Array:
        return np.eye(4) if self.fixed_is_sampled else self.moving_to_fixed

    @cached_property
    def scales(self) -> Array:
        return np.linalg.norm(self.moving_to_fixed[:3, :3], axis=0)

    def placed(self, sampled_to_interpolated: Array) -> "Pose":
        """The pose with these scales that is nearest to a matrix and takes the pivot to the same place."""
        matrix = (
            np.linalg.inv(sampled_to_interpolated)
            if self.fixed_is_sampled
            else sampled_to_interpolated.copy()
        )
        linear = nearest_orthonormal(matrix[:3, :3]) * self.scales
        matrix[:3, 3] += (matrix[:3, :3] - linear) @ self._moving_pivot(sampled_to_interpolated)
        matrix[:3, :3] = linear
        return replace(self, moving_to_fixed=matrix)

    def generators(self, dof: int) -> Array:
        """(dof, 4, 4): the velocity field of each step in the fixed space."""
        fields = _RIGID_FIELDS.copy()
        if dof == 9:
            axes = (self.moving_to_fixed[:3, :3] / self.scales).T
            fields[6:, :3, :3] = axes[:, :, None] * axes[:, None, :]
        fields[3:, :3, 3] = fields[3:, :3, :3] @ -self._fixed_pivot
        return fields[FITTED[dof]]

    def derivatives(self, dof: int) -> Array:
        """(dof, 4, 4): the derivative of `sampled_to_interpolated` by each step."""
        if self.fixed_is_sampled:
            return -self.sampled_to_interpolated @ self.generators(dof)
        return self.generators(dof) @ self.moving_to_fixed

    def stepped(self, step: Array) -> "Pose":
        """The pose after a step of 3, 4, 6 or 9 parameters."""
        nine = np.zeros(9)
        nine[FITTED[len(step)]] = step
        matrix = rigid_matrix(self._fixed_pivot + nine[:3], nine[3:6])
        matrix[:3, :3] = matrix[:3, :3] @ self.moving_to_fixed[:3, :3]
        if len(step) == 9:
            matrix[:3, :3] *= np.clip(self.scales * np.exp(step[6:]), *SCALE_LIMITS) / self.scales
        matrix[:3, 3] -= matrix[:3, :3] @ self._moving_pivot(self.sampled_to_interpolated)
        return replace(self, moving_to_fixed=matrix)

    def _moving_pivot(self, sampled_to_interpolated: Array) -> Array:
        return transform_points(sampled_to_interpolated, self.pivot) if self.fixed_is_sampled else self.pivot

    @cached_property
    def _fixed_pivot(self) -> Array:
        return self.pivot if self.fixed_is_sampled else transform_points(self.moving_to_fixed, self.pivot)
