"""Lengths and volumes in a reconstruction, with the error that the poses give them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.uncertainty.propagation import PoseErrors, point_jacobian
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.volume import Volume

# Relative. Pixel size and sound speed scale the image plane itself. This is assumed, not measured.
_PIXEL_SIZE_ERROR = 0.01
# Degrees from a right angle. At this slant the product of the axes overstates the volume by 6%.
_MOST_SLANT = 20.0
_EDGE_MARGIN = 1.5  # voxels; a segment that was drawn up to the edge ends within this of it
# These two only bound the work.
_MOST_PLANES = 200
_MOST_POINTS = 4000
_UNRELIABLE = "The sweep is unreliable, so the true value may lie outside this interval."
_AT_EDGE = {
    "mm": "An end lies outside what was scanned.",
    "mL": "It touches the edge of what was scanned, so the true volume may be larger.",
}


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

    def brief(self, unit: str) -> str:
        """Such as "34 mm (20-49)", with no more digits than the interval supports."""
        decimals = int(np.clip(np.ceil(-np.log10(max(self.deviation, TINY))), 0, 4))
        value, low, high = (f"{number:.{decimals}f}" for number in (self.value, *self.interval))
        return f"{value} {unit} ({low}-{high})"


@dataclass(frozen=True)
class Reading:
    """A row of the table of measurements. Where `measurement` is None, `remark` says why."""

    name: str
    unit: str
    measurement: Measurement | None
    remark: str = ""

    @classmethod
    def of(cls, name: str, unit: str, measurement: Measurement, *, reliable: bool) -> "Reading":
        """With the warnings that the measurement and its sweep's verdict call for."""
        remarks = [_UNRELIABLE] * (not reliable) + [_AT_EDGE[unit]] * measurement.touches_edge
        return cls(name, unit, measurement, " ".join(remarks))

    def cells(self) -> tuple[str, str, str]:
        """The name, the value with its 95% interval, and the remark."""
        return self.name, "" if self.measurement is None else self.measurement.brief(self.unit), self.remark


def measure_between(errors: PoseErrors, frames: tuple[int, int], points: Array) -> Measurement:
    """The distance between two points that were seen in these two frames."""
    length, weights = _length_and_gradient(errors, frames, points)
    variance = max(errors.covariance_of(weights).item(), 0) + (_PIXEL_SIZE_ERROR * length) ** 2
    return Measurement(length, float(np.sqrt(variance)))


def measure_distance(errors: PoseErrors, outline: Array, points: Array) -> Measurement:
    """The distance between two points, each of which has the error of the frame nearest to it."""
    between = measure_between(errors, _nearest_frames(errors, outline, points), points)
    return Measurement(between.value, between.deviation, not scanned(errors, outline, points).all())


def measure_ellipsoid(errors: PoseErrors, outline: Array, axes: Array) -> Measurement:
    """The mL of an ellipsoid, π/6 times the product of three diameters whose ends are (3, 2, 3) `axes`.

    The diameters share the errors of the poses, so their errors are not independent.
    """
    lines = axes[:, 1] - axes[:, 0]
    lengths = np.linalg.norm(lines, axis=1)
    for first, second in combinations(lines / np.maximum(lengths, TINY)[:, None], 2):
        if np.linalg.norm(np.cross(first, second)) < np.cos(np.radians(_MOST_SLANT)):
            raise InputError("The three axes are not at right angles. Draw them in two different views.")
    weights = np.zeros((len(errors.poses), 6, 1))
    for ends, length in zip(axes, lengths, strict=True):
        weights += _length_and_gradient(errors, _nearest_frames(errors, outline, ends), ends)[1] / length
    relative = max(errors.covariance_of(weights).item(), 0) + (2 * _PIXEL_SIZE_ERROR) ** 2
    millilitres = float(np.pi / 6 * lengths.prod() / 1000)
    whole = scanned(errors, outline, axes.reshape(-1, 3)).all()
    return Measurement(millilitres, millilitres * float(np.sqrt(relative)), not whole)


def _nearest_frames(errors: PoseErrors, outline: Array, ends: Array) -> tuple[int, int]:
    local = transform_points(np.linalg.inv(errors.poses), ends)
    first, second = np.hypot(local[..., 2], np.maximum(_outside(outline, local), 0)).argmin(axis=0)
    return first, second


def _length_and_gradient(errors: PoseErrors, frames: tuple[int, int], points: Array) -> tuple[float, Array]:
    """A line's length, and its (n, 6, 1) derivative by each frame's twist."""
    line = points[1] - points[0]
    length = float(np.linalg.norm(line))
    weights = np.zeros((len(errors.poses), 6, 1))
    for frame, point, sign in zip(frames, points, (-1, 1), strict=True):
        weights[frame, :, 0] += sign * line / (length or 1) @ point_jacobian(point)
    return length, weights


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
    whole = scanned(errors, outline, surface, _EDGE_MARGIN * mask.spacing.max()).all()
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
    shares = areas * np.sign(thickness) / max(areas @ np.abs(thickness), TINY)
    thickening = shares[:, None] * (poses[:-1, None, :3, 2] @ point_jacobian(centroids))[:, 0]
    weights = np.zeros((len(errors.poses), 6, 1))
    weights[frames[1:], :, 0] += thickening
    weights[frames[:-1], :, 0] -= thickening
    return max(errors.covariance_of(weights).item(), 0)


def scanned(errors: PoseErrors, outline: Array, points: Array, margin: float = 0.0) -> Array:
    """Whether the image plane passed through each point, with `margin` mm to spare on all sides."""
    local = transform_points(np.linalg.inv(errors.poses[_spread_frames(errors)]), points)
    heights = local[..., 2]
    crossed = (heights[1:] * heights[:-1] <= 0) & (_outside(outline, local[1:]) <= -margin)
    return crossed.any(axis=0) & (heights.max(axis=0) >= margin) & (heights.min(axis=0) <= -margin)


def _spread_frames(errors: PoseErrors) -> Array:
    return np.unique(np.linspace(0, len(errors.poses) - 1, _MOST_PLANES).round().astype(int))


def _outside(outline: Array, local: Array) -> Array:
    """Signed mm by which points, in frame coordinates, lie beside the outline's convex hull."""
    from scipy.spatial import ConvexHull  # slow to load, and tracking alone does not need it

    beyond = np.full(local.shape[:-1], -np.inf)
    for x, y, offset in ConvexHull(outline).equations:
        np.maximum(beyond, local[..., 0] * x + local[..., 1] * y + offset, out=beyond)
    return beyond
