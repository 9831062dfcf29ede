"""Runs of consecutive frames that lie within a voxel of each other, so that a pause counts once."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.compounding.echoes import EchoImages, Levels, binned
from FreehandSpeckleTrackingLib.compounding.grid import Grid, bin_size, slice_spacing, usual_step
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points


@dataclass(eq=False)
class FrameGroup:
    """Frames that are merged into one image, each at its whole-pixel (x, y) shift.

    ijk_to_image: (2, 4), from voxel indices to the (x, y) of the merged and binned image.
    corners: of that image, in voxel indices.
    plane: (a, b, c, d) with a i + b j + c k + d the mm from the image. neighbours: the planes of the
        groups before and after, unless the probe jumped.
    axis: the one of (i, j, k) that is nearest to the image's normal.
    """

    echoes: EchoImages
    frames: Array
    shifts: Array
    bin_size: Array
    ijk_to_image: Array
    corners: Array
    plane: Array
    axis: int
    neighbours: list[Array] = field(default_factory=list)

    def image(self, maximum: bool) -> Array:
        return binned(self.echoes.merged(self.frames, self.shifts, maximum), self.bin_size, maximum)


def group_frames(sweep: Sweep, indices: Array, poses: Array, grid: Grid, levels: Levels) -> list[FrameGroup]:
    """The groups of the frames `indices`, which lie at `poses`."""
    region, echoes = sweep.region, EchoImages(sweep, levels)
    voxel = grid.voxel_extent(poses[0])
    size, pixel = bin_size(region, voxel[:2]), np.array([*region.spacing, 1.0])
    pixels_to_world = poses @ _scale_and_shift(pixel[:2], np.array(region.box[:2]) * pixel[:2])
    extent = np.subtract(region.box[2:], region.box[:2])
    outline = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]) * (*extent, 0) - (0.5, 0.5, 0)
    tolerance = thresholds.SAME_PLACE * np.r_[voxel[:2], max(voxel[2], grid.spacing[2])] / pixel
    world_to_ijk, groups = np.linalg.inv(grid.ijk_to_world), []
    for run, shifts in _runs(pixels_to_world, outline, tolerance):
        shifts -= shifts.min(axis=0)
        to_world = (pixels_to_world[run] @ _scale_and_shift(np.ones(2), -shifts)).mean(axis=0)
        corners = transform_points(
            world_to_ijk @ to_world, outline + (outline > 0) * (*shifts.max(axis=0), 0)
        )
        to_image = np.linalg.solve(to_world @ _scale_and_shift(size, (size - 1) / 2), grid.ijk_to_world)
        axis = int(np.abs(to_image[2, :3] / grid.spacing).argmax())
        groups.append(
            FrameGroup(echoes, indices[run], shifts, size, to_image[:2], corners, to_image[2], axis)
        )
    widest = max(
        thresholds.WIDEST_GAP,
        thresholds.WIDEST_GAP_STEPS * max(usual_step(region, poses), slice_spacing(region), voxel[2]),
    )
    for first, second in pairwise(groups):
        alignment = abs(first.plane[:3] / grid.spacing**2 @ second.plane[:3])
        gap = np.abs(first.corners @ second.plane[:3] + second.plane[3]).mean()
        if alignment > np.cos(np.radians(thresholds.SHARPEST_TURN)) and gap <= widest:
            first.neighbours.append(second.plane)
            second.neighbours.append(first.plane)
    return groups


def _runs(pixels_to_world: Array, outline: Array, tolerance: Array) -> list[tuple[slice, Array]]:
    """Each run of frames that coincide after a shift, and their shifts from its first in whole pixels."""
    corners, to_pixels = transform_points(pixels_to_world, outline), np.linalg.inv(pixels_to_world[:, :3, :3])
    starts, shifts = [0], np.zeros((len(corners), 2), int)
    for index in range(1, len(corners)):
        moves = (corners[index] - corners[starts[-1]]) @ to_pixels[starts[-1]].T
        shift = (moves[0] + moves[2]) / 2 * (1, 1, 0)
        if (np.abs(moves - shift) > tolerance).any() or np.abs(shift).max() > thresholds.FURTHEST_SHIFT:
            starts.append(index)
        else:
            shifts[index] = np.rint(shift[:2])
    return [(slice(*ends), shifts[slice(*ends)]) for ends in pairwise([*starts, len(corners)])]


def _scale_and_shift(scale: Array, shift: Array) -> Array:
    """(..., 4, 4) matrices that scale x and y and then add each (..., 2) shift."""
    matrices = np.tile(np.diag([*scale, 1.0, 1.0]), (*shift.shape[:-1], 1, 1))
    matrices[..., :2, 3] = shift
    return matrices
