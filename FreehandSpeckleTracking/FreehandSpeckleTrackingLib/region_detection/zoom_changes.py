"""A change of depth or zoom in an image that fills the frame: one frame is a scaled copy of the last."""

import numpy as np
from scipy import fft, ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import Grey, SparseFrames
from ImagePoseLib.arrays import Array

_SIDE = 64  # pixels of a thumbnail
_PADDED = 96  # leaves room for the shift that a zoom about any point makes
_SCALES = np.exp(-np.arange(0, 0.72, 0.024))  # down to a half, in steps that move an edge by under a pixel
_TILE = 16
_BLANK = 0.25  # of the usual contrast


def find_zoom_change(
    sparse: SparseFrames, grey: Grey, crop: tuple[slice, slice], echoes: Array
) -> int | None:
    """The index of the first frame at another scale, or None. `echoes` masks ink within the `crop`."""
    pixels = sparse.pixels.astype(np.float32)
    # Some scanners blank the screen while they change depth.
    contrast = pixels.std(axis=(1, 2))
    shown = contrast >= _BLANK * np.median(contrast)
    pixels, indices = pixels[shown], sparse.indices[shown]
    if len(indices) < 3:
        return None
    thumbnails: dict[int, Array] = {}
    weight = _shrunk(echoes)

    def thumbnail(place: int) -> Array:
        if place not in thumbnails:
            thumbnails[place] = _texture(_shrunk(grey(indices[place])[crop] * echoes), weight)
        return thumbnails[place]

    def correlation(step: int) -> float:
        return _best_match(thumbnail(step)[None], thumbnail(step + 1))[2]

    for step in _abrupt_steps(pixels):
        if (unzoomed := correlation(step)) * thresholds.ZOOM_GAIN > 1:
            continue
        around = max(correlation(other) for other in (step - 1, step + 1) if 0 <= other < len(indices) - 1)
        if around > thresholds.ZOOM_GAIN * unzoomed and _is_zoomed(
            thumbnail(step), thumbnail(step + 1), unzoomed
        ):
            return int(indices[step + 1])
    return None


def _abrupt_steps(pixels: Array) -> list[int]:
    """Where the pixels, or their means at each depth, change most for their part of the sweep."""
    change, steps = np.diff(pixels, axis=0), set()
    for size in (np.abs(change).mean(axis=(1, 2)), np.abs(change.mean(axis=2)).mean(axis=1)):
        usual = ndimage.median_filter(size, 7, mode="mirror") + np.median(size)
        ranked = np.argsort(usual / (size + TINY), kind="stable")
        steps |= {
            int(step)
            for step in ranked[: thresholds.ABRUPT_CHANGES]
            if size[step] > usual[step] / 2 * thresholds.LEAST_JUMP
        }
    return sorted(steps)


def _is_zoomed(before: Array, after: Array, unzoomed: float) -> bool:
    """Whether shrinking one thumbnail, in depth or both ways, makes it match the other all over."""
    resize = _resizing(_SIDE, _SIDE, _SCALES)
    for large, small in ((before, after), (after, before)):
        shallow = resize @ large
        for shrunk, least in (
            (shallow, thresholds.LEAST_DEPTH_ZOOM),
            (shallow @ resize.mT, thresholds.LEAST_ZOOM),
        ):
            best, shift, correlation = _best_match(shrunk, small)
            moved = np.roll(np.pad(shrunk[best], (0, _PADDED - _SIDE)), shift, (0, 1))[:_SIDE, :_SIDE]
            is_better = _SCALES[best] < 1 - least and correlation > thresholds.ZOOM_GAIN * unzoomed
            if is_better and _median_correlation(moved, small) > thresholds.ZOOM_MATCH:
                return True
    return False


def _best_match(candidates: Array, target: Array) -> tuple[int, tuple[int, int], float]:
    """Which of the `candidates` correlates best with `target`, at what shift, and how well."""
    size = _PADDED, _PADDED
    surfaces = fft.irfft2(fft.rfft2(candidates, size).conj() * fft.rfft2(target, size))
    peaks = surfaces.max(axis=(1, 2)) / (np.linalg.norm(candidates, axis=(1, 2)) + TINY)
    best = int(peaks.argmax())
    return best, divmod(int(surfaces[best].argmax()), _PADDED), float(peaks[best])


def _median_correlation(first: Array, second: Array) -> float:
    """Over the tiles in which both have texture, so that one shape that grows is not taken for a zoom."""
    tiles = _SIDE // _TILE, _TILE
    product, *energies = (
        (one * other).reshape(*tiles, *tiles).sum(axis=(1, 3))
        for one, other in ((first, second), (first, first), (second, second))
    )
    scale = np.sqrt(np.prod(energies, axis=0))
    shared = scale > scale.mean() / 10
    return float(np.median(product[shared] / scale[shared])) if shared.mean() >= 1 / 4 else 0.0


def _shrunk(image: Array) -> Array:
    down, across = (_resizing(length, _SIDE, np.array([_SIDE / length]))[0] for length in image.shape)
    return down @ image.astype(np.float32) @ across.T


def _resizing(length: int, new_length: int, scales: Array) -> Array:
    """(scales, new_length, length) matrices that scale a line about its start, with a triangular kernel."""
    scales = scales[:, None, None].astype(np.float32)
    old, new = (np.arange(count, dtype=np.float32) + 0.5 for count in (length, new_length))
    return np.maximum(1 - np.abs(old * scales - new[:, None]), 0) * scales


def _texture(thumbnail: Array, weight: Array) -> Array:
    """Its detail, with even contrast and a norm of 1. `weight` is the share of each pixel that has echoes."""
    around = ndimage.uniform_filter(thumbnail, 5) / np.maximum(ndimage.uniform_filter(weight, 5), 0.01)
    detail = thumbnail - weight * around
    # Layers would match other layers at some scale, so only what varies along them is kept.
    detail -= ndimage.uniform_filter1d(detail, 9, axis=1)
    energy = ndimage.uniform_filter(detail * detail, 7)
    detail /= np.sqrt(np.abs(energy) + energy.mean() / 4 + TINY)
    return detail / (np.linalg.norm(detail) + TINY)
