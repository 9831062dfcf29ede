"""Captions, ruler marks and clocks drawn over the echoes.

A beam is several pixels wide, so only ink has edges that are one pixel sharp from side to side.
That tells it from wires, saturated bone and still tissue, which may stay in place just as long.
"""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.neighbourhoods import either_side, fills, near, window_count
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import PixelStatistics
from FreehandSpeckleTrackingLib.region_detection.thresholds import INK_CONTRAST
from ImagePoseLib.arrays import Array


def find_annotations(seen: PixelStatistics, inside: Array) -> Array:
    """The pixels of `inside` that are drawn on, with a margin for smoothed edges."""
    # Among moving tissue ink gives itself away by staying put. Elsewhere only its shape can.
    if len(seen.frames) < thresholds.ENOUGH_FRAMES:
        still = np.ones_like(inside)
    else:
        is_steady = inside & (seen.span <= thresholds.STILL_SPAN) & (seen.high > INK_CONTRAST)
        still = near(fills(is_steady | ~inside, 7, thresholds.STILL_SHARE) & fills(is_steady, 7, 1 / 3), 7)
    drawn = np.zeros_like(inside)
    if not still.all():
        drawn |= _steady_ink(seen, inside) & ~still
    if still.any():
        drawn |= _sharp_ink(seen, inside) & still
    drawn &= window_count(drawn | ~inside, 2) >= 3  # lone pixels are chance, or the tip of a mark outside
    # Closing the gaps between strokes also covers a clock's rarely lit ones.
    return ~near(~near(drawn, 7), 4) if drawn.any() else drawn


def _steady_ink(seen: PixelStatistics, inside: Array) -> Array:
    step = _sharp_steps(seen.mean, inside)
    strong = step > max(
        thresholds.STEADIER * INK_CONTRAST, thresholds.INK_STEP * _usual_step(seen.mean, inside)
    )
    return _opaque(seen, inside, step > INK_CONTRAST) | _strokes(seen, inside, strong) | _dark(seen, inside)


def _sharp_ink(seen: PixelStatistics, inside: Array) -> Array:
    """Marks with edges far sharper than the tissue's, and the shapes of one level that they bound."""
    least = max(INK_CONTRAST, thresholds.INK_STEP_IF_STILL * _usual_step(seen.frames[0], inside))
    level = seen.high
    # Speckle's nulls are sharp too, so only what stands above the local mean counts.
    above_mean = level - ndimage.uniform_filter(level, 9, np.float32)
    edges = np.minimum(_sharp_steps(level, inside), above_mean) > least
    strokes = near(edges & (window_count(edges, 3) >= 4), 1)
    if (text := fills(strokes, 7, 0.25)).any():  # a letter's level bars have no such edges
        strokes |= near(text, 7) & (level >= np.median(level[edges & strokes]) - INK_CONTRAST)
    return strokes | _sharp_rimmed(_has_twin(level) & (level > 2 * INK_CONTRAST), inside, edges)


def _opaque(seen: PixelStatistics, inside: Array, edges: Array) -> Array:
    """Bright shapes of any size that return to exactly one level."""
    at_peak = (seen.frames == seen.high).sum(axis=0, dtype=np.uint8)
    often = max(thresholds.ENOUGH_FRAMES - 1, len(seen.frames) / 4)
    pinned = inside & (at_peak >= often) & (seen.high > 2 * INK_CONTRAST)
    pinned &= (seen.span == 0) | (seen.span > INK_CONTRAST)  # always there, or switched on and off
    if not pinned.any():
        return pinned
    # Saturated echoes are constant too, but only at the brightest level.
    grey = pinned & (seen.span == 0) & (seen.high < seen.high[inside].max())
    return _sharp_rimmed(pinned, inside, edges) | (grey & near(seen.span > INK_CONTRAST, 2))


def _dark(seen: PixelStatistics, inside: Array) -> Array:
    """Dark strokes that never brighten. Shadows and fluid do not either, but they are wide and soft-edged."""
    pinned = inside & (seen.span <= INK_CONTRAST) & (seen.high <= 2 * INK_CONTRAST)
    if not (pinned := pinned & ~near(fills(pinned, 3, 0.99), 7)).any():
        return pinned
    return _sharp_rimmed(pinned, inside, _sharp_steps(255 - seen.mean, inside) > INK_CONTRAST)


def _strokes(seen: PixelStatistics, inside: Array, edges: Array) -> Array:
    """Narrow marks whose level a codec disturbs, or that are translucent."""
    if not edges.any():
        return edges
    # Either side may be the next stroke, so the tissue is sought at two distances.
    beside = np.minimum(*(np.maximum(*either_side(seen.mean, distance)) for distance in (3, 5)))
    narrow = seen.mean - beside > thresholds.STEADIER * INK_CONTRAST
    steadier = seen.span < thresholds.STEADIER * np.maximum(*either_side(seen.span, 5))
    return inside & (window_count(edges, 2) >= 2) & narrow & (steadier | (seen.high >= thresholds.WHITE))


def _sharp_rimmed(shapes: Array, inside: Array, edges: Array) -> Array:
    """The connected `shapes` most of whose left and right rims are `edges`."""
    rim = shapes & ~np.logical_and(*either_side(shapes | ~inside, 1))
    if not (rim & edges).any():
        return rim & edges
    labels, count = ndimage.label(shapes)
    sharp, whole = (np.bincount(labels[part], minlength=count + 1) for part in (rim & edges, rim))
    return (sharp > whole / 2)[labels]


def _sharp_steps(image: Array, inside: Array) -> Array:
    """Grey levels by which each pixel outshines its left or right neighbour; 0 where that rise is gradual."""
    image = np.where(inside, image, np.float32(255))
    step = image - np.minimum(*either_side(image, 1))
    # The outline of a fan is known only to a pixel or two, and is sharp itself.
    return step * (
        ~near(~inside, 2) & (step > thresholds.SHARP_SHARE * (image - np.minimum(*either_side(image, 3))))
    )


def _usual_step(image: Array, inside: Array) -> float:
    """The median difference between neighbours in a row, where there is any."""
    steps = np.abs(np.diff(image[::5].astype(np.float32)))[inside[::5, 1:]]
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def _has_twin(image: Array) -> Array:
    """The pixels with an equal one beside them and another above or below."""
    beside, above = (
        (view == left) | (view == right)
        for view in (image, image.T)
        for left, right in [either_side(view, 1)]
    )
    return beside & above.T
