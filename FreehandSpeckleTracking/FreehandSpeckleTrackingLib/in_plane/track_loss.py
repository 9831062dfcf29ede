"""Losses of track: which are bridged, which end the reconstruction, and how the user is told."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, NO_TISSUE, TOO_FAST, Untrackable
from FreehandSpeckleTrackingLib.in_plane import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.verdict import Verdict

_NAMED_RANGES = 6


def require_enough_frames(sweep: Sweep) -> None:
    if len(sweep) < thresholds.FEWEST_FRAMES:
        raise InputError(
            f"A sweep needs at least {thresholds.FEWEST_FRAMES} frames, and this has {len(sweep)}."
        )


def runs_of(marked: Array) -> Array:
    """(runs, 2): the start and the end, exclusive, of each run of marked entries."""
    return np.flatnonzero(np.diff(np.concatenate([[0], marked, [0]]))).reshape(-1, 2)


def longest_part(motion: InPlaneMotion, width: float, *, tracked: bool = False) -> InPlaneMotion:
    """The stretch of greatest travel with only brief losses of track. Raises `Untrackable` if there is none.

    `width` is the correlation length in mm. A loss is brief if missing or unusable frames account for it,
    and little travel fits in them. A tracker's positions bridge any loss.
    """
    scale = motion.best
    followed = np.flatnonzero(~scale.lost)
    if not len(followed):
        raise Untrackable(NO_TISSUE if np.median(motion.bands.filled) < thresholds.LEAST_FILLED else TOO_FAST)
    speed = ndimage.median_filter((scale.pace / motion.durations)[followed], 9, mode="mirror") * width
    joined = ~scale.lost
    for start, stop in runs_of(scale.lost):
        duration = motion.durations[start:stop].sum()
        travel = duration * np.interp(start, followed, speed)
        brief = 1.5 < duration <= thresholds.LONGEST_BRIDGE_FRAMES and travel <= thresholds.LONGEST_BRIDGE
        joined[start:stop] = followed[0] < start < followed[-1] and (brief or tracked)
    parts, travelled = runs_of(joined), np.append(0, (scale.pace * ~scale.lost).cumsum())
    long_enough = np.diff(parts)[:, 0] + 1 >= thresholds.FEWEST_FRAMES
    start, stop = parts[np.argmax(np.diff(travelled[parts])[:, 0] * long_enough)]
    related = 1 + np.count_nonzero(~scale.lost[start:stop])
    fewest = max(thresholds.FEWEST_FRAMES, thresholds.LEAST_FOLLOWED * len(motion.frames))
    if scale.lost.sum() > 2 and related < fewest:
        raise Untrackable(TOO_FAST)
    if related < thresholds.FEWEST_FRAMES or travelled[stop] - travelled[start] < thresholds.LEAST_TRAVEL:
        raise Untrackable(TOO_FAST if scale.lost.any() else NEVER_MOVES)
    return motion.part(start, stop + 1)


def bridge(lost: Array, durations: Array, steps: Array, width: float) -> tuple[Array, Array]:
    """The (m, 6) steps with the lost ones made at the speed around them, and the error that this adds."""
    around = ndimage.uniform_filter1d((steps / durations[:, None])[~lost], 5, axis=0, mode="nearest")
    places = np.flatnonzero(~lost)
    guessed = np.stack([np.interp(np.arange(len(steps)), places, part) for part in around.T], axis=1)
    steps, error = np.where(lost[:, None], guessed * durations[:, None], steps), np.zeros(len(steps))
    for start, stop in runs_of(lost):
        error[start:stop] = np.hypot(np.abs(steps[start:stop, 2]).sum(), 2 * width) / np.sqrt(stop - start)
    return steps, error[:, None] * thresholds.BRIDGE_ERROR


def placed_frames(whole: InPlaneMotion, part: InPlaneMotion, count: int) -> Array:
    """Which of a sweep's `count` frames the part covers, with the repeats of its last frame."""
    stop = np.append(whole.frames, count)[np.searchsorted(whole.frames, part.frames[-1]) + 1]
    return (np.arange(count) >= part.frames[0]) & (np.arange(count) < stop)


def frame_shares(frames: Array, lost: Array, placed: Array) -> tuple[Array, Array]:
    """For each step between `placed` frames, the step between `frames` that it belongs to and its share.

    A repeated frame stays where it was; frames with no usable picture are spaced evenly.
    """
    arriving = np.flatnonzero(placed)[1:]
    owner = np.minimum(np.searchsorted(frames, arriving) - 1, len(frames) - 2)
    even = lost[owner] & (arriving <= frames[-1])
    return owner, np.where(even, 1 / np.diff(frames)[owner], arriving == frames[owner + 1])


def account_of_losses(sweep: Sweep, whole: InPlaneMotion, part: InPlaneMotion, placed: Array) -> Verdict:
    reasons, notes = [], []
    if not placed.all():
        left_out = f"Frames {_ranges(sweep.numbers[~placed])} are left out"
        tissue = whole.bands.filled >= thresholds.LEAST_FILLED
        tissue &= whole.bands.brightness > thresholds.DIM * np.median(part.bands.brightness)
        if (tissue & ~placed[whole.frames]).sum() > thresholds.MOST_LEFT_OUT * tissue.sum():
            reasons.append(
                f"Track was lost for good, so only the longest part is reconstructed. {left_out}. "
                "Sweep again, slowly and without lifting the probe or pausing the recording."
            )
        else:
            notes.append(f"{left_out}: they show no tissue that could be followed.")
    if len(losses := runs_of(part.best.lost)):
        gaps = np.concatenate(
            [np.arange(first, last + 1) for first, last in sweep.numbers[part.frames][losses]]
        )
        notes.append(
            f"Track was lost briefly over frames {_ranges(np.unique(gaps))}; the error bars widen there."
        )
    return Verdict(tuple(reasons), tuple(notes))


def _ranges(numbers: Array) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    named = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_NAMED_RANGES])
    return named + (" and others" if len(runs) > _NAMED_RANGES else "")
