"""Which voxel axes of a node or file run along a frame's rows and down its columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import LPS_TO_RAS


@dataclass(frozen=True)
class FrameAxes:
    """`order` names the ijk axes of (column, row, frame); `flipped` says which of the first two run back."""

    size: tuple[int, ...]
    order: tuple[int, int, int]
    flipped: tuple[bool, bool]

    @classmethod
    def find(
        cls, size: Sequence[int], ijk_to_ras: Sequence[Array], frame_axis: int, upside_down: bool
    ) -> "FrameAxes":
        """Take frames as the axial view shows them. `ijk_to_ras` has the matrices of some of them.

        Two kinds are taken as stored: those whose matrix is a tracked pose, and those with the plain RAS
        axes that the PLUS loaders give, which the axial view shows upside down.
        """
        across, down = (axis for axis in range(3) if axis != frame_axis)
        plane = (LPS_TO_RAS @ np.array(ijk_to_ras))[:, :3][..., [across, down]]
        plane = plane / np.maximum(np.linalg.norm(plane, axis=1, keepdims=True), 1e-12)
        shown = np.rint(plane[0, :2])
        axial = np.allclose(plane[:, :2], shown, atol=1e-4) and abs(np.linalg.det(shown)) == 1
        if not axial or np.array_equal(shown, -np.eye(2)):
            shown = np.eye(2)
        if shown[0, 0] == 0:
            across, down, shown = down, across, shown[:, ::-1]
        flipped = bool(shown[0, 0] < 0), bool(shown[1, 1] < 0) != upside_down
        return cls(tuple(size), (across, down, frame_axis), flipped)

    @classmethod
    def of_flat(cls, size: Sequence[int], ijk_to_ras: Sequence[Array], upside_down: bool) -> "FrameAxes":
        """`find` for volumes that are one voxel thick along some axis."""
        return cls.find(size, ijk_to_ras, 2 - list(size)[::-1].index(1), upside_down)

    @property
    def frame_size(self) -> tuple[int, int]:
        """Columns and rows."""
        return self.size[self.order[0]], self.size[self.order[1]]

    @property
    def pixel_to_ijk(self) -> Array:
        matrix = np.eye(4)[:, [*self.order, 3]]
        for axis in np.flatnonzero(self.flipped).tolist():
            matrix[self.order[axis], [axis, 3]] = -1, self.frame_size[axis] - 1
        return matrix

    def frames(self, voxels: Array) -> Array:
        """A view [frame, row, column(, component)] of [k, j, i(, component)]."""
        moved = np.moveaxis(voxels, [2 - axis for axis in self.order], [2, 1, 0])
        return np.flip(moved, tuple(2 - axis for axis in range(2) if self.flipped[axis]))
