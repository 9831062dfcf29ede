"""What a scanner does between frames: it repeats them, and it averages them."""

import zlib
from collections.abc import Callable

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


def fingerprint(sweep: Sweep) -> int:
    """A checksum by which to recognise the same frames again."""
    return zlib.crc32(
        np.ascontiguousarray([sweep.grey(i)[::16, ::16] for i in (0, len(sweep) // 2, -1)], np.float32)
    )


def persistence(sweep: Sweep, frames: Array) -> tuple[float, bool]:
    """The previous frame's weight in a running average, or 0; and whether that precedes log compression.

    Speckle looks the same played backwards, and a running average does not. If it follows log compression,
    the speckle's dark nulls arrive sharply and fade slowly; if it comes first, its bright peaks do. The
    right weight removes that skew from the changes between frames.
    """
    frames = frames[max(len(frames) - _STUDIED_FRAMES, 0) // 2 :][:_STUDIED_FRAMES]
    if len(frames) < 8:
        return 0.0, False
    rows, cols = _spread_pixels(sweep)
    values = _values(sweep, frames, (rows + _CROSS[0], cols + _CROSS[1]))
    shown, around = values[:, 0], values[:, 1:].mean(axis=1)
    compressed = shown - ndimage.uniform_filter1d(around, 15, axis=0)
    neper = 2.7 * np.median(np.abs(compressed)) + 1e-20  # in grey levels, from the spread of Rayleigh speckle
    envelope = np.exp(np.clip(compressed / neper, -9, 1.5))
    envelope /= ndimage.uniform_filter1d(envelope, 41, axis=0)

    def undone_before_compression(weight: float) -> Array:
        return np.log(np.maximum(envelope[1:] - weight * envelope[:-1], 0.03))

    if _skew(undone_before_compression(0)) > _CLEAR_ASYMMETRY:
        return _root(lambda weight: _skew(undone_before_compression(weight))), True
    detail = shown - around
    if _skew(detail) < -_CLEAR_ASYMMETRY:
        return _root(lambda weight: -_skew(detail[1:] - weight * detail[:-1])), False
    return 0.0, False


def _skew(values: Array) -> float:
    """Of the changes in `values[frame, pixel]`, in standard errors."""
    change = np.diff(values, axis=0)
    change = np.clip(change / (np.abs(change).mean(axis=1, keepdims=True) + 1e-20), -6, 6)
    cubes = (change * change * change).mean(axis=0)
    return float(cubes.mean() / (cubes.std() + 1e-20) * np.sqrt(len(cubes)))


def _root(asymmetry: Callable[[float], float]) -> float:
    """The first weight at which a positive asymmetry vanishes; 0 if it never does, for then it is not averaging."""
    before = asymmetry(0.0)
    for weight in _WEIGHTS[1:].tolist():
        if (now := asymmetry(weight)) <= 0:
            return weight + float(_WEIGHTS[1]) * now / (before - now)
        before = now
    return 0.0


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
