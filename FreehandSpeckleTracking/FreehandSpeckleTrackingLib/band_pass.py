"""Binomial filters on the last two axes of float32 images, by sums of shifted views."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ImagePoseLib.arrays import Array

CELL = 4  # pixels a side that share a gain
_MARGIN = 7  # pixels that the widest filter reads


def bin_pixels(images: Array, binning: tuple[int, int]) -> Array:
    """float32 means over blocks; pixels left over are dropped."""
    down, across = binning
    rows, cols = images.shape[-2] // down * down, images.shape[-1] // across * across
    images = images.astype(np.float32, copy=False)
    images = sum((images[..., i:rows:down, :] for i in range(1, down)), images[..., :rows:down, :])
    images = sum((images[..., i:cols:across] for i in range(1, across)), images[..., :cols:across])
    return images if down * across == 1 else images * np.float32(1 / (down * across))


def blur(images: Array) -> Array:
    """Weights 1/4, 1/2, 1/4 along both axes, at the same size."""
    return _binomial(np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge"), 1) / 16


def split_bands(images: Array) -> tuple[Array, Array]:
    """The detail between about one and three pixels' width, and the brightness in each cell.

    Both are for the (n, rows, cols) images padded to whole cells. The brightness is smooth, so it is
    computed at half size.
    """
    padding = [(_MARGIN, _MARGIN + 2 + -size % CELL) for size in images.shape[1:]]
    smooth = _binomial(np.pad(images, [(0, 0), *padding], mode="symmetric"), 1)
    coarse = _binomial(_binomial(smooth[:, ::2, ::2], 1), 2) / 256
    detail = smooth[:, _MARGIN - 1 : -_MARGIN - 1, _MARGIN - 1 : -_MARGIN - 1]
    wide = np.empty((*coarse.shape[:2], detail.shape[2]), np.float32)
    wide[..., ::2], wide[..., 1::2] = coarse[..., :-1], (coarse[..., :-1] + coarse[..., 1:]) / 2
    detail[:, ::2] -= wide[:, :-1]
    detail[:, 1::2] -= (wide[:, :-1] + wide[:, 1:]) / 2
    return detail, coarse[:, 1::2, 1::2] / 16


def feather(cells: Array) -> Array:
    """A value for each column from one for each cell, with no hard edge to pass for sharp speckle."""
    columns = np.pad(cells, ((0, 0), (0, 0), (1, 1)), mode="edge").repeat(CELL, axis=2)
    for hop in (1, 1, 2, 4):
        columns = columns[..., hop:] + columns[..., :-hop]
    return columns / 16


def _binomial(images: Array, hop: int) -> Array:
    """Weights 1, 2, 1, `hop` pixels apart along both axes, where they all fit."""
    count, rows, cols = images.shape
    flat = images.reshape(count, -1)  # sums along one long row run faster; what wraps round is cut off
    for offset in (hop, hop, hop * cols, hop * cols):
        flat = flat[:, offset:] + flat[:, :-offset]
    return as_strided(
        flat, (count, rows - 2 * hop, cols - 2 * hop), (flat.strides[0], cols * flat.itemsize, flat.itemsize)
    )
