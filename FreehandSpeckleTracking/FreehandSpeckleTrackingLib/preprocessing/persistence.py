"""What a scanner does between frames: it repeats them, and it averages them."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_SAMPLED_PIXELS = 1500
_STUDIED_FRAMES = 240
_REPEAT = 0.08  # of the usual change between frames; lossy video does not repeat a frame exactly
_WEIGHTS = np.linspace(0, 0.8, 9)
_CROSS = np.array([(0, -2, 2, 0, 0), (0, 0, 0, -3, 3)])[..., None]  # a pixel and four around it
_CLEAR_ASYMMETRY = 4.5  # standard errors
_SHARED = 0.12  # correlation


def distinct_frames(sweep: Sweep) -> Array:
    """The indices of the frames that do not just repeat the one before."""
    pixels = _spread_pixels(sweep)
    values = _values(sweep, np.arange(len(sweep)), pixels)
    change = np.abs(np.diff(values, axis=0)).mean(axis=1)
    usual = np.median(change[change > 0]) if change.any() else 0
    return np.flatnonzero(np.concatenate([[True], change > _REPEAT * usual]))


def persistence(sweep: Sweep, frames: Array) -> float:
    """The weight of the previous frame in the scanner's running average; 0 if none shows.

    Speckle looks the same played backwards. A running average does not: the dark nulls of log-compressed
    speckle arrive sharply and fade slowly. The right weight removes that skew from the changes.
    """
    frames = frames[max(len(frames) - _STUDIED_FRAMES, 0) // 2 :][:_STUDIED_FRAMES]
    if len(frames) < 8:
        return 0.0
    rows, cols = _spread_pixels(sweep)
    values = _values(sweep, frames, (rows + _CROSS[0], cols + _CROSS[1]))
    detail = values[:, 0] - values[:, 1:].mean(axis=1)
    before = _skew(detail)
    if before > -_CLEAR_ASYMMETRY:
        return 0.0
    for weight in _WEIGHTS[1:].tolist():
        if (now := _skew(detail[1:] - weight * detail[:-1])) >= 0:
            return weight - float(_WEIGHTS[1]) * now / (now - before)
        before = now
    return 0.0


def null_depth(sweep: Sweep, frames: Array, weight: float) -> float:
    """Grey levels by which the speckle's nulls lie below its median, once the running average is undone.

    Tissue hardly changes this. Any other blending of frames fills the nulls in, by about the share by which
    it makes the sweep seem shorter. 0 if black cuts the nulls off.
    """
    chosen, valid = frames[np.linspace(1, len(frames) - 1, 4, dtype=int)], sweep.region.valid[::2, ::2]
    shown, before = (
        np.stack([sweep.region.rectify(sweep.grey(i))[::2, ::2] for i in f]) for f in (chosen, chosen - 1)
    )
    echoes = np.nan_to_num((shown - weight * before) / (1 - weight), posinf=0, neginf=0)
    around = ndimage.uniform_filter(echoes, (1, 5, 7))[:, valid]
    darkest, brightest = np.quantile(around, (0.4, 0.85))
    detail = (echoes[:, valid] - around)[(around >= darkest) & (around <= brightest)]
    depth = np.ptp(np.quantile(detail, (0.02, 0.5)))
    return float(depth) if darkest > 1.2 * depth else 0.0


def _skew(values: Array) -> float:
    """Of the changes in `values[frame, pixel]`, in standard errors."""
    change = np.diff(values, axis=0)
    change = np.clip(change / (np.abs(change).mean(axis=1, keepdims=True) + 1e-20), -6, 6)
    cubes = (change * change * change).mean(axis=0)
    return float(cubes.mean() / (cubes.std() + 1e-20) * np.sqrt(len(cubes)))


def shared_lags(sweep: Sweep, runs: Array, weight: float, grain: int) -> int:
    """For how many frames, beyond the running average `weight`, the scanner keeps showing the same echoes.

    Each row of `runs` lists consecutive frames in which the tissue slid sideways by over `grain` pixels a
    frame. Fine texture that stays put meanwhile is the scanner's.
    """
    if len(runs) < 4:
        return 0
    rows, cols = _spread_pixels(sweep)
    left, right = np.clip([cols - grain, cols + grain], 0, sweep.frames.shape[2] - 1)
    shared = []
    for run in runs:
        fine = 2 * _values(sweep, run, (rows, cols)) - sum(
            _values(sweep, run, (rows, j)) for j in (left, right)
        )
        fine = fine[1:] - weight * fine[:-1]
        shared.append(
            fine[1:] @ fine[0] / (np.linalg.norm(fine[1:], axis=1) * np.linalg.norm(fine[0]) + 1e-20)
        )
    usual = np.quantile(shared, 0.75, axis=0)  # a frame grabber skips frames, so only some pairs share
    return int((usual[:-1] - usual[-1] > _SHARED).cumprod().sum())


def _spread_pixels(sweep: Sweep) -> tuple[Array, Array]:
    rows, cols = np.nonzero(sweep.region.mask[3:-3, 3:-3])
    chosen = np.sort(np.random.default_rng(0).integers(len(rows), size=_SAMPLED_PIXELS))
    return rows[chosen] + 3, cols[chosen] + 3


def _values(sweep: Sweep, frames: Array, pixels: tuple[Array, Array]) -> Array:
    values = np.array([sweep.grey(index)[pixels] for index in frames], np.float32)
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0)
