"""How each frame differs from the next, measured on thumbnails and with no calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import fft, ndimage

from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import bin_pixels
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_SIDE = 96  # pixels, at least, along a thumbnail's longer side
_BAND = (0.7, 4.0)  # thumbnail pixels: the detail between these two Gaussian widths is compared
_REACH = 12  # thumbnail pixels that the picture may shift between frames
_BLOCK = 64  # frames in memory at once


@dataclass(frozen=True, eq=False)
class FrameChange:
    """For each frame but the last, and the one after it.

    shift: (n - 1, 2) mm along x and y by which the probe moved in its plane.
    correlation: of their detail, with that shift undone.
    contrast: (n,) the RMS detail of every frame, in grey levels.
    correlation_at: for each further lag that was asked for, the (n - lag,) correlations.
    """

    shift: Array
    correlation: Array
    contrast: Array
    correlation_at: dict[int, Array] = field(default_factory=dict)


def frame_change(sweep: Sweep, further_lags: Sequence[int] = ()) -> FrameChange:
    """The shift and correlation between consecutive frames, from the peak of their cross-correlation."""
    region = sweep.region
    spacing, mask = np.array(region.spacing[::-1]), region.mask[region.crop]
    pixel = (spacing * mask.shape).max() / _SIDE
    down, across = np.clip(pixel // spacing, 1, np.array(mask.shape) // 8).astype(int).tolist()
    binning = down, across
    inside = (bin_pixels(~mask, binning) == 0).astype(np.float32)
    # The edges stand still, and would draw every shift to zero.
    taper = np.square((2 * ndimage.gaussian_filter(inside, _BAND[1], mode="constant") - 1).clip(0)) * inside
    shape = [fft.next_fast_len(side + _REACH, real=True) for side in inside.shape]
    fine, coarse = (np.maximum(ndimage.gaussian_filter(inside, width), 1e-3) for width in _BAND)
    peaks = {lag: [np.empty((0, 3))] for lag in (1, *further_lags)}
    contrast = np.empty(len(sweep))
    for first in range(0, len(sweep), _BLOCK):
        indices = range(first, min(first + _BLOCK + max(peaks), len(sweep)))
        small = np.array([bin_pixels(sweep.grey(index)[region.crop], binning) for index in indices]) * inside
        sharp, blurred = (ndimage.gaussian_filter(small, (0, width, width)) for width in _BAND)
        detail = (sharp / fine - blurred / coarse) * taper
        norms = np.linalg.norm(detail, axis=(1, 2))
        contrast[indices] = norms / max(np.linalg.norm(taper), 1)
        spectra = fft.rfft2(detail / np.where(norms > 0, norms, 1)[:, None, None], shape)
        for lag, found in peaks.items():
            if len(later := spectra[lag : lag + _BLOCK]):
                found.append(_peaks(fft.irfft2(spectra[: len(later)] * later.conj(), shape)))
    shift = (np.concatenate(peaks[1])[:, :2] * spacing * binning)[:, ::-1]
    correlations = {lag: np.concatenate(found)[:, 2].clip(0, 1) for lag, found in peaks.items()}
    return FrameChange(shift, correlations.pop(1), contrast, correlations)


def _peaks(surfaces: Array) -> Array:
    """(n, 3): the row, column and height of each circular cross-correlation's peak, by parabolas."""
    lags = np.arange(-_REACH, _REACH + 1)
    near = surfaces[:, lags[:, None], lags]
    inner = near[:, 1:-1, 1:-1]
    rows, cols = np.add(np.unravel_index(inner.reshape(len(near), -1).argmax(axis=1), inner.shape[1:]), 1)
    each = np.arange(len(near))
    top = near[each, rows, cols]
    before = np.array([near[each, rows - 1, cols], near[each, rows, cols - 1]])
    after = np.array([near[each, rows + 1, cols], near[each, rows, cols + 1]])
    curvature = 2 * top - before - after
    offsets = ((after - before) / 2 / np.where(curvature > 0, curvature, np.inf)).clip(-0.5, 0.5)
    height = top + (offsets * (after - before) / 4).sum(axis=0)
    return np.c_[lags[rows] + offsets[0], lags[cols] + offsets[1], height]
