"""Which pixels show echoes: they take many values during a sweep, or have a fine texture if they stay put."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.neighbourhoods import either_side, fills, near
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import PixelStatistics
from ImagePoseLib.arrays import Array


def echo_support(seen: PixelStatistics) -> Array:
    """The pixels seen to hold echoes. Anechoic parts are missing; all is True if no image stands out."""
    offset, noise = np.abs(seen.mean - seen.background), _border_noise(seen)
    if len(seen.frames) == 1:
        lit = offset > 1 if _has_border(offset <= 1) else np.ones(offset.shape, bool)
    else:
        lit = (seen.span > noise) & ((offset > 1) | (seen.span > thresholds.RINGING))
        if len(seen.frames) >= thresholds.ENOUGH_FRAMES:  # ink that is switched on and off has two values
            lit &= ((seen.frames > seen.low) & (seen.frames < seen.high)).any(axis=0)
    is_clear = (offset > thresholds.RINGING) | ~near(offset > 8 * thresholds.RINGING, 7)
    support = _main_image(fills(lit & is_clear, 2, 0.5))
    # With no border, the "background" is only the commonest level of the still echoes.
    is_blank = offset <= max(noise, 1)
    still = ~support & (is_clear & ~is_blank if _has_border(is_blank) else True)
    if (still := still & near(fills(still, 3, 0.9), 3)).any():  # marks and lines are too thin
        support = _grown(support, fills(still & _is_textured(seen.high), 2, 0.5))
    is_scan = support.mean() >= thresholds.SMALLEST_IMAGE and _is_speckled(seen.frames, support)
    return support if is_scan else np.ones_like(support)


def _grown(support: Array, still: Array) -> Array:
    """With the `still` echoes that touch it. Those that do not may be a menu or a thumbnail."""
    labels, count = ndimage.label(near(still, 1) | support)
    return (np.bincount(labels[support], minlength=count + 1) > 0)[labels] & (
        support | still | fills(support | still, 1, 0.6)
    )


def _is_textured(image: Array) -> Array:
    """Echoes change gently from pixel to pixel both ways. Panels and grey bars do not, and ink jumps."""
    gentle = np.ones(image.shape, bool)
    for view, marks in ((image, gentle), (image.T, gentle.T)):
        left, right = either_side(view, 1)
        change = np.maximum(left, right) - np.minimum(left, right)
        marks &= (change > 0) & (change < 2 * thresholds.INK_CONTRAST)
    return near(fills(gentle, 7, thresholds.TEXTURED_SHARE), 7)


def _is_speckled(frames: Array, support: Array) -> bool:
    """Echoes rise and fall many times along a beam; a drawn shape on a plain ground does not."""
    beams, inside = frames[:, :, ::8], support[2:-2, ::8]
    peaks = (beams[:, 2:-2] > beams[:, :-4]) & (beams[:, 2:-2] > beams[:, 4:]) & inside
    return bool(peaks.sum() > thresholds.FEWEST_PEAKS * len(frames) * inside.any(axis=0).sum())


def _has_border(blank: Array) -> bool:
    return bool(np.r_[blank[0], blank[-1], blank[:, 0], blank[:, -1]].mean() > thresholds.BORDER_SHARE)


def _border_noise(seen: PixelStatistics) -> float:
    """The flicker that a frame grabber adds to the border, measured beside the upper half of the image."""
    upper = seen.span[: len(seen.span) // 2]
    floor = max(np.median(upper[:, :4]), np.median(upper[:, -4:]))
    is_quiet = floor < thresholds.BORDER_FLICKER * np.percentile(seen.span[::4, ::4], 90)
    return float(1.5 * floor) if is_quiet and seen.background < thresholds.BRIGHTEST_BORDER else 0.0


def _main_image(lit: Array) -> Array:
    """The largest patch, with the wide ones above and below it that gel or fluid cuts off."""
    labels, count = ndimage.label(lit)
    if count <= 1:
        return lit
    areas = np.bincount(labels[::2, ::2].ravel(), minlength=count + 1)[1:]
    lefts, rights = np.array([(cols.start, cols.stop) for _, cols in ndimage.find_objects(labels)]).T
    main = areas.argmax()
    shared = np.minimum(rights, rights[main]) - np.maximum(lefts, lefts[main])
    stacked = shared > (rights - lefts) / 2
    kept = stacked & ((areas > thresholds.SMALLEST_PATCH * areas[main]) | (shared > shared[main] / 2))
    return np.r_[False, kept][labels]
