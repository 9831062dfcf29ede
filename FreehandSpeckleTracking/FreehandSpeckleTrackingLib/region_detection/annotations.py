"""Captions, ruler marks and clocks drawn over the echoes.

A beam is several pixels wide, so only ink has edges that are one pixel sharp from side to side.
That tells it from wires and saturated bone, which may stay in place just as long.
"""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.region_detection.echo_mask import window_count
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import History
from ImagePoseLib.arrays import Array

_CONTRAST = 30  # grey levels
_FEWEST_FRAMES = 5
_MOST_GRAPHICS = 0.15  # of the image; more means that the tissue itself stands still


def find_graphics(history: History, inside: Array) -> Array:
    """The pixels of `inside` that are drawn on, with a margin for smoothed edges."""
    if len(history.frames) < _FEWEST_FRAMES:
        return np.zeros_like(inside)
    mean = np.where(inside, history.mean, np.float32(255))
    step = mean - np.minimum(*_either_side(mean, 1))
    sharp = inside & (step > 0.55 * (mean - np.minimum(*_either_side(mean, 3))))
    usual_step = np.percentile(step[::3, ::3][inside[::3, ::3]], 90)
    edges = sharp & (step > max(0.7 * _CONTRAST, 4 * usual_step))
    drawn = _opaque(history, inside, sharp & (step > _CONTRAST)) | _strokes(history, inside, edges)
    drawn &= window_count(drawn | ~inside, 2) >= 3  # lone pixels are chance, or the tip of a mark outside
    if not drawn.any() or drawn.sum() > _MOST_GRAPHICS * inside.sum():
        return np.zeros_like(inside)
    # Closing the gaps between strokes also covers a clock's rarely lit ones.
    return window_count(window_count(drawn, 7) == 0, 4) == 0


def _opaque(history: History, inside: Array, edges: Array) -> Array:
    """Shapes of any size that return to exactly one level."""
    at_peak = (history.frames == history.high).sum(axis=0, dtype=np.uint8)
    pinned = inside & (at_peak >= max(4, len(history.frames) / 4)) & (history.high > 2 * _CONTRAST)
    pinned &= (history.span == 0) | (history.span > _CONTRAST)  # always there, or switched on and off
    if not pinned.any():
        return pinned
    rim = pinned & ~np.logical_and(*_either_side(pinned | ~inside, 1))
    labels, count = ndimage.label(pinned)
    sharp_counts, rim_counts = (np.bincount(labels[part], minlength=count + 1) for part in (rim & edges, rim))
    flat_and_grey = pinned & (history.span == 0) & (history.high < history.high[inside].max())
    return (sharp_counts > 0.5 * rim_counts)[labels] | flat_and_grey


def _strokes(history: History, inside: Array, edges: Array) -> Array:
    """Narrow marks whose level a codec disturbs, or that are translucent."""
    if not edges.any():
        return edges
    narrow = history.mean - np.maximum(*_either_side(history.mean, 5)) > 0.7 * _CONTRAST
    steadier = history.span < 0.7 * np.maximum(*_either_side(history.span, 5))
    return inside & (window_count(edges, 2) >= 2) & narrow & (steadier | (history.high >= 250))


def _either_side(image: Array, distance: int) -> tuple[Array, Array]:
    padded = np.pad(image, ((0, 0), (distance, distance)), mode="edge")
    return padded[:, : -2 * distance], padded[:, 2 * distance :]
