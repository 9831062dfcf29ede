"""Small changes to a pose, about a point inside the anatomy, where they are nearly independent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import cross_matrix, nearest_orthonormal, rigid_matrix, transform_points

SCALE_LIMITS = (2 / 3, 3 / 2)
_RIGID_FIELDS = np.zeros((9, 4, 4))  # about the origin, with room for the scales'
_RIGID_FIELDS[:3, :3, 3], _RIGID_FIELDS[3:6, :3, :3] = np.eye(3), cross_matrix(np.eye(3))


@dataclass(frozen=True, eq=False)
class Pose:
    """Steps are mm and radians along the fixed space's axes, then log scales along the moving volume's."""

    moving_to_fixed: Array
    anchor_is_fixed: bool
    pivot: Array  # in the anchor's space

    @cached_property
    def anchor_to_other(self) -> Array:
        return np.linalg.inv(self.moving_to_fixed) if self.anchor_is_fixed else self.moving_to_fixed

    @cached_property
    def anchor_to_fixed(self) -> Array:
        return np.eye(4) if self.anchor_is_fixed else self.moving_to_fixed

    @cached_property
    def scales(self) -> Array:
        return np.linalg.norm(self.moving_to_fixed[:3, :3], axis=0)

    def placed(self, anchor_to_other: Array) -> "Pose":
        """The pose with these scales that is nearest to a matrix and takes the pivot to the same place."""
        matrix = np.linalg.inv(anchor_to_other) if self.anchor_is_fixed else anchor_to_other.copy()
        linear = nearest_orthonormal(matrix[:3, :3]) * self.scales
        matrix[:3, 3] += (matrix[:3, :3] - linear) @ self._moving_pivot(anchor_to_other)
        matrix[:3, :3] = linear
        return replace(self, moving_to_fixed=matrix)

    def generators(self, dof: int) -> Array:
        """(dof, 4, 4): the velocity field of each step in the fixed space."""
        fields = _RIGID_FIELDS.copy()
        if dof == 9:
            axes = (self.moving_to_fixed[:3, :3] / self.scales).T
            fields[6:, :3, :3] = axes[:, :, None] * axes[:, None, :]
        fields[3:, :3, 3] = fields[3:, :3, :3] @ -self._fixed_pivot
        return fields[:dof]

    def derivatives(self, dof: int) -> Array:
        """(dof, 4, 4): the derivative of `anchor_to_other` by each step."""
        if self.anchor_is_fixed:
            return -self.anchor_to_other @ self.generators(dof)
        return self.generators(dof) @ self.moving_to_fixed

    def stepped(self, step: Array) -> "Pose":
        matrix = rigid_matrix(self._fixed_pivot + step[:3], step[3:6])
        matrix[:3, :3] = matrix[:3, :3] @ self.moving_to_fixed[:3, :3]
        if len(step) == 9:
            matrix[:3, :3] *= np.clip(self.scales * np.exp(step[6:]), *SCALE_LIMITS) / self.scales
        matrix[:3, 3] -= matrix[:3, :3] @ self._moving_pivot(self.anchor_to_other)
        return replace(self, moving_to_fixed=matrix)

    def _moving_pivot(self, anchor_to_other: Array) -> Array:
        return transform_points(anchor_to_other, self.pivot) if self.anchor_is_fixed else self.pivot

    @cached_property
    def _fixed_pivot(self) -> Array:
        return self.pivot if self.anchor_is_fixed else transform_points(self.moving_to_fixed, self.pivot)
