"""The output grid, along the first placed frame's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space, pivot_of
from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.runtime.limits import MAX_OUTPUT_VOXELS, require_within


@dataclass(frozen=True, eq=False)
class Grid:
    """`spacing` is in mm along (i, j, k), and `shape` is that of `array[k, j, i]`."""

    spacing: Array
    shape: tuple[int, ...]
    ijk_to_world: Array

    @classmethod
    def around(cls, regions: Sequence[Region], poses: Sequence[Array], voxel_size: float) -> "Grid":
        """The grid that holds every frame of every sweep. A `voxel_size` of 0 keeps the first's pixels."""
        region, first_pose = regions[0], poses[0][0]
        points = np.concatenate(
            [
                transform_points(np.linalg.inv(first_pose) @ path, in_space(one.outline)).reshape(-1, 3)
                for one, path in zip(regions, poses, strict=True)
            ]
        )
        ends = np.array([points.min(axis=0), points.max(axis=0)])
        spacing = (
            np.full(3, voxel_size) if voxel_size else _usual_spacing(region, poses[0], ends[1] - ends[0])
        )
        # Voxel centres fall on the first frame's binned pixels, so a straight sweep is not blurred.
        centre = np.add(region.box[:2], (bin_size(region, spacing[:2]) - 1) / 2) * region.spacing
        origin = np.r_[centre, 0]
        with np.errstate(over="ignore"):
            first, last = np.round((ends - origin) / spacing)
        require_within("output voxels", last - first + 1, MAX_OUTPUT_VOXELS, "Choose a larger voxel size.")
        ijk_to_frame = np.diag([*spacing, 1.0])
        ijk_to_frame[:3, 3] = origin + first * spacing
        shape = tuple(int(length) for length in (last - first + 1)[::-1])
        return cls(spacing, shape, first_pose @ ijk_to_frame)

    def voxel_extent(self, pose: Array) -> Array:
        """The mm that one voxel spans along the x, y and normal of a frame at `pose`."""
        return np.linalg.norm(pose[:3, :3].T @ self.ijk_to_world[:3, :3], axis=1)


def bin_size(region: Region, voxel_extent: Array) -> Array:
    """Pixels along x and y that make up about one voxel."""
    return np.maximum(np.round(voxel_extent / region.spacing), 1).astype(int)


def slice_spacing(region: Region) -> float:
    """The finest useful distance between slices, in mm."""
    return max(thresholds.SLICE_SPACING * float(np.ptp(region.outline[:, 1])), *region.spacing)


def usual_step(region: Region, poses: Array) -> float:
    """The median mm by which the image's middle leaves its plane from frame to frame, pauses aside."""
    centres = transform_points(poses, pivot_of(region.outline)[None])[:, 0]
    steps = np.abs(np.vecdot(np.diff(centres, axis=0), poses[:-1, :3, 2]))
    moving = steps[~np.isclose(steps, 0)]
    return float(np.median(moving)) if len(moving) else 0.0


def _usual_spacing(region: Region, poses: Array, extent: Array) -> Array:
    """The frames' pixels, binned only if the volume would be too large, and about one slice a frame."""
    finest, pixel = slice_spacing(region), np.array(region.spacing)
    along = np.clip(usual_step(region, poses), finest, thresholds.LONGEST_VOXEL * finest)
    for factor in range(1, math.ceil(thresholds.COARSEST_VOXEL / pixel.max()) + 1):
        spacing = np.r_[factor * pixel, max(along, factor * pixel.max())]
        if np.prod(extent / spacing + 1) <= thresholds.USUAL_VOXELS:
            break
    return spacing
