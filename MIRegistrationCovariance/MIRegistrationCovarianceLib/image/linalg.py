"""Matrix products over many points that stay on one core.

BLAS starts its own threads for a large product. For thin matrices they gain nothing, and then spin on the
cores that the next step needs.
"""

import numpy as np

from ImagePoseLib.arrays import Array

TINY = 1e-20  # keeps a quotient of sums that may both be zero finite; float32 holds it
_ONE_CORE = 500_000  # multiplications that OpenBLAS does not share out


def times(matrix: Array, columns: Array) -> Array:
    """`matrix @ columns` in float32, for a small matrix and (k, n) columns."""
    matrix, count = matrix.astype(np.float32, copy=False), columns.shape[1]
    width = max(_ONE_CORE // matrix.size, 1)
    if count <= width:
        return matrix @ columns
    product = np.empty((len(matrix), count), np.float32)
    for start in range(0, count, width):
        np.matmul(matrix, columns[:, start : start + width], out=product[:, start : start + width])
    return product


def inner(first: Array, second: Array) -> Array:
    """`first @ second.T` in float64, for a few long float32 rows."""
    return np.vecdot(first[:, None], second).astype(float)


def sums_at(places: Array, rows: Array, length: int) -> Array:
    """(m, length): each of (m, n) rows, summed by its entries' places."""
    sums = np.zeros((len(rows), length), rows.dtype)
    for total, row in zip(sums, rows, strict=True):
        np.add.at(total, places, row)
    return sums
