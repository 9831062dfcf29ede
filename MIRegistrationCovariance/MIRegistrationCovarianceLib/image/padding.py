"""Blank margins left by padding or resampling, whose edges would pass for anatomy.

The blank around a stripped brain or a phantom is different: it is background, and its edge is information.
A margin is told from it by being flat, and by cutting through varied tissue.
"""

import numpy as np
from scipy.spatial import ConvexHull

from ImagePoseLib.arrays import Array
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image import thresholds


def content_box(volume: Volume) -> tuple[slice, ...]:
    """The k, j, i slices without whole planes of blank, but for a little background."""
    array = volume.array
    tight = [slice(0, length) for length in array.shape]
    for axis, length in enumerate(array.shape):
        planes = np.moveaxis(array[tuple(tight)], axis, 0)
        before = _blank_planes(planes)
        if before < length and before + (after := _blank_planes(planes[::-1])) < length:
            tight[axis] = slice(before, length - after)
    box, width = [], np.cbrt(array[tuple(tight)].size * volume.spacing.prod())
    for axis, (part, spacing) in enumerate(zip(tight, volume.spacing[::-1], strict=True)):
        faces, kept = (
            np.moveaxis(array[tuple(tight)], axis, 0),
            int(np.ceil(thresholds.KEPT_BACKGROUND * width / spacing)),
        )
        before, after = (0 if _is_cut(face) else kept for face in (faces[0], faces[-1]))
        box.append(slice(max(part.start - before, 0), min(part.stop + after, array.shape[axis])))
    return tuple(box)


def _blank_planes(planes: Array) -> int:
    first = planes[0].flat[0]
    for count, plane in enumerate(planes):
        if not (plane == first if np.isfinite(first) else ~np.isfinite(plane)).all():
            return count
    return len(planes)


def _is_cut(face: Array) -> bool:
    """Whether neighbours differ over much of the face. An object tapers off, or ends in one value."""
    return face.shape[1] > 1 and np.mean(face[:, 1:] != face[:, :-1]) > thresholds.CUT_SHARE


def oblique_cuts(volume: Volume) -> Array:
    """(m, 4) RAS planes with unit normals; `cuts @ (x, y, z, 1)` is positive in the blank."""
    strides = np.maximum(np.array(volume.array.shape) // thresholds.SURVEY_WIDTH, 1)
    values = np.ascontiguousarray(volume.array[:: strides[0], :: strides[1], :: strides[2]])
    blank = _blank(values)
    edge = np.zeros_like(blank)
    for axis in range(3):
        for way in (1, -1):
            marked, along = (np.moveaxis(flags, axis, 0)[::way] for flags in (edge, blank))
            marked[:-2] |= ~along[:-2] & along[1:-1] & along[2:]
    points, tissue = _indices_of(edge), values[edge]
    if not thresholds.FEWEST_EDGE_VOXELS < len(tissue) < edge.size / 8 or not np.ptp(points, axis=1).all():
        return np.empty((0, 4))
    hull = ConvexHull(points.T, qhull_options="QJ")
    triangles = hull.points[hull.simplices]
    areas = np.square(np.cross(*(triangles[:, 1:] - triangles[:, :1]).transpose(1, 0, 2))).sum(axis=1)
    cuts, unexplained = [], np.ones(len(tissue), bool)
    for plane in hull.equations[np.argsort(-areas)[: thresholds.FACETS]]:
        depths = -plane[3] - plane[:3] @ points
        on_it = (depths < 0.99) & unexplained
        # A curved surface has as many points in each further voxel of depth. A plane has few.
        is_flat = np.count_nonzero(on_it) > max(
            thresholds.FEWEST_CUT_VOXELS,
            thresholds.FLATNESS * np.count_nonzero((depths < 2.99) & unexplained),
        )
        if (
            is_flat
            and _is_cut(tissue[None, on_it])
            and _share_beyond(plane, ~blank) < thresholds.LARGEST_SHARE_BEYOND
        ):
            cuts.append([*(plane[:3] / strides)[::-1], plane[3]])
            unexplained &= depths > 1.5
    planes = np.reshape(cuts, (-1, 4)) @ np.linalg.inv(volume.ijk_to_ras)
    return planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)


def unscanned(values: Array) -> Array | None:
    """Flags for the blank around a solid region of data, such as an ultrasound fan, and for its rim.

    None if there is no such blank, or if the data are thin or scattered, as an angiogram's are. The blank
    is then what gives them their shape.
    """
    blank = _blank(values)
    if np.count_nonzero(blank) < thresholds.LEAST_UNSCANNED * blank.size:
        return None
    # Lone voxels of the blank's value are data. Resampling has mixed the rim with the blank.
    flags = _grown(~_grown(~blank, 1), 1 + thresholds.RIM)
    return flags if np.count_nonzero(~flags) > thresholds.LEAST_SOLID * np.count_nonzero(~blank) else None


def _blank(values: Array) -> Array:
    """Flags for the commonest value of the eight corners."""
    corners, counts = np.unique(values[np.ix_(*[(0, -1)] * 3)], return_counts=True)
    return values == corners[counts.argmax()]


def _grown(flags: Array, voxels: int) -> Array:
    """Dilated by a cube. Shifted slices are ten times faster than scipy's filters."""
    flags = flags.copy()
    for axis in [0, 1, 2] * voxels:
        along = np.moveaxis(flags, axis, 0)
        along[1:] |= along[:-1]
        along[:-1] |= along[1:]
    return flags


def _indices_of(flags: Array) -> Array:
    return np.array(np.unravel_index(np.flatnonzero(flags), flags.shape), float)


def _share_beyond(plane: Array, flags: Array) -> float:
    """Of the flagged voxels, those more than one voxel past a plane of k, j, i."""
    k, j, i = np.ix_(*map(np.arange, flags.shape))
    beyond = plane[2] * i > 1 - plane[3] - plane[0] * k - plane[1] * j
    return np.count_nonzero(beyond & flags) / np.count_nonzero(flags)
