"""What a scanner does between frames: it repeats them, and it averages them."""

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.preprocessing import thresholds
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_SAMPLED_PIXELS = 1500
_STUDIED_PIXELS, _STUDIED_FRAMES = 4000, 160
_WEIGHTS = np.linspace(0, 0.9, 10)
_CROSS = np.array([(0, -2, 2, 0, 0), (0, 0, 0, -3, 3)])[..., None]  # a pixel and four around it


def spread_pixels(mask: Array, count: int = _SAMPLED_PIXELS) -> tuple[Array, Array]:
    """The rows and columns of a fixed sample of a mask's pixels, clear of the frame's edge."""
    inner = mask[3:-3, 3:-3]
    places = np.flatnonzero(inner)
    chosen = np.sort(np.random.default_rng(0).integers(len(places), size=count))
    rows, cols = np.divmod(places[chosen], inner.shape[1])
    return rows + 3, cols + 3


def are_fresh(changes: Array) -> Array:
    """Which of these mean absolute changes between frames are more than a repeat of the frame before."""
    usual = np.median(changes[changes > 0]) if changes.any() else 0
    return changes > thresholds.REPEAT * usual


def distinct_frames(sweep: Sweep) -> Array:
    """The indices of the frames that do not just repeat the one before."""
    values = _values(sweep, np.arange(len(sweep)), spread_pixels(sweep.region.mask))
    return np.flatnonzero(np.append(True, are_fresh(np.abs(np.diff(values, axis=0)).mean(axis=1))))


def detail_in_time(sweep: Sweep, frames: Array) -> Array:
    """`[frame, pixel]`: some pixels less their surroundings, in the middle ones of these frames."""
    frames = frames[max(len(frames) - _STUDIED_FRAMES, 0) // 2 :][:_STUDIED_FRAMES]
    rows, cols = spread_pixels(sweep.region.mask, _STUDIED_PIXELS)
    values = _values(sweep, frames, (rows + _CROSS[0], cols + _CROSS[1]))
    return values[:, 0] - values[:, 1:].mean(axis=1)


def persistence(detail: Array) -> float:
    """The weight of the previous frame in the scanner's running average; 0 if none shows.

    Speckle looks the same played backwards. A running average does not: the dark nulls of log-compressed
    speckle arrive sharply and fade slowly. The right weight removes that skew from the changes.
    """
    detail = detail[:, ::2]
    before = asymmetry(detail)
    if before > -thresholds.CLEAR_ASYMMETRY:
        return 0.0
    for weight in _WEIGHTS[1:].tolist():
        if (now := asymmetry(detail[1:] - weight * detail[:-1])) >= 0:
            return weight - float(_WEIGHTS[1]) * now / (now - before)
        before = now
    return 0.0


def envelope_averaging(detail: Array) -> float:
    """Standard errors by which the detail shows a running average before log compression.

    Such an average fills nulls in as they form, so contrast fades faster than it returns. That shows in
    the detail's size, and in its bright half, even where black cuts the nulls off.
    """
    return -min(asymmetry(np.abs(detail)), asymmetry(np.maximum(detail, 0)))


def asymmetry(detail: Array) -> float:
    """The skewness of the changes in `detail[frame, pixel]`, in standard errors."""
    if len(detail) < 7:
        return 0.0
    change = np.diff(detail, axis=0)
    change = np.clip(change / (np.abs(change).mean(axis=1, keepdims=True) + TINY), -6, 6)
    cubes = (change * change * change).mean(axis=0)
    return float(cubes.mean() / (cubes.std() + TINY) * np.sqrt(len(cubes)))


def shared_lags(sweep: Sweep, runs: Array, weight: float, grain: int) -> int:
    """For how many frames, beyond the running average `weight`, the scanner keeps showing the same echoes.

    Each row of `runs` lists consecutive frames in which the tissue slid sideways by over `grain` pixels a
    frame. Fine texture that stays put meanwhile is the scanner's.
    """
    if len(runs) < 4:
        return 0
    rows, cols = spread_pixels(sweep.region.mask)
    left, right = np.clip([cols - grain, cols + grain], 0, sweep.frames.shape[2] - 1)
    shared = []
    for run in runs:
        fine = 2 * _values(sweep, run, (rows, cols)) - sum(
            _values(sweep, run, (rows, j)) for j in (left, right)
        )
        fine = fine[1:] - weight * fine[:-1]
        shared.append(
            fine[1:] @ fine[0] / (np.linalg.norm(fine[1:], axis=1) * np.linalg.norm(fine[0]) + TINY)
        )
    usual = np.quantile(shared, 0.75, axis=0)  # a frame grabber skips frames, so only some pairs share
    return int((usual[:-1] - usual[-1] > thresholds.SHARED_ECHOES).cumprod().sum())


def _values(sweep: Sweep, frames: Array, pixels: tuple[Array, Array]) -> Array:
    return np.array([sweep.grey(index)[pixels] for index in frames], np.float32)
