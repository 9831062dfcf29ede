"""A sheet is a run of frames that lie within a voxel of each other, so that a pause counts once."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from FreehandSpeckleTrackingLib.compounding.binning import Binner
from FreehandSpeckleTrackingLib.compounding.grid import Grid, usual_step
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points

_SAME_PLACE = np.array([0.4, 0.4, 0.7])  # voxels along a frame's x, y and z
_WIDEST_GAP = 5.0  # mm, or three usual steps if that is more; nothing was scanned in a wider one
_LEAST_ALIGNMENT = np.cos(np.radians(30))


@dataclass(eq=False)
class Sheet:
    """All in voxel indices (i, j, k). Its `axis` is the one nearest to its normal."""

    frames: Array
    bins_to_ijk: Array
    corners: Array
    neighbours: list[Array] = field(default_factory=list)  # planes (a, b, c, d): a i + b j + c k + d = 0
    reach: float = 1.0  # voxels along `axis` to the farthest neighbour

    def __post_init__(self) -> None:
        self.ijk_to_bins = np.linalg.inv(self.bins_to_ijk)
        self.plane = self.ijk_to_bins[2] / np.linalg.norm(self.ijk_to_bins[2, :3])
        self.axis = int(np.abs(self.plane[:3]).argmax())

    def distances(self, other: "Sheet") -> Array:
        return np.abs(self.corners @ other.plane[:3] + other.plane[3])

    def link(self, other: "Sheet") -> None:
        self.neighbours.append(other.plane)
        self.reach = max(self.reach, self.distances(other).max() / abs(other.plane[self.axis]))


def make_sheets(indices: Array, poses: Array, binner: Binner, grid: Grid) -> list[Sheet]:
    """Sheets of the frames `indices` at `poses`, each linked to the next unless the probe jumped."""
    bins_to_ijk = np.linalg.inv(grid.ijk_to_world) @ poses @ binner.bins_to_mm
    rows, cols = binner.shape
    outline = np.array([(0, 0, 0), (cols - 1, 0, 0), (cols - 1, rows - 1, 0), (0, rows - 1, 0)])
    corners = transform_points(bins_to_ijk, outline)
    axes = bins_to_ijk[:, :3, :3] / np.linalg.norm(bins_to_ijk[:, :3, :3], axis=1, keepdims=True)
    starts = [0]
    for index in range(1, len(poses)):
        if (np.abs((corners[index] - corners[starts[-1]]) @ axes[starts[-1]]) > _SAME_PLACE).any():
            starts.append(index)
    runs = [slice(*ends) for ends in pairwise([*starts, len(poses)])]
    sheets = [Sheet(indices[run], bins_to_ijk[run].mean(axis=0), corners[run].mean(axis=0)) for run in runs]
    widest = max(_WIDEST_GAP / grid.voxel_size, 3 * usual_step(corners.mean(axis=1)), 2)
    for first, second in pairwise(sheets):
        aligned = abs(first.plane[:3] @ second.plane[:3]) > _LEAST_ALIGNMENT
        if aligned and first.distances(second).mean() <= widest:
            first.link(second)
            second.link(first)
    return sheets
