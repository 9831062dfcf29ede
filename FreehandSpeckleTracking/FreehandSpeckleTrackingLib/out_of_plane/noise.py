"""Telling a sweep from noise that a scanner averages, whose frames are also alike and also fade."""

import numpy as np

from FreehandSpeckleTrackingLib.errors import ONLY_NOISE, Untrackable
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import band_features
from FreehandSpeckleTrackingLib.sweep import Sweep


def require_echoes(sweep: Sweep, motion: InPlaneMotion, *, by_hand: bool = False) -> None:
    """Raise `Untrackable` if only noise changes. `by_hand` is for a sweep of tissue, not on a stage.

    Raw noise differs from pixel to pixel. Smoothed noise loses its correlation fastest at first, unlike
    speckle, and as fast in every band. A fixed pattern can pass for anatomy, but that slides under a hand.
    """
    decay = -np.log(np.clip(np.nanmedian(motion.bands.correlation[:, :3, 0], axis=0), 0.01, 1))
    first, second, third = np.diff(decay, prepend=0)
    if second < thresholds.NOISE_GROWTH * first and third < thresholds.NOISE_GROWTH * second:
        slide = np.ptp(motion.coarse.in_plane[:, :2].cumsum(axis=0), axis=0).max() / motion.pixel_size
        fixed = by_hand and slide < thresholds.LEAST_HAND_SLIDE
        if fixed or band_features(motion).fading_ratio > thresholds.NOISE_FADING:
            raise Untrackable(ONLY_NOISE)
    if _neighbour_correlation(sweep, motion) < thresholds.WHITE_NOISE:
        raise Untrackable(ONLY_NOISE)


def _neighbour_correlation(sweep: Sweep, motion: InPlaneMotion) -> float:
    """Of neighbouring pixels, in what changes over each half of the sweep."""
    frames = [sweep.grey(index) for index in motion.frames[[0, len(motion.frames) // 2, -1]]]
    change = np.diff(np.array(frames, np.float32), axis=0) * sweep.region.mask
    products = (change[:, 1:] * change[:, :-1]).sum(), (change[..., 1:] * change[..., :-1]).sum()
    return float(max(products) / (np.square(change).sum() + TINY))
