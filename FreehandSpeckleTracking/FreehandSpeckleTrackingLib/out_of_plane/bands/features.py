"""Each step's length in band lengths, and the features by which a calibration corrects it.

A band length is the distance over which the two finest bands lose a set share of their correlation.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.band_matching import BAND_LAGS, band_distances
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.in_plane.thresholds import BAND_DECAY, CORRELATION_LIMITS, DECAY_EXPONENT
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from ImagePoseLib.arrays import Array

RATIOS, SLIDING = np.s_[:2], 2  # the features' columns
_TWICE = np.minimum(np.searchsorted(BAND_LAGS, 2 * BAND_LAGS), len(BAND_LAGS) - 1)


class BandFeatures(NamedTuple):
    """pace: each step's length in band lengths; 0 where track was lost.
    values: `[step, feature]`, the log ratio of the pace in each band to that in the finer one, and the log
        factor by which sliding in the plane may have raised the pace.
    growth: the finest band's decay over two steps, over that over one. Persistence raises it.
    """

    pace: Array
    values: Array
    growth: float

    @property
    def fading_ratio(self) -> float:
        """How fast the coarsest band fades against the finest: least where there is anatomy."""
        log_ratio = np.average(self.values[:, RATIOS].sum(axis=1), weights=self.pace + TINY)
        return float(np.exp(log_ratio / DECAY_EXPONENT) * BAND_DECAY[-1] / BAND_DECAY[0])


def band_features(motion: InPlaneMotion) -> BandFeatures:
    lost = motion.coarse.lost
    distances = band_distances(motion.bands.correlation)
    distances[pair_sums(lost, BAND_LAGS) > 0] = np.nan
    # Neighbours are so alike that their distance goes as the root of the decay.
    paces = band_paces(distances, motion.coarse.pace ** (0.5 / DECAY_EXPONENT) + TINY) * ~lost[:, None]
    pace = np.sqrt(paces[:, 0] * paces[:, 1])
    slide = np.hypot(*motion.coarse.in_plane[:, :2].T) / (thresholds.SLIDE_LENGTH * motion.pixel_size)
    smooth = ndimage.uniform_filter1d(
        np.column_stack([paces, pace, slide * ~lost]), thresholds.SMOOTHING_STEPS, axis=0, mode="nearest"
    )
    *logs, _, _ = np.log(np.maximum(smooth, 1e-6)).T
    sliding = np.log(np.hypot(1, smooth[:, -1] / np.maximum(smooth[:, -2], 1e-6)))
    decays = -np.log(
        np.clip(motion.bands.correlation[np.isfinite(distances[:, 1, 0]), :2, 0], *CORRELATION_LIMITS)
    )
    growth = float(decays[:, 1].sum() / (decays[:, 0].sum() + TINY))
    return BandFeatures(pace, np.column_stack([*np.diff(logs, axis=0), sliding]), growth)


def band_paces(distances: Array, rough: Array) -> Array:
    """`[step, band]` lengths from the `[first frame, lag, band]` distances of pairs.

    Near pairs feel noise and frame averaging, and far ones have nothing left in common. So each step is
    measured at the lags whose distance is near 1, which makes the result the same at any speed. A pair's
    distance is shared among its steps in proportion to their `rough` lengths.
    """
    known = np.isfinite(distances)
    distances = np.nan_to_num(distances)
    spanned = np.stack([known, distances, distances / pair_sums(rough, BAND_LAGS)[..., None]])
    totals = np.concatenate([np.zeros_like(spanned[:, :1]), spanned.cumsum(axis=1)], axis=1)
    starts = np.maximum(np.arange(1, len(rough) + 1)[:, None] - BAND_LAGS, 0)
    count, level, rate = totals[:, 1:] - totals[:, starts, np.arange(len(BAND_LAGS))]
    level, rate = (np.maximum(total, TINY) / np.maximum(count, 1) for total in (level, rate))
    log_decay = np.log(level) / DECAY_EXPONENT
    weights = np.exp(-0.5 * (log_decay / thresholds.DECAY_WINDOW) ** 2) + TINY * BAND_LAGS[:, None] ** 2
    # A decay that no longer grows with the lag is noise, unless no longer lag was measured.
    rise = np.clip(np.expm1(log_decay[:, _TWICE] - log_decay) / thresholds.LEAST_RISE, 1e-3, 1)
    last = (count[:, _TWICE] == 0) | (np.arange(len(_TWICE)) == _TWICE)[:, None]
    weights *= np.where(last, 1, rise) * (count > 0)
    return rough[:, None] * (weights * rate).sum(axis=1) / (weights.sum(axis=1) + TINY**2)
