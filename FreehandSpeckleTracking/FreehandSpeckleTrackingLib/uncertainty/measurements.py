"""Lengths and volumes in a reconstruction, with the error that the poses give them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from FreehandSpeckleTrackingLib.uncertainty.propagation import PoseErrors, point_jacobian
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.volume import Volume

_PIXEL_SIZE_ERROR = 0.01  # relative; pixel size and sound speed scale the image plane itself
_MOST_PLANES = 200
_MOST_POINTS = 4000
_EDGE_MARGIN = 1.5  # voxels


@dataclass(frozen=True)
class Measurement:
    """A length in mm or a volume in mL, and its standard deviation.

    `touches_edge` says that it reaches the edge of what was scanned, so the anatomy may go on.
    """

    value: float
    deviation: float
    touches_edge: bool = False

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true value 95 times in 100."""
        return max(self.value - Z_95 * self.deviation, 0.0), self.value + Z_95 * self.deviation


def measure_between(errors: PoseErrors, frames: tuple[int, int], points: Array) -> Measurement:
    """The distance between two points that were seen in these two frames."""
    line = points[1] - points[0]
    length = float(np.linalg.norm(line))
    weights = np.zeros((len(errors.poses), 6, 1))
    for frame, point, sign in zip(frames, points, (-1, 1), strict=True):
        weights[frame, :, 0] += sign * line / (length or 1) @ point_jacobian(point)
    variance = max(errors.covariance_of(weights).item(), 0) + (_PIXEL_SIZE_ERROR * length) ** 2
    return Measurement(length, float(np.sqrt(variance)))


def measure_distance(errors: PoseErrors, outline: Array, points: Array) -> Measurement:
    local = transform_points(np.linalg.inv(errors.poses), points)
    first, second = np.hypot(local[..., 2], np.maximum(_outside(outline, local), 0)).argmin(axis=0)
    between = measure_between(errors, (first, second), points)
    return Measurement(between.value, between.deviation, not _scanned(errors, outline, points, 0.0).all())


def measure_volume(errors: PoseErrors, outline: Array, mask: Volume) -> Measurement:
    """The volume of a mask's non-zero voxels. Each slab between two frames is as wrong as its thickness."""
    inside = mask.array != 0
    boxes = ndimage.find_objects(inside.view(np.uint8))
    if not boxes:
        raise InputError("The segment is empty.")
    inside, corner = inside[boxes[0]], np.array([part.start for part in boxes[0]])

    def positions(voxels: Array) -> Array:
        flat = np.flatnonzero(voxels)
        kji = np.stack(np.unravel_index(flat[:: len(flat) // _MOST_POINTS + 1], voxels.shape), axis=1)
        return transform_points(mask.ijk_to_ras, (kji + corner)[:, ::-1])

    millilitres = float(inside.sum() * abs(np.linalg.det(mask.ijk_to_ras[:3, :3])) / 1000)
    relative = _slab_variance(errors, positions(inside), mask.spacing.max()) + (2 * _PIXEL_SIZE_ERROR) ** 2
    surface = positions(inside & ~ndimage.binary_erosion(inside))
    whole = _scanned(errors, outline, surface, _EDGE_MARGIN * mask.spacing.max()).all()
    return Measurement(millilitres, millilitres * float(np.sqrt(relative)), not whole)


def _slab_variance(errors: PoseErrors, points: Array, voxel_size: float) -> float:
    """The relative variance of the volume that `points` fill."""
    frames = _spread_frames(errors)
    poses = errors.poses[frames]
    heights = transform_points(np.linalg.inv(poses), points)[..., 2]
    distance = np.abs(heights[1:] + heights[:-1]) / 2
    in_slab = distance <= np.maximum(distance.min() + voxel_size, np.abs(np.diff(heights, axis=0)) / 2)
    counts = in_slab.sum(axis=1)
    centroids = in_slab @ points / np.maximum(counts, 1)[:, None]
    thickness = (in_slab * -np.diff(heights, axis=0)).sum(axis=1) / np.maximum(counts, 1)
    areas = counts / np.maximum(2 * voxel_size, np.abs(thickness))
    shares = areas * np.sign(thickness) / max(areas @ np.abs(thickness), 1e-9)
    thickening = shares[:, None] * (poses[:-1, None, :3, 2] @ point_jacobian(centroids))[:, 0]
    weights = np.zeros((len(errors.poses), 6, 1))
    weights[frames[1:], :, 0] += thickening
    weights[frames[:-1], :, 0] -= thickening
    return max(errors.covariance_of(weights).item(), 0)


def _scanned(errors: PoseErrors, outline: Array, points: Array, margin: float) -> Array:
    """Whether the image plane passed through each point, with `margin` mm to spare on all sides."""
    local = transform_points(np.linalg.inv(errors.poses[_spread_frames(errors)]), points)
    heights = local[..., 2]
    crossed = (heights[1:] * heights[:-1] <= 0) & (_outside(outline, local[1:]) <= -margin)
    return crossed.any(axis=0) & (heights.max(axis=0) >= margin) & (heights.min(axis=0) <= -margin)


def _spread_frames(errors: PoseErrors) -> Array:
    return np.unique(np.linspace(0, len(errors.poses) - 1, _MOST_PLANES).round().astype(int))


def _outside(outline: Array, local: Array) -> Array:
    """Signed mm by which points, in frame coordinates, lie beside the outline's convex hull."""
    beyond = np.full(local.shape[:-1], -np.inf)
    for x, y, offset in ConvexHull(outline).equations:
        np.maximum(beyond, local[..., 0] * x + local[..., 1] * y + offset, out=beyond)
    return beyond
