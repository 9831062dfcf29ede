"""Reading a grid at points. Points are (3, n) float32 columns, so that each coordinate is contiguous."""

import numpy as np

from ImagePoseLib.arrays import Array


def map_points(matrix: Array, points: Array) -> Array:
    single = matrix.astype(np.float32)
    moved = single[:3, :3] @ points
    moved += single[:3, 3:]
    return moved


def split(indices: Array, size: Array) -> tuple[Array, Array, Array]:
    """The lower corner of each point's cell, its place in it, and which coordinates needed no clamping."""
    last = (size[:, None] - 1).astype(np.float32)
    clamped = np.minimum(np.maximum(indices, np.float32(0)), last)
    corner = np.minimum(np.floor(clamped), last - 1)
    return corner.astype(np.int32), clamped - corner, clamped == indices


def trilinear(values: Array, indices: Array) -> tuple[Array, Array]:
    """Values and their (3, n) gradients per voxel at i, j, k indices. Past an edge, the edge continues."""
    _, rows, columns = values.shape
    (i, j, k), (u, v, w), free = split(indices, np.array(values.shape[::-1]))
    first, flat = ((k * rows + j) * columns + i).astype(np.intp), values.reshape(-1)
    starts, slopes = np.empty((2, 4, len(first)), np.float32)
    for edge, offset in enumerate((0, rows * columns, columns, (rows + 1) * columns)):
        flat[offset:].take(first, out=starts[edge], mode="wrap")
        flat[offset + 1 :].take(first, out=slopes[edge], mode="wrap")
    slopes -= starts
    starts += u * slopes
    across = starts[2:] - starts[:2]
    faces = starts[:2] + v * across
    along = slopes[:2] + v * (slopes[2:] - slopes[:2])
    gradient = np.empty_like(indices)
    gradient[0] = along[0] + w * (along[1] - along[0])
    gradient[1] = across[0] + w * (across[1] - across[0])
    gradient[2] = faces[1] - faces[0]
    value = faces[0] + w * gradient[2]
    gradient *= free
    return value, gradient


def nearest(values: Array, indices: Array) -> Array:
    """The nearest voxel's value, which past an edge is the edge's."""
    i, j, k = np.rint(indices.clip(0, np.array(values.shape[::-1], np.float32)[:, None] - 1)).astype(np.intp)
    return values[k, j, i]


def within(indices: Array, size: Array, margin: Array | float) -> Array:
    """Which points are at least `margin` voxels inside the outermost voxel centres."""
    middle = (size - 1) / 2
    centre, reach = (np.asarray(limit, np.float32)[:, None] for limit in (middle, middle - margin))
    return np.logical_and.reduce(np.abs(indices - centre) <= reach)
