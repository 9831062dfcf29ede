"""The first pass over a sweep: which frames can be followed, and how they slide in their plane."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, TOO_FAST, Untrackable
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.alignment import (
    Matches,
    fuse_motion,
    match_pairs,
    patch_shifts,
    search_motion,
)
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.preprocessing import persistence as averaging
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import SpeckleImages, speckle_images
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage

_BLANK = 0.3  # of the usual echo
_UNRELATED = 0.2  # correlation of the median patch
_TOO_FAINT = 0.44  # and of the upper quartile, over several frames
_SHORTEST_RUN = 6  # related frames; fewer between two losses may be anything
_SLIDING = 1.5  # pixels a frame
_RUN = 7  # frames in which to look for shared echoes


@dataclass(frozen=True, eq=False)
class Course:
    """Frames that show tissue, with no repeats, and what is known of the steps between them.

    distinct: the sweep's index of each image in `speckle`. pictures: which of those images are followed.
    first_lag: the least number of steps after which two frames share no echoes by the scanner's averaging.
    durations: of each step, in frame periods.
    blind: the steps across which the frames are unrelated.
    in_plane, in_plane_deviation: (tx, ty, roll) of each step, and its standard deviation.
    pace: each step's rough length out of the plane, in correlation lengths.
    null_depth: of the speckle, in grey levels; 0 if unknown.
    """

    speckle: SpeckleImages
    distinct: Array
    pictures: Array
    first_lag: int
    durations: Array
    blind: Array
    in_plane: Array
    in_plane_deviation: Array
    pace: Array
    null_depth: float

    @property
    def frames(self) -> Array:
        """The followed frames' indices in the sweep."""
        return self.distinct[self.pictures]

    def part(self, start: int, stop: int) -> "Course":
        per_step = ("durations", "blind", "in_plane", "in_plane_deviation", "pace")
        steps = {name: getattr(self, name)[start : stop - 1] for name in per_step}
        return replace(self, pictures=self.pictures[start:stop], **steps)


def follow(sweep: Sweep, grid: PatchGrid, least_lag: int, progress: Progress) -> Course:
    """Raises `Untrackable` if no two different frames are related."""
    distinct = averaging.distinct_frames(sweep)
    if len(distinct) < 2:
        raise Untrackable(NEVER_MOVES)
    persistence = averaging.persistence(sweep, distinct)
    speckle = speckle_images(sweep, grid, distinct, persistence, stage(progress, 0, 0.45))
    pictures = np.arange(len(distinct))
    nearest = _match_at(speckle, pictures, 1, stage(progress, 0.45, 0.75))
    blind, usable = _blind_steps(nearest)
    if usable.sum() < 2:
        raise Untrackable(TOO_FAST)
    if not usable.all():
        pictures = pictures[usable]
        nearest = _match_at(speckle, pictures, 1, stage(progress, 0.75, 0.75))
        blind, _ = _blind_steps(nearest)
    frames = distinct[pictures]
    runs = frames[_sliding_runs(speckle, pictures)]
    first_lag = max(least_lag, 1 + averaging.shared_lags(sweep, runs, persistence, grid.binning[1]))
    first_lag = min(first_lag, len(frames) - 1)
    near = nearest if first_lag == 1 else _match_at(speckle, pictures, first_lag, stage(progress, 0.75, 0.75))
    durations, lags = _durations(sweep, frames), [first_lag, first_lag + 2]
    seen = (pair_sums(blind, lags) == 0)[..., None, None]
    in_plane = fuse_motion(near.motion, near.information * seen[:, :1], lags[:1], durations)
    far = match_pairs(speckle, pictures, lags[1:], pair_sums(in_plane, lags[1:]), stage(progress, 0.75, 1))
    motion = np.concatenate([near.motion, far.motion], axis=1)
    information = np.concatenate([near.information, far.information], axis=1) * seen
    in_plane = fuse_motion(motion, information, lags, durations)
    deviation = _step_deviation(motion - pair_sums(in_plane, lags), seen[..., 0, 0], lags)
    pace = _pace(_usual_correlation(near), _usual_correlation(far), seen[:, 1, 0, 0], lags)
    nulls = averaging.null_depth(sweep, frames, persistence)
    return Course(speckle, distinct, pictures, first_lag, durations, blind, in_plane, deviation, pace, nulls)


def _match_at(speckle: SpeckleImages, pictures: Array, lag: int, progress: Progress) -> Matches:
    guesses = np.pad(search_motion(speckle, pictures[:-lag], pictures[lag:]), ((0, lag - 1), (0, 0)))
    return match_pairs(speckle, pictures, [lag], guesses[:, None], progress, rounds=3)


def _usual_correlation(matches: Matches) -> Array:
    """Each pair's mean over the patches that hold echoes."""
    correlation = matches.correlation[:, 0]
    weights = np.isfinite(correlation) * matches.echo**2
    return (np.nan_to_num(correlation) * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)


def _blind_steps(nearest: Matches) -> tuple[Array, Array]:
    """Which consecutive frames are unrelated, and which frames are worth keeping."""
    echo = (nearest.echo**2).mean(axis=1)
    blank = echo < _BLANK * np.quantile(echo, 0.8)
    blank = np.append(blank, blank[-1])
    # Anatomy keeps some patches alike across any gap, so most of them have to agree.
    correlation = np.where(nearest.echo > 0.4, nearest.correlation[:, 0], np.nan)
    ranked = np.sort(correlation, axis=1)
    places = (np.isfinite(ranked).sum(axis=1, keepdims=True) * np.array([0.5, 0.75])).astype(int)
    median, upper = np.nan_to_num(np.take_along_axis(ranked, places, axis=1)).T
    blind = median < np.maximum(_UNRELATED, 0.35 * ndimage.median_filter(median, 9, mode="mirror"))
    blind |= (ndimage.median_filter(upper, 9, mode="mirror") < _TOO_FAINT) | blank[:-1] | blank[1:]
    runs = np.append(0, blind.cumsum())
    return blind, np.bincount(runs)[runs] >= min(_SHORTEST_RUN, len(runs))


def _sliding_runs(speckle: SpeckleImages, pictures: Array) -> Array:
    """(runs, frames): places in `pictures` where the tissue slides sideways fastest, if it does."""
    starts = np.arange(0, len(pictures) - _RUN + 1, len(pictures) // 100 + 1)
    motion = search_motion(speckle, pictures[starts + 1], pictures[starts + 5]) / 4
    sliding = np.abs(patch_shifts(speckle.grid, motion)[..., 1]).min(axis=1)
    fastest = np.argsort(sliding)[::-1][:16]
    return starts[fastest[sliding[fastest] > _SLIDING], None] + np.arange(_RUN)


def _durations(sweep: Sweep, frames: Array) -> Array:
    counted = np.diff(sweep.numbers[frames]).astype(float)
    if sweep.times is None or not (period := np.median(np.diff(sweep.times))) > 0:
        return counted
    # Time stamps jitter, so they only reveal frames that were never recorded.
    timed = np.diff(sweep.times[frames]) / period
    return np.where(timed > counted + 0.7, timed, counted)


def _step_deviation(misfit: Array, seen: Array, lags: list[int]) -> Array:
    """From how far the pairs disagree with the fused steps."""
    valid = seen & (np.arange(len(seen))[:, None] + lags <= len(seen))
    scatter = np.sqrt((misfit[valid] ** 2).sum(axis=0) / max(valid.sum() / 2, 1))
    return np.tile(scatter, (len(seen), 1))


def _pace(near: Array, far: Array, seen: Array, lags: list[int]) -> Array:
    """Noise lowers both correlations alike, so their ratio depends on distance alone."""
    pace = np.sqrt(2 * np.log(np.maximum(near / np.maximum(far, 0.02), 1)) / (lags[1] ** 2 - lags[0] ** 2))
    pace = np.maximum(pace, np.clip(1 - near / 0.4, 0, 1))
    known = np.flatnonzero(seen & (np.arange(len(near)) + lags[1] <= len(near)))
    if not len(known):
        return np.sqrt(-2 * np.log(np.clip(near, 0.1, 1))) / lags[0]
    return np.interp(np.arange(len(near)), known + (lags[1] - 1) / 2, pace[known])
