"""The traces that a scanner's smoothing, averaging and grey map leave in its pictures."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.preprocessing import thresholds
from FreehandSpeckleTrackingLib.preprocessing.persistence import (
    detail_in_time,
    envelope_averaging,
    persistence,
)
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import bin_pixels, blur
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_STUDIED_FRAMES = 4
_CELL = (12, 12)  # binned pixels over which a statistic is taken


@dataclass(frozen=True)
class Processing:
    """Tissue hardly changes these, so a change between two sweeps is the scanner's. 0 stands for unknown.

    persistence: the weight of the previous frame in a running average of the displayed frames.
    blending: standard errors of evidence for a running average before log compression, which stays in.
    null_depth: grey levels by which the speckle's nulls lie below its median; unknown if black cuts them off.
    skewness: of the detail in a typical patch of tissue.
    grain: the detail's size along the beams, in binned pixels.
    """

    persistence: float = 0.0
    blending: float = 0.0
    null_depth: float = 0.0
    skewness: float = thresholds.PLAIN_SKEW
    grain: float = 0.0

    @property
    def processed(self) -> float:
        """0 for plain speckle, rising to 1 for pictures as smoothed as those of the real scanners."""
        span = thresholds.PROCESSED_SKEW - thresholds.PLAIN_SKEW
        return float(np.clip((self.skewness - thresholds.PLAIN_SKEW) / span, 0, 1) ** 2)


def measure_processing(sweep: Sweep, frames: Array, region: Region, binning: tuple[int, int]) -> Processing:
    """From the sweep's distinct `frames`, in this region's beam space at the speckle's binning."""
    in_time = detail_in_time(sweep, frames)
    weight = persistence(in_time)
    chosen = frames[np.linspace(0, len(frames) - 1, _STUDIED_FRAMES + 2, dtype=int)[1:-1]]
    shown, before = (
        np.stack([region.rectify(sweep.grey(index)) for index in indices])
        for indices in (chosen, np.maximum(chosen - 1, 0))
    )
    echoes, valid = (shown - weight * before) / (1 - weight), region.covered_by(sweep.region)
    skewness, grain = _texture(bin_pixels(echoes, binning), bin_pixels(valid, binning))
    blending = envelope_averaging(in_time[1:] - weight * in_time[:-1])
    return Processing(weight, blending, _null_depth(echoes[:, ::2, ::2], valid[::2, ::2]), skewness, grain)


def _texture(images: Array, valid: Array) -> tuple[float, float]:
    """The median skewness and grain of the cells that hold tissue."""
    detail = images - blur(images, 6)
    slope = np.diff(images, axis=1, append=images[:, -1:])
    bend = np.diff(slope, axis=1, prepend=slope[:, :1])
    squares = detail * detail
    brightness, variance, cubes, slopes, bends = (
        bin_pixels(values, _CELL).astype(float)
        for values in (images, squares, squares * detail, np.abs(slope), np.abs(bend))
    )
    if not brightness.size:
        return 0.0, 0.0
    tissue = (brightness > thresholds.BRIGHT * np.quantile(brightness, 0.8)) & (bends > 0)
    tissue &= bin_pixels(valid, _CELL) > 0.99
    if not tissue.any():
        return 0.0, 0.0
    skewness = np.median(cubes[tissue] / (variance[tissue] ** 1.5 + TINY))
    return float(skewness), float(np.median(slopes[tissue] / bends[tissue]))


def _null_depth(echoes: Array, valid: Array) -> float:
    """Blending of frames fills the nulls in, by about the share by which it makes the sweep seem shorter."""
    around = ndimage.uniform_filter(echoes, (1, 5, 7))[:, valid]
    darkest, brightest = np.quantile(around, (0.4, 0.85))
    detail = (echoes[:, valid] - around)[(around >= darkest) & (around <= brightest)]
    depth = np.ptp(np.quantile(detail, (0.02, 0.5)))
    return float(depth) if darkest > 1.2 * depth else 0.0
