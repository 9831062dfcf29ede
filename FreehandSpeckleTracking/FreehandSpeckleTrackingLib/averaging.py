"""What a scanner does between frames: it repeats them, and it averages them."""

import zlib

import numpy as np

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_SAMPLED_PIXELS = 1500
_STUDIED_FRAMES = 240
_REPEAT = 0.08  # of the usual change between frames; lossy video does not repeat a frame exactly
_PERSISTENCES = np.linspace(0, 0.85, 18)
_CLEAR_ASYMMETRY = 4.0  # standard errors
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


def persistence(sweep: Sweep, frames: Array) -> float:
    """The weight of the previous frame in the scanner's running average; 0 if none shows.

    Speckle looks the same played backwards. A running average does not: the dark nulls of log-compressed
    speckle arrive sharply and fade slowly. The right weight removes that skew from the changes.
    """
    frames = frames[max(len(frames) - _STUDIED_FRAMES, 0) // 2 :][:_STUDIED_FRAMES]
    if len(frames) < 8:
        return 0.0
    rows, cols = _spread_pixels(sweep)
    around = sum(_values(sweep, frames, (rows + i, cols + j)) for i, j in [(-2, 0), (2, 0), (0, -3), (0, 3)])
    change = np.diff(_values(sweep, frames, (rows, cols)) - around / 4, axis=0)
    change /= np.maximum(np.abs(change).mean(axis=1, keepdims=True), 1e-20)
    previous = 0.0
    for number, weight in enumerate(_PERSISTENCES):
        fresh = change[1:] - np.float32(weight) * change[:-1]
        fresh = np.clip(fresh / max(np.abs(fresh).mean(), 1e-20), -6, 6)
        cubes = (fresh * fresh * fresh).mean(axis=0)
        skew = cubes.mean()
        if number == 0 and skew >= -_CLEAR_ASYMMETRY * cubes.std() / np.sqrt(len(cubes)):
            return 0.0
        if skew >= 0:
            return float(weight - _PERSISTENCES[1] * skew / (skew - previous))
        previous = skew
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
    usual = np.median(shared, axis=0)
    return int((usual[:-1] - usual[-1] > _SHARED).cumprod().sum())


def _spread_pixels(sweep: Sweep) -> tuple[Array, Array]:
    rows, cols = np.nonzero(sweep.region.mask[3:-3, 3:-3])
    chosen = np.sort(np.random.default_rng(0).integers(len(rows), size=_SAMPLED_PIXELS))
    return rows[chosen] + 3, cols[chosen] + 3


def _values(sweep: Sweep, frames: Array, pixels: tuple[Array, Array]) -> Array:
    values = np.array([sweep.grey(index)[pixels] for index in frames], np.float32)
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0)
