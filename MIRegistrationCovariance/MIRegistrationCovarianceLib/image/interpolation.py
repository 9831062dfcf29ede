"""Reading a grid at points. Points are (3, n) float32 columns, so that each coordinate is contiguous."""

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.linalg import times

_BELOW = np.float32(1 - 2**-23)  # keeps a point on the far edge in the last cell


def map_points(matrix: Array, points: Array) -> Array:
    single = matrix[:3].astype(np.float32)
    moved = times(single[:, :3], points)
    moved += single[:, 3:]
    return moved


def trilinear(values: Array, indices: Array, value: Array, gradient: Array) -> None:
    """Fill in values and their (3, n) gradients per voxel at i, j, k indices.

    Past an edge, the edge continues. `values` has under 2²⁴ voxels, which float32 counts exactly.
    """
    depth, rows, columns = values.shape
    places = np.empty_like(indices)
    for along, clamped, length in zip(indices, places, (columns, rows, depth), strict=True):
        along.clip(np.float32(0), _BELOW * (length - 1), out=clamped)
    free, corner = places == indices, np.floor(places)
    places -= corner
    u, v, w = places
    first = (np.array([1, columns, rows * columns], np.float32) @ corner).astype(np.intp)
    flat, edges = values.reshape(-1), np.empty((2, 4, len(first)), np.float32)
    starts, slopes = edges
    for edge, offset in enumerate((0, rows * columns, columns, (rows + 1) * columns)):
        flat[offset:].take(first, out=starts[edge], mode="wrap")
        flat[offset + 1 :].take(first, out=slopes[edge], mode="wrap")
    slopes -= starts
    starts += u * slopes
    faces, across = edges[:, :2], edges[:, 2:]
    across -= faces
    faces += v * across
    np.subtract(faces[0, 1], faces[0, 0], out=gradient[2])
    np.add(faces[0, 0], w * gradient[2], out=value)
    for (near, far), slope in ((faces[1], gradient[0]), (across[0], gradient[1])):
        far -= near
        far *= w
        np.add(near, far, out=slope)
    gradient *= free


def nearest(values: Array, indices: Array) -> Array:
    """The nearest voxel's value, which past an edge is the edge's."""
    i, j, k = (
        np.rint(along.clip(0, length - 1)).astype(np.intp)
        for along, length in zip(indices, values.shape[::-1], strict=True)
    )
    return values[k, j, i]


def within(indices: Array, size: Array, margin: Array | float) -> Array:
    """Which points are at least `margin` voxels inside the outermost voxel centres."""
    middle = (size - 1) / 2
    centre, reach = (np.asarray(limit, np.float32)[:, None] for limit in (middle, middle - margin))
    return np.logical_and.reduce(np.abs(indices - centre) <= reach)
