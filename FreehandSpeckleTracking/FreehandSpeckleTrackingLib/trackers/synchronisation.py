"""Temporal calibration from the sweep itself, and a check that the poses belong to its pictures.

The pictures shift when the probe moves in their plane, and decorrelate when it moves out of it. The lag is
the delay at which those signals best match the tracker's velocities.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of, steps_between
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers import thresholds as limits
from FreehandSpeckleTrackingLib.trackers.frame_change import FrameChange, frame_change
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import poses_at
from ImagePoseLib.verdict import Verdict

FLIPPED = (
    "The pictures slide one way while the tracker slides the other, so its poses are for the image flipped "
    "left to right, and the volume would be mirrored. Check the scanner's flip and the probe calibration."
)
UNRELATED = (
    "The pictures do not move as the tracker does. Check that its readings belong to these frames, the "
    "probe calibration, and its lag, which a longer sweep would show."
)

_LAG_STEP = 0.25  # frames
_LATERAL = 0  # of the three signals: lateral, axial, elevational


@dataclass(frozen=True, eq=False)
class Synchronised:
    """poses: (n, 4, 4), at the moments that the frames show; NaN where the tracker has no reading.

    lag: by how much the pictures come after the tracker's readings, in `unit`; NaN if it cannot be told.
    unit: "s", or "frames" for a sweep without times.
    corrected: whether the lag was clear and large enough to be taken out of `poses`.
    verdict: its notes report the lag; its reasons say that the poses do not fit the pictures.
    """

    poses: Array
    lag: float
    unit: str
    corrected: bool
    verdict: Verdict


def synchronise(sweep: Sweep, poses: Array) -> Synchronised:
    """Estimate a tracker's lag from the pictures, and take it out of the poses.

    Parameters
    ----------
    sweep : Sweep
        The frames, with their times in seconds if they are known.
    poses : (n, 4, 4) array
        From each frame's mm to the tracker's, NaN where missing. Positions must have been tracked.

    Returns
    -------
    Synchronised
        The poses, the lag and a verdict on whether the two records belong together.

    Examples
    --------
    >>> synchronise(sweep, sweep.poses).lag  # doctest: +SKIP
    0.48
    """
    return synchronise_with(frame_change(sweep), poses, sweep.times, sweep.numbers, sweep.region.outline)


def synchronise_with(
    change: FrameChange, poses: Array, times: Array | None, numbers: Array, outline: Array
) -> Synchronised:
    """`synchronise`, for frames whose change has been measured."""
    timed = times is not None and len(times) > 1 and np.median(np.diff(times)) > 0
    clock = times if times is not None and timed else numbers.astype(float)
    interval = float(np.median(np.diff(clock))) if len(clock) > 1 else 1.0
    unit = "s" if timed else "frames"
    longest = limits.LONGEST_LAG_SECONDS / interval if timed else limits.LONGEST_LAG_FRAMES
    reach = int(min(longest, len(poses) / 3) / _LAG_STEP)
    lags = _LAG_STEP * np.arange(-reach, reach + 1)
    signals = _Signals.of(change, poses, clock / interval, outline)
    correlations, samples = np.stack([signals.agreement(lag) for lag in lags], axis=1)
    # Faster travel can only lower the correlation of frames; a shift may have either sign.
    correlations[:, 2] = correlations[:, 2].clip(0)
    evidence = -(samples * np.log1p(-np.square(correlations))).sum(axis=1)  # twice the log likelihood ratio
    best = int(evidence.argmax())
    near_best = lags[evidence > evidence[best] - limits.LAG_INTERVAL_EVIDENCE]
    measured = evidence[best] > limits.LAG_EVIDENCE and np.ptp(near_best) <= limits.WIDEST_LAG_INTERVAL
    measured = measured and 0 < best < len(lags) - 1
    corrected = bool(
        measured
        and abs(lags[best]) >= limits.SMALLEST_LAG
        and evidence[best] - evidence[reach] > limits.CORRECTION_EVIDENCE
    )
    used = best if corrected else reach
    reasons = _disagreement(signals, correlations[used, _LATERAL], samples[used, _LATERAL])
    lag = float(lags[best] * interval) if measured else np.nan
    if corrected:
        poses = poses_at(clock - lag, poses, clock, limits.LONGEST_GAP_FRAMES * interval)
    return Synchronised(poses, lag, unit, corrected, Verdict(reasons, (_describe(lag, unit, corrected),)))


@dataclass(frozen=True, eq=False)
class _Signals:
    """The lateral, axial and elevational speeds between frames: as (n - 1, 3) seen, and as tracked."""

    seen: Array
    tracked: Array
    middles: Array  # of the steps, in frame intervals

    @classmethod
    def of(cls, change: FrameChange, poses: Array, clock: Array, outline: Array) -> "_Signals":
        pivot, durations = pivot_of(outline), np.diff(clock)
        known = np.isfinite(poses[:-1, 0, 0] + poses[1:, 0, 0])
        steps = np.full((len(durations), 6), np.nan)
        steps[known] = steps_between(poses[:-1][known], poses[1:][known], pivot)
        elevation = np.sqrt(np.square(steps[:, 2:5] @ elevation_basis(outline, pivot).T).mean(axis=1))
        decorrelation = np.sqrt(-np.log(change.correlation.clip(limits.LEAST_CORRELATION)))
        seen, tracked = np.c_[change.shift, decorrelation], np.c_[steps[:, :2], elevation]
        seen[change.correlation < limits.LEAST_CORRELATION, :2] = np.nan
        # A dropout is one huge step in both records, whatever their lag.
        usable = (durations > 0) & (durations <= limits.LONGEST_GAP_FRAMES)
        per_interval = 1 / np.where(usable, durations, np.nan)[:, None]
        return cls(_smooth(seen * per_interval), _smooth(tracked * per_interval), clock[1:] - durations / 2)

    def agreement(self, lag: float) -> tuple[Array, Array]:
        """For each signal, the correlation at a lag in frames and its effective number of samples."""
        correlations, samples = np.zeros((2, 3))
        for index, (seen, tracked) in enumerate(zip(self.seen.T, self.tracked.T, strict=True)):
            if len(seen):
                delayed = np.interp(self.middles - lag, self.middles, tracked, left=np.nan, right=np.nan)
                correlations[index], count = _correlation(seen, delayed)
                samples[index] = max(count / self.correlation_times[index] - 3, 0)
        return correlations, samples

    @cached_property
    def correlation_times(self) -> list[float]:
        """How many frames count as one sample in each correlation, by Bartlett's formula."""
        shifts = range(1, min(limits.LONGEST_LAG_FRAMES, len(self.seen) // 4))
        return [
            1 + 2 * sum(_persistence(seen, shift) * _persistence(tracked, shift) for shift in shifts)
            for seen, tracked in zip(self.seen.T, self.tracked.T, strict=True)
        ]


def _smooth(signals: Array) -> Array:
    """Evens out repeated frames, and clips outliers so that no single jolt decides."""
    known = np.isfinite(signals)
    filled = np.where(known, signals, 0)
    for column, valid in zip(filled.T, known.T, strict=True):
        if valid.any():
            column[valid] = column[valid].clip(*np.percentile(column[valid], (2, 98)))
    total, weight = (
        ndimage.gaussian_filter1d(each, limits.SMOOTHING_FRAMES, axis=0, mode="constant")
        for each in (filled, known.astype(float))
    )
    return total / np.where(known, weight, np.nan)


def _correlation(first: Array, second: Array) -> tuple[float, int]:
    """Pearson's, over the pairs without NaN, and their number. A signal that does not vary gives 0."""
    known = np.isfinite(first + second)
    if not known.any():
        return 0.0, 0
    first, second = first[known] - first[known].mean(), second[known] - second[known].mean()
    floor = len(first) * limits.LEAST_SIGNAL**2
    return first @ second / np.sqrt((first @ first + floor) * (second @ second + floor)), len(first)


def _persistence(signal: Array, shift: int) -> float:
    return max(_correlation(signal[shift:], signal[:-shift])[0], 0)


def _disagreement(signals: _Signals, correlation: float, samples: float) -> tuple[str, ...]:
    """Only the lateral shift is judged: pressure moves the tracker along the beam, but not the picture."""
    if not samples:
        return ()
    found, deviation = np.arctanh(correlation), 1 / np.sqrt(samples)
    if found < -limits.FLIPPED_DEVIATIONS * deviation and correlation < -limits.FLIPPED_CORRELATION:
        return (FLIPPED,)
    seen, tracked = signals.seen[:, _LATERAL], signals.tracked[:, _LATERAL]
    # Jitter does not persist, so this is the share of each signal that the other should show too.
    real = np.array([_persistence(each, limits.JITTER_FRAMES) for each in (seen, tracked)])
    seen_size, tracked_size = np.nanvar([seen, tracked], axis=1) * real
    expected = np.sqrt(real.prod() * min(tracked_size / seen_size, 1)) if seen_size else 0.0
    return (UNRELATED,) if found < np.arctanh(expected) - limits.UNRELATED_DEVIATIONS * deviation else ()


def _describe(lag: float, unit: str, corrected: bool) -> str:
    if np.isnan(lag):
        return (
            "The pictures neither confirm the tracker's readings nor show its lag. "
            "A longer sweep with some sideways motion would."
        )
    amount = f"{abs(lag):.2f} s" if unit == "s" else f"{abs(lag):.1f} frames"
    if not corrected:
        return f"The pictures and the tracker are in step: a lag of {amount} was measured, and left in."
    return f"The pictures come {amount} {'after' if lag > 0 else 'before'} the tracker; this was corrected."
