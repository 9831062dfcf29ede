"""From the pass's measurements to the steps that can be followed, and how they slide in their plane."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, Untrackable
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane import thresholds
from FreehandSpeckleTrackingLib.in_plane.alignment import fuse_motion, patch_shifts
from FreehandSpeckleTrackingLib.in_plane.band_matching import BAND_LAGS, band_distances
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.in_plane.pipeline import BandMatches, FramePipeline, feed
from FreehandSpeckleTrackingLib.in_plane.speckle_matching import (
    ALIGNMENT_LAGS,
    KeyMatches,
    SpeckleMatches,
    pace_between,
)
from FreehandSpeckleTrackingLib.preprocessing.persistence import distinct_frames, shared_lags
from FreehandSpeckleTrackingLib.preprocessing.processing import Processing, measure_processing
from FreehandSpeckleTrackingLib.preprocessing.thresholds import LEAST_SLIDE
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress

_NEARBY = 9  # steps
_RUN = 7  # frames in which to look for shared echoes
_MOST_RUNS = 16


@dataclass(frozen=True, eq=False)
class Scale:
    """What one scale of the pictures says of each step.

    lost: the steps across which the frames are unrelated.
    in_plane, deviation: (tx, ty, roll), and its standard deviation.
    pace: the rough length out of the plane, in this scale's correlation lengths.
    """

    lost: Array
    in_plane: Array
    deviation: Array
    pace: Array

    def part(self, steps: slice) -> "Scale":
        return Scale(self.lost[steps], self.in_plane[steps], self.deviation[steps], self.pace[steps])


@dataclass(frozen=True, eq=False)
class InPlaneMotion:
    """A sweep's frames without repeats, and what is known of the steps between them.

    frames: their indices in the sweep. durations: of each step, in frame periods.
    coarse, bands: from the octave bands. by_bands: whether they may place frames.
    fine, keys: from the speckle; None if it was not followed. grid: the patches of `keys` and `bands.echo`.
    pixel_size: of the finest band, in mm.
    """

    frames: Array
    durations: Array
    grid: PatchGrid
    pixel_size: float
    bands: BandMatches
    coarse: Scale
    keys: KeyMatches | None
    fine: Scale | None
    by_bands: bool

    @property
    def best(self) -> Scale:
        """Each step from the speckle where that was followed, and from the bands elsewhere."""
        if self.fine is None or not self.by_bands:
            return self.fine or self.coarse
        fine, coarse, missed = self.fine, self.coarse, self.fine.lost[:, None]
        return Scale(
            fine.lost & coarse.lost,
            np.where(missed, coarse.in_plane, fine.in_plane),
            np.where(missed, coarse.deviation, fine.deviation),
            np.where(fine.lost, np.maximum(coarse.pace, 1), fine.pace),
        )

    def part(self, start: int, stop: int) -> "InPlaneMotion":
        steps = np.s_[start : stop - 1]
        return replace(
            self,
            frames=self.frames[start:stop],
            durations=self.durations[steps],
            bands=self.bands.part(start, stop),
            coarse=self.coarse.part(steps),
            keys=self.keys and self.keys.part(start, stop),
            fine=self.fine and self.fine.part(steps),
        )


def survey(sweep: Sweep, region: Region, binning: tuple[int, int]) -> tuple[Array, Processing]:
    """A sweep's distinct frames, and how its scanner processed them. Raises `Untrackable` if it is frozen."""
    frames = distinct_frames(sweep)
    if len(frames) < 2:
        raise Untrackable(NEVER_MOVES)
    return frames, measure_processing(sweep, frames, region, binning)


def follow(
    sweep: Sweep,
    frames: Array,
    region: Region,
    speckle: PatchGrid | None,
    persistence: float,
    progress: Progress,
    *,
    bands: bool = True,
) -> InPlaneMotion:
    """Pass these frames of a recording through the pipeline. `bands` says whether those may place frames."""
    pipeline = FramePipeline(region, region.covered_by(sweep.region), speckle, persistence, bands=bands)
    feed(pipeline, sweep, frames, progress)
    times = None if sweep.times is None else sweep.times[frames]
    period = 0.0 if sweep.times is None else float(np.median(np.diff(sweep.times)))
    return motion_from(pipeline, frames, step_durations(sweep.numbers[frames], times, period))


def motion_from(pipeline: FramePipeline, frames: Array, durations: Array) -> InPlaneMotion:
    """Of the pipeline's last `len(frames)` frames."""
    matches, speckle = pipeline.matches(len(pipeline) - len(frames))
    pixel, empty = pipeline.band_grid.pixel_size, matches.filled < thresholds.LEAST_FILLED
    blank = empty[:-1] | empty[1:]
    coarse = _coarse_scale(matches, blank, durations, pixel)
    keys, fine = (speckle.keys, _fine_scale(speckle, blank, durations)) if speckle else (None, None)
    return InPlaneMotion(
        frames,
        durations,
        pipeline.grid,
        pixel,
        matches,
        coarse,
        keys,
        fine,
        pipeline.by_bands,
    )


def step_durations(numbers: Array, times: Array | None, period: float) -> Array:
    """In frame periods, from the frames' numbers, their times in seconds, and the usual time between two."""
    counted = np.diff(numbers).astype(float)
    if times is None or not period > 0:
        return counted
    # Time stamps jitter, so they only reveal frames that were never recorded.
    timed = np.diff(times) / period
    return np.where(timed > counted + 0.7, timed, counted)


def first_independent_lag(sweep: Sweep, motion: InPlaneMotion, persistence: float) -> int:
    """The least number of steps after which two frames share no echoes, as compound imaging makes them do."""
    lag = int(np.searchsorted(BAND_LAGS, 4))
    slides = (
        np.nan_to_num(motion.bands.motion[1 : max(len(motion.frames) - _RUN + 2, 0), lag]) * (1, 1, 0) / 4
    )
    sliding = np.abs(patch_shifts(motion.grid, slides)[..., 1]).min(axis=1)
    sliding *= motion.bands.correlation[1:, lag, 0][: len(sliding)] > thresholds.CHANCE_CORRELATION
    fastest = np.argsort(sliding)[::-1][:_MOST_RUNS]
    runs = motion.frames[fastest[sliding[fastest] > LEAST_SLIDE, None] + np.arange(_RUN)]
    return 1 + shared_lags(sweep, runs, persistence, motion.grid.binning[1])


def _coarse_scale(matches: BandMatches, blank: Array, durations: Array, pixel: float) -> Scale:
    alike = matches.correlation[..., :2].mean(axis=2)
    distances = np.sqrt(band_distances(matches.correlation)[..., :2].prod(axis=2))
    pace = distances[:, 0]
    usual = _nearby(pace)
    lost = blank | (alike[:, 0] < thresholds.CHANCE_CORRELATION)
    # Distant frames are the least alike that this tissue gets. The last frames have none, so look around.
    fading = alike[:, 0] - ndimage.minimum_filter1d(np.fmin.reduce(alike, axis=1), 2 * _NEARBY)
    lost |= (pace > np.maximum(thresholds.JUMP_RATIO * usual, 1)) & (fading < thresholds.JUMP_FADING)
    lost |= (_nearby(fading) < thresholds.LEAST_FADING) & (_nearby(alike[:, 0]) < thresholds.STEADY_PICTURE)
    lost = _without_short_runs(lost)
    count = thresholds.BAND_ALIGNMENT_LAGS
    trust = np.maximum(np.nan_to_num(alike[:, :count]) - thresholds.CHANCE_CORRELATION, 0) ** 2
    information = trust[..., None, None] * np.diag((thresholds.BAND_MOTION_ERROR * (pixel, pixel, 1)) ** -2)
    in_plane = _fused(
        matches.motion[:, :count], information * 25, BAND_LAGS[:count].tolist(), lost, durations
    )
    # A scanner that blends frames makes neighbours too alike, so the third frame sets the level.
    third = np.nanmedian(np.append(distances[:, 2] / 3, 0))
    return Scale(lost, *in_plane, pace * max(third / np.median(pace), 1))


def _fine_scale(matches: SpeckleMatches, blank: Array, durations: Array) -> Scale:
    # Anatomy keeps some patches alike across any gap, so most of them have to agree.
    median, upper = matches.quartiles.T
    lost = blank | (median < np.maximum(thresholds.UNRELATED, thresholds.SUDDEN_DROP * _nearby(median)))
    lost = _without_short_runs(lost | (_nearby(upper) < thresholds.TOO_FAINT))
    near, far = matches.usual.T
    known = np.flatnonzero((pair_sums(lost, ALIGNMENT_LAGS)[:, 1] == 0) & np.isfinite(far))
    if len(known):
        middles = known + (ALIGNMENT_LAGS[1] - 1) / 2
        pace = np.interp(np.arange(len(near)), middles, pace_between(near[known], far[known]))
    else:
        pace = np.sqrt(-2 * np.log(np.clip(near, 0.1, 1)))
    return Scale(
        lost, *_fused(matches.motion, matches.information, list(ALIGNMENT_LAGS), lost, durations), pace
    )


def _fused(
    motion: Array, information: Array, lags: list[int], lost: Array, durations: Array
) -> tuple[Array, Array]:
    """The steps that the pairs give, and their deviation from how far the pairs disagree with them."""
    seen = (pair_sums(lost, lags) == 0) & np.isfinite(motion[..., 0])
    motion = np.nan_to_num(motion)
    steps = fuse_motion(motion, np.nan_to_num(information) * seen[..., None, None], lags, durations)
    misfit = (motion - pair_sums(steps, lags))[seen]
    scatter = np.sqrt(np.square(misfit).sum(axis=0) / max(len(misfit) * (len(lags) - 1), 1) * 2)
    return steps, np.tile(scatter, (len(steps), 1))


def _nearby(values: Array) -> Array:
    return ndimage.median_filter(values, _NEARBY, mode="mirror")


def _without_short_runs(lost: Array) -> Array:
    runs = np.append(0, lost.cumsum())
    return lost | (np.bincount(runs)[runs[1:]] < min(thresholds.SHORTEST_RUN, len(runs)))
