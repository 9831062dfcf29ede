"""The output grid: cubic voxels along the first placed frame's axes."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.runtime.limits import MAX_OUTPUT_VOXELS, require_within

Block = tuple[slice, slice, slice]  # of array[k, j, i]

_USUAL_VOXELS_A_FRAME = 40_000
_USUAL_VOXELS = 150_000_000
_WIDEST_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Grid:
    voxel_size: float
    shape: tuple[int, ...]
    ijk_to_world: Array

    @classmethod
    def around(cls, region: Region, poses: Array, voxel_size: float) -> "Grid":
        """The grid that holds every frame. A `voxel_size` of 0 chooses a whole number of pixels."""
        outline = np.c_[region.outline, np.zeros(len(region.outline))]
        points = transform_points(np.linalg.inv(poses[0]) @ poses, outline)
        lowest, highest = points.min(axis=(0, 1)), points.max(axis=(0, 1))
        voxel_size = voxel_size or _usual_voxel_size(region, points, highest - lowest)
        # Voxel centres fall on the first frame's binned pixels, so a straight sweep is not blurred.
        centre = np.add(region.box[:2], (np.array(bin_size(region, voxel_size)) - 1) / 2) * region.spacing
        anchor = np.r_[centre, 0]
        with np.errstate(over="ignore"):
            first, last = np.round((np.array([lowest, highest]) - anchor) / voxel_size)
        require_within("output voxels", last - first + 1, MAX_OUTPUT_VOXELS, "Choose a larger voxel size.")
        ijk_to_frame = np.diag([voxel_size, voxel_size, voxel_size, 1.0])
        ijk_to_frame[:3, 3] = anchor + first * voxel_size
        shape = tuple(int(length) for length in (last - first + 1)[::-1])
        return cls(voxel_size, shape, poses[0] @ ijk_to_frame)

    def blocks(self, most_voxels: int, multiple_of: int) -> list[Block]:
        """Pieces that are filled one at a time, so that the sums never need much memory."""
        rows, cols = (_split(length, math.ceil(length / _WIDEST_BLOCK)) for length in self.shape[1:])
        slabs = math.ceil(self.shape[0] * rows[0].stop * cols[0].stop / most_voxels / multiple_of)
        return list(product(_split(self.shape[0], slabs * multiple_of), rows, cols))


def bin_size(region: Region, voxel_size: float) -> tuple[int, int]:
    """Pixels along x and y that make up about one voxel."""
    x, y = (max(1, round(voxel_size / size)) for size in region.spacing)
    return x, y


def _usual_voxel_size(region: Region, points: Array, extent: Array) -> float:
    """Fine enough to keep the anatomy, but no finer than half the distance between frames."""
    pixel = max(region.spacing)
    area = region.mask.sum() * math.prod(region.spacing)
    pixels = max(
        math.ceil(math.sqrt(area / _USUAL_VOXELS_A_FRAME) / pixel),
        round(min(usual_step(points.mean(axis=1)), 2.0) / 2 / pixel),
        math.ceil(min(np.cbrt(np.prod(extent) / _USUAL_VOXELS), 2.0) / pixel),
    )
    return pixels * pixel


def usual_step(centres: Array) -> float:
    """The median distance between consecutive points, pauses aside."""
    steps = np.linalg.norm(np.diff(centres, axis=0), axis=1)
    return float(np.median(steps[steps > 1e-6])) if (steps > 1e-6).any() else 0.0


def _split(length: int, pieces: int) -> list[slice]:
    edges = np.unique(np.ceil(np.linspace(0, length, pieces + 1)).astype(int))
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]
