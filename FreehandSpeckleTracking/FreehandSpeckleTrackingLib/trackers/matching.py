"""Which of a tracker's readings belongs to which frame. Files and scenes both follow these rules."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers.thresholds import LONGEST_GAP_SECONDS
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import poses_at

_SAME_DURATION = 0.05  # relative; a video's nominal frame rate is seldom further off
_SAME_MOMENT = 0.001  # s; Slicer rounds a sequence's times to this
_LEAST_COVERED = 0.9  # of the frames; a table that ends sooner is more likely another sweep's


@dataclass(frozen=True, eq=False)
class Readings:
    """A tracker's (m, 4, 4) matrices, NaN where lost, with any frame numbers and times in seconds."""

    matrices: Array
    numbers: Array | None = None
    times: Array | None = None


@dataclass(frozen=True, eq=False)
class Frames:
    """The frames that need poses: their `numbers`, among those of the whole `recording`, and their times.

    `skipped` are the numbers within `recording` that have no picture.
    """

    numbers: Array
    recording: range
    times: Array | None = None
    skipped: tuple[int, ...] = ()

    @classmethod
    def of(cls, sweep: Sweep) -> "Frames":
        recording = range(sweep.numbered_from, sweep.recording_length)
        return cls(sweep.numbers, recording, sweep.times, sweep.skipped)


def match_readings(readings: Readings, frames: Frames) -> tuple[Array, Array | None]:
    """Each frame's (4, 4) matrix, NaN if it has none, and the frames' times if either side gives them.

    Readings are matched by frame number if they have one, in order if there is one for each frame, and
    otherwise by time, with interpolation.
    """
    rows = _rows_in_order(readings, frames) if readings.numbers is None else _rows_by_number(readings, frames)
    if rows is None:
        return _by_time(readings, frames), frames.times
    listed = rows >= 0
    matrices = np.where(listed[:, None, None], readings.matrices[rows], np.nan)
    if frames.times is not None or readings.times is None:
        return matrices, frames.times
    return matrices, _times_of(frames.numbers, np.where(listed, readings.times[rows], np.nan))


def _rows_by_number(readings: Readings, frames: Frames) -> Array:
    assert readings.numbers is not None
    numbers, wanted, whole = readings.numbers, frames.numbers, frames.recording
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, -1)
    pictures = len(whole) - len(frames.skipped)
    if (low, high) == (0, pictures - 1) and whole.start > 0:
        wanted = _positions(frames)  # the table counts the pictures from 0, whatever their names
    elif high < np.quantile(wanted, _LEAST_COVERED) or (low, high) == (whole.start + 1, whole.stop):
        raise InputError(
            f"The poses start at frame {low} and end at frame {high}, but the frames are numbered "
            f"{whole.start} to {whole.stop - 1}."
        )
    rows = {number: row for row, number in enumerate(numbers.tolist())}
    return np.array([rows.get(number, -1) for number in wanted.tolist()])


def _rows_in_order(readings: Readings, frames: Frames) -> Array | None:
    """None unless there is one reading for each frame."""
    if len(readings.matrices) == len(frames.recording):
        rows = frames.numbers - frames.recording.start
    elif len(readings.matrices) == len(frames.recording) - len(frames.skipped):
        rows = _positions(frames)
    else:
        return None
    if readings.times is None or frames.times is None or not _overlap(readings.times, frames.times):
        return rows
    # The counts may be equal by chance, and the two clocks then run at different rates.
    alike = np.isclose(np.ptp(readings.times[rows]), np.ptp(frames.times), rtol=_SAME_DURATION)
    return rows if alike else None


def _positions(frames: Frames) -> Array:
    """Each frame's place among the recording's pictures."""
    return frames.numbers - frames.recording.start - np.searchsorted(sorted(frames.skipped), frames.numbers)


def _by_time(readings: Readings, frames: Frames) -> Array:
    counts = f"There are {len(readings.matrices)} poses for {len(frames.recording)} frames"
    if readings.times is None or frames.times is None or not len(readings.times):
        raise InputError(f"{counts}, and no frame numbers or times to pair them by.")
    if not np.isfinite(readings.times).all() or (np.diff(readings.times) < 0).any():
        raise InputError(f"{counts}, and their times are missing or run backwards.")
    if not _overlap(readings.times, frames.times):
        spans = (f"{times[0]:.2f} to {times[-1]:.2f} s" for times in (readings.times, frames.times))
        raise InputError(f"{counts}, on another clock: {{}}, against {{}}.".format(*spans))
    places = np.interp(frames.times, readings.times, np.arange(len(readings.times)))
    nearest = readings.times[np.rint(places).astype(int)]
    times = np.where(np.abs(nearest - frames.times) <= _SAME_MOMENT, nearest, frames.times)
    return poses_at(times, readings.matrices, readings.times, LONGEST_GAP_SECONDS)


def _overlap(first: Array, second: Array) -> bool:
    return bool(first[0] <= second[-1] and second[0] <= first[-1])


def _times_of(numbers: Array, times: Array) -> Array | None:
    """The times with their gaps filled in at the usual rate; None if they are no clock."""
    known = np.isfinite(times)
    if known.sum() < 2 or (np.diff(times[known]) <= 0).any():
        return None
    numbered, timed = numbers[known], times[known]
    rate = np.median(np.diff(timed) / np.diff(numbered))
    return np.interp(numbers, numbered, timed) + rate * (numbers - numbers.clip(numbered[0], numbered[-1]))
