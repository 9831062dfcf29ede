"""Where the probe turned round, from its return to pictures that it had shown before.

On a one-way path, two frames are less alike than either is to a frame between them. Around a turn they
are more alike.
"""

import numpy as np
from scipy import fft, ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.band_matching import search_peak
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from ImagePoseLib.arrays import Array

_BLOCK = 128  # frames whose spectra are held at once


def find_turns(thumbnails: Array, pace: Array) -> tuple[Array, Array]:
    """The frames at which the probe may have turned round, and the excess correlation that suggests each."""
    travel = np.append(0, pace.cumsum())
    keys = np.unique(np.searchsorted(travel, np.arange(0, travel[-1], thresholds.RETURN_SPACING)))
    reach = thresholds.RETURN_REACH
    alike = _likeness(thumbnails[keys], 2 * reach)
    middle, before, after = np.ogrid[: len(keys), 1 : reach + 1, 1 : reach + 1]
    first = np.maximum(middle - before, 0)
    excess = alike[first, before + after] - np.maximum(alike[first, before], alike[middle, after])
    # The way back may be measured up to twice as long or as short as the way out.
    excess[(middle < before) | (before > 2 * after) | (after > 2 * before)] = np.nan
    best = np.fmax.reduce(excess, axis=2)[:, 1:]
    score = np.nansum(best, axis=1) / np.maximum(np.isfinite(best).sum(axis=1), reach // 2)
    # Far pairs show a turn and near pairs place it.
    highest = score == ndimage.maximum_filter1d(score, reach - 1)
    peaks = np.flatnonzero(highest & (score >= thresholds.POSSIBLE_RETURN))
    sharp = np.nan_to_num(excess[:, :3, :3].diagonal(axis1=1, axis2=2), nan=-1).mean(axis=1)
    nearby = np.clip(peaks[:, None] + np.arange(-3, 4), 0, len(keys) - 1)
    return keys[nearby[np.arange(len(peaks)), sharp[nearby].argmax(axis=1)]], score[peaks]


def _likeness(thumbnails: Array, longest: int) -> Array:
    """`[first frame, lag]`: the correlation after the best shift; NaN past the last frame."""
    alike = np.full((len(thumbnails), longest + 1), np.nan)
    for start in range(0, len(thumbnails), _BLOCK):
        images = thumbnails[start : start + _BLOCK + longest].astype(np.float32)
        spectra = fft.rfft2(images / np.sqrt(np.square(images).sum(axis=(1, 2), keepdims=True) + TINY))
        for lag in range(1, min(longest + 1, len(images))):
            count = min(_BLOCK, len(images) - lag)
            alike[start : start + count, lag] = search_peak(spectra[:count].conj() * spectra[lag:][:count])[0]
    return alike
