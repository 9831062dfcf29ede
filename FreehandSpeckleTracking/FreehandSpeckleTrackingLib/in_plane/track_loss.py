"""Losses of track: which are bridged, which end the reconstruction, and how the user is told."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, TOO_FAST, Untrackable
from FreehandSpeckleTrackingLib.in_plane.motion import Course
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.verdict import Verdict

FEWEST_FRAMES = 8
_LONGEST_BRIDGE = 4.0  # mm
_LONGEST_BRIDGE_FRAMES = 20
_LEAST_TRAVEL = 1.0  # correlation lengths
_BRIDGE_ERROR = np.array([0.3, 0.2, 0.6, 0.02, 0.02, 0.01])  # mm or radians per mm bridged
_NAMED_RANGES = 6


def require_enough_frames(sweep: Sweep) -> None:
    if len(sweep) < FEWEST_FRAMES:
        raise InputError(f"A sweep needs at least {FEWEST_FRAMES} frames, and this has {len(sweep)}.")


def longest_part(course: Course, width: float, anchored: bool = False) -> Course:
    """The stretch of greatest travel with only brief losses of track.

    `width` is the correlation length in mm. A loss is brief if the frames that are missing account for it,
    and little travel fits in them. A tracker that `anchored` the sweep bridges any loss.
    """
    speed = ndimage.median_filter(course.pace * width, 9, mode="mirror")
    brief = (course.durations > 1.5) & (course.durations <= _LONGEST_BRIDGE_FRAMES)
    brief &= speed * course.durations <= _LONGEST_BRIDGE
    bounds = np.concatenate(
        [[0], np.flatnonzero(course.blind & ~brief & (not anchored)) + 1, [len(course.pictures)]]
    )
    travelled = np.concatenate([[0], (course.pace * ~course.blind).cumsum()])
    best = np.argmax(
        (travelled[bounds[1:] - 1] - travelled[bounds[:-1]]) * (np.diff(bounds) >= FEWEST_FRAMES)
    )
    part = course.part(bounds[best], bounds[best + 1])
    broken = len(course.distinct) - 1 - np.count_nonzero(~course.blind) > 2
    if broken and len(part.pictures) - part.blind.sum() < max(FEWEST_FRAMES, 0.15 * len(course.distinct)):
        raise Untrackable(TOO_FAST)
    if len(part.pictures) < FEWEST_FRAMES or part.pace.sum() < _LEAST_TRAVEL:
        raise Untrackable(TOO_FAST if course.blind.any() or broken else NEVER_MOVES)
    return part


def bridge(course: Course, steps: Array, width: float) -> tuple[Array, Array]:
    """The (m, 6) steps with the blind ones made at the speed around them, and the error that this adds."""
    velocity = (steps / course.durations[:, None])[~course.blind]
    places = np.flatnonzero(~course.blind)
    around = ndimage.uniform_filter1d(velocity, 5, axis=0, mode="nearest")
    guessed = np.stack([np.interp(np.arange(len(steps)), places, part) for part in around.T], axis=1)
    steps = np.where(course.blind[:, None], guessed * course.durations[:, None], steps)
    return steps, (course.blind * np.hypot(steps[:, 2], 2 * width))[:, None] * _BRIDGE_ERROR


def frame_shares(course: Course, count: int) -> tuple[int, Array, Array]:
    """How the course's steps spread over the sweep's `count` frames.

    Returns the first placed frame, and for each step after it, the course's step and its share of that.
    A repeated frame stays where it was; frames with no usable picture are spaced evenly.
    """
    frames = course.frames
    stop = np.append(course.distinct, count)[course.pictures[-1] + 1]
    arriving = np.arange(frames[0] + 1, stop)
    owner = np.minimum(np.searchsorted(frames, arriving) - 1, len(frames) - 2)
    even = (course.blind | (np.diff(course.pictures) > 1))[owner] & (arriving <= frames[-1])
    return frames[0], owner, np.where(even, 1 / np.diff(frames)[owner], arriving == frames[owner + 1])


def account_of_losses(sweep: Sweep, whole: Course, part: Course, placed: Array) -> Verdict:
    reasons, notes = [], []
    if not placed.all():
        left_out = f"Frames {_ranges(sweep.numbers[~placed])} are left out"
        if len(whole.pictures) - len(part.pictures) > 0.03 * len(whole.pictures):
            reasons.append(
                f"Track was lost for good, so only the longest part is reconstructed. {left_out}. "
                "Sweep again, slowly and without lifting the probe or pausing the recording."
            )
        else:
            notes.append(f"{left_out}: they show no tissue that could be followed.")
    if part.blind.any():
        numbers = sweep.numbers[part.frames]
        gaps = np.concatenate([np.arange(numbers[i], numbers[i + 1] + 1) for i in np.flatnonzero(part.blind)])
        notes.append(
            f"Track was lost briefly over frames {_ranges(np.unique(gaps))}; the error bars widen there."
        )
    return Verdict(tuple(reasons), tuple(notes))


def _ranges(numbers: Array) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    named = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_NAMED_RANGES])
    return named + (" and others" if len(runs) > _NAMED_RANGES else "")
