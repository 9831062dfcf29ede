"""Reads an echo image at tiles of points. Each point is a tile's middle plus one of a set of offsets."""

import numpy as np

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.compounding.echoes import mean_of
from ImagePoseLib.arrays import Array

_PHASES = 5  # a tile's middle is rounded to this fraction of a pixel; odd, so that whole pixels are exact
_CACHED_POINTS = 65_536


def sample(image: Array, middles: Array, offsets: Array, *, interpolate: bool) -> Array:
    """(tiles, offsets) values at (x, y) `middles[:, tile] + offsets[:, offset]`; 0 outside the image."""
    reach = np.ceil(np.abs(offsets).max(axis=1, keepdims=True)).astype(int) + 2
    size = np.array(image.shape[::-1])[:, None]
    padded = np.zeros((size + 4 * reach)[::-1, 0], image.dtype)
    (left, top), (right, bottom) = 2 * reach[:, 0], (size + 2 * reach)[:, 0]
    padded[top:bottom, left:right] = image
    middles = np.clip(middles, -reach, size + reach - 1) + 2 * reach
    return (_bilinear if interpolate else _nearest)(padded, middles, offsets)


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
