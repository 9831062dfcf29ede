"""Which pixels show echoes: they take many values during a sweep, where graphics take one or two."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import History
from ImagePoseLib.arrays import Array

_SMALLEST_IMAGE = 0.04  # of the frame's area
_RINGING = 8  # grey levels that a codec spills past an edge


def echo_support(history: History) -> Array:
    """The pixels seen to hold echoes. Anechoic parts are missing; all is True if no image stands out."""
    offset = np.abs(history.mean - history.background)
    if len(history.frames) == 1:
        lit = offset > 1 if _has_border(offset <= 1) else np.ones(offset.shape, bool)
    else:
        lit = (history.span > _border_noise(history)) & ((offset > 1) | (history.span > _RINGING))
    lit &= (offset > _RINGING) | (window_count(offset > 8 * _RINGING, 7) == 0)
    if len(history.frames) >= 5:
        lit &= ((history.frames > history.low) & (history.frames < history.high)).any(axis=0)
    support = _main_image(window_count(lit, 2) > 12)
    is_scan = support.mean() >= _SMALLEST_IMAGE and _is_speckled(history.frames, support)
    return support if is_scan else np.ones_like(support)


def window_count(mask: Array, radius: int) -> Array:
    """True pixels in the square around each pixel, for radii up to 7. Far faster than a general filter."""
    counts = np.pad(mask.astype(np.uint8), radius, mode="edge")
    for _ in range(2):
        length = len(counts) - 2 * radius
        total = counts[:length].copy(order="K")
        for shift in range(1, 2 * radius + 1):
            total += counts[shift : shift + length]
        counts = total.T
    return counts


def _is_speckled(frames: Array, support: Array) -> bool:
    """Echoes rise and fall many times along a beam; a drawn shape on a plain ground does not."""
    beams, inside = frames[:, :, ::8], support[2:-2, ::8]
    peaks = (beams[:, 2:-2] > beams[:, :-4]) & (beams[:, 2:-2] > beams[:, 4:]) & inside
    return bool(peaks.sum() > 3 * len(frames) * inside.any(axis=0).sum())


def _has_border(blank: Array) -> bool:
    return bool(np.concatenate([blank[0], blank[-1], blank[:, 0], blank[:, -1]]).mean() > 0.2)


def _border_noise(history: History) -> float:
    """The flicker that a frame grabber adds to the border, measured beside the upper half of the image."""
    span = history.span
    upper = span[: len(span) // 2]
    floor = max(np.median(upper[:, :4]), np.median(upper[:, -4:]))
    is_border = floor < 0.2 * np.percentile(span[::4, ::4], 90) and history.background < 32
    return float(1.5 * floor) if is_border else 0.0


def _main_image(lit: Array) -> Array:
    """The largest patch, with the wide ones above and below it that gel or fluid cuts off."""
    labels, count = ndimage.label(lit)
    if count <= 1:
        return lit
    areas = np.bincount(labels[::2, ::2].ravel(), minlength=count + 1)[1:]
    lefts, rights = np.array([(cols.start, cols.stop) for _, cols in ndimage.find_objects(labels)]).T
    main = areas.argmax()
    shared = np.minimum(rights, rights[main]) - np.maximum(lefts, lefts[main])
    stacked = shared > 0.5 * (rights - lefts)
    kept = stacked & ((areas > 0.03 * areas[main]) | (shared > 0.5 * shared[main]))
    return np.r_[False, kept][labels]
