"""Ways to compare two slices. Each is [row, column, RGBA] in bytes."""

import numpy as np
from scipy import ndimage

from ImagePoseLib.arrays import Array

_SQUARES = 7  # along the view's shorter side
_LENS = 0.2  # its radius, as a share of that side
_MARK = np.array([255, 150, 0, 255], np.uint8)
_FAINT, _STRONG = 0.2, 0.6  # edges fade in between these shares of a strong one; set by eye


def added(fixed: Array, moving: Array, fade: float) -> Array:
    """Both at full brightness where `fade` is 0.5. At 0 only the fixed is left, at 1 the moving."""
    total = np.zeros(fixed.shape, np.uint16)
    for layer, gain in ((fixed, 2 - 2 * fade), (moving, 2 * fade)):
        total += layer * np.where(layer[..., 3:], np.uint16(128 * min(gain, 1)), np.uint16(0))
    picture = np.minimum(total >> 7, 255).astype(np.uint8)
    picture[..., 3] = np.maximum(fixed[..., 3], moving[..., 3])
    return picture


def with_labels(picture: Array, labels: Array, opacity: float) -> Array:
    share = labels[..., 3:] * np.float32(opacity / 255)
    return (picture + share * (labels - picture.astype(np.float32))).astype(np.uint8)


def checkerboard(fixed: Array, moving: Array) -> Array:
    side = max(min(fixed.shape[:2]) // _SQUARES, 1)
    rows, columns = np.ogrid[: fixed.shape[0], : fixed.shape[1]]
    return _through((rows // side + columns // side) % 2 == 1, fixed, moving)


def spyglass(fixed: Array, moving: Array, centre: tuple[float, float] | None) -> Array:
    """The moving slice in a lens around (column, row), or else in the middle."""
    height, width = fixed.shape[:2]
    column, row = centre or (width / 2, height / 2)
    rows, columns = np.ogrid[:height, :width]
    outside = np.hypot(rows - row, columns - column) - _LENS * min(height, width)
    picture = _through(outside < 0, fixed, moving)
    picture[np.abs(outside) < 0.6] = _MARK
    return picture


def edges(fixed: Array, moving: Array, blur: float) -> Array:
    """The moving slice's edges as thin lines on the fixed one. `blur` is in pixels."""
    grey = moving[..., :3].mean(axis=2, dtype=np.float32)
    slopes = np.array(np.gradient(ndimage.gaussian_filter(grey, blur)))
    strength = np.hypot(*slopes)
    inside = ndimage.minimum_filter(moving[..., 3], 2 * int(2.5 * blur) + 1) > 0  # its border is no anatomy
    # Canny's thinning: a pixel stays if it is stronger than its two neighbours across the edge.
    across = np.rint(slopes / np.maximum(strength, 1e-6)).astype(int)
    places, padded = np.indices(grey.shape) + 1, np.pad(strength, 1)
    ridge = (
        inside & (strength > padded[tuple(places + across)]) & (strength >= padded[tuple(places - across)])
    )
    picture = fixed.copy()
    if ridge.any():
        share = strength[ridge] / np.percentile(strength[ridge], 95)
        opacity = ((share - _FAINT) / (_STRONG - _FAINT)).clip(0, 1)[:, None]
        picture[ridge] = (1 - opacity) * fixed[ridge] + opacity * _MARK
    return picture


def _through(shown: Array, fixed: Array, moving: Array) -> Array:
    return np.where((shown & (moving[..., 3] > 0))[..., None], moving, fixed)
