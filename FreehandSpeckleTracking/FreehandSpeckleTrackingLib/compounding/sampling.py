"""Reads an echo image at tiles of points. Each point is a tile's middle plus one of a set of offsets."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.compounding.echoes import mean_of
from ImagePoseLib.arrays import Array

_PHASES = 5  # a tile's middle is rounded to this fraction of a pixel; odd, so that whole pixels are exact
_CACHED_POINTS = 65_536


def sample(image: Array, middles: Array, offsets: Array, *, interpolate: bool) -> Array:
    """(tiles, rows x cols) values at (x, y) `middles[:, tile] + offsets[:, row, col]`; 0 off the image."""
    shape, offsets = offsets.shape[1:], offsets.reshape(2, -1)
    reach = np.ceil(np.abs(offsets).max(axis=1, keepdims=True)).astype(int) + 2
    size = np.array(image.shape[::-1])[:, None]
    padded = np.zeros((size + 4 * reach)[::-1, 0], image.dtype)
    (left, top), (right, bottom) = 2 * reach[:, 0], (size + 2 * reach)[:, 0]
    padded[top:bottom, left:right] = image
    middles = np.clip(middles, -reach, size + reach - 1) + 2 * reach
    if interpolate:
        return _bilinear(padded, middles, offsets)
    upright = np.indices(shape)[::-1].reshape(2, -1) - (np.array(shape)[::-1, None] - 1) / 2
    if np.abs(offsets - upright).max() > thresholds.TILE_SKEW:
        return _nearest(padded, middles, offsets)
    # A tile that is hardly turned or scaled is a plain copy of a window, which is several times faster.
    x, y = np.rint(middles + upright[:, :1]).astype(np.intp)
    return sliding_window_view(padded, shape)[y, x].reshape(len(x), -1)


def _nearest(image: Array, middles: Array, offsets: Array) -> Array:
    """Tiles at the same fraction of a pixel share one table of indices, which saves most of the work."""
    starts, offsets = middles + offsets[:, :1], offsets - offsets[:, :1]
    whole, phase = np.divmod(np.floor((starts + 0.5) * _PHASES).astype(np.intp), _PHASES)
    x, y = np.floor(offsets[:, None] + (np.arange(_PHASES)[:, None] + 0.5) / _PHASES).astype(np.intp)
    tables = (y[:, None] * image.shape[1] + x).reshape(_PHASES**2, -1)
    table, first = phase[1] * _PHASES + phase[0], (whole[1] * image.shape[1] + whole[0])[:, None]
    values = np.empty((len(first), tables.shape[1]), image.dtype)
    count = max(_CACHED_POINTS // tables.shape[1], 1)
    for part in (np.s_[start : start + count] for start in range(0, len(first), count)):
        indices = tables.take(table[part], axis=0)
        indices += first[part]
        image.take(indices, out=values[part], mode="wrap")
    return values


def _bilinear(image: Array, middles: Array, offsets: Array) -> Array:
    points = middles.astype(np.float32)[..., None] + offsets.astype(np.float32)[:, None]
    corner = np.floor(points)
    (across, down), (left, top) = points - corner, corner.astype(np.intp)
    first, total, weight = top * image.shape[1] + left, np.zeros_like(down), np.zeros_like(down)
    for row, row_share in enumerate((1 - down, down)):
        for col, col_share in enumerate((1 - across, across)):
            values, share = image.ravel()[row * image.shape[1] + col :].take(first), row_share * col_share
            total += share * values
            weight += share * (values > 0)
    return mean_of(total * (weight >= thresholds.ENOUGH_ECHO), weight, image.dtype)
