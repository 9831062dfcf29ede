"""Gathers frames that are decoded one at a time."""

from collections.abc import Iterable, Sequence

import numpy as np

from FreehandSpeckleTrackingLib.sweep import require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

_GROWTH = 64  # frames
_MOST_ASPECT = 8  # of a pixel; video formats stay within 3


def collect_frames(frames: Iterable[Array], numbers: Sequence[int], expected: int = 0) -> Array:
    """One array, grown in place so that memory is never doubled.

    `numbers` name the frames in messages, and `expected` frames are checked against the limits at once.
    """
    stack, count = np.empty(0), 0
    for frame in frames:
        if count == 0:
            require_sweep_within_limits((expected, *frame.shape))
            stack = np.empty((0, *frame.shape), frame.dtype)
        _require_alike(frame, stack, numbers[0], numbers[count])
        if frame.ndim == 3 and stack.ndim == 3:  # some programs save a frame as grey if it has no colour
            stack = np.repeat(stack[..., None], 3, axis=3)
        require_sweep_within_limits((count + 1, *stack.shape[1:]))
        if count == len(stack):
            stack.resize((count + _GROWTH if count else 1, *stack.shape[1:]), refcheck=False)
        stack[count] = frame[..., None] if frame.ndim + 2 == stack.ndim else frame
        count += 1
    stack.resize((count, *stack.shape[1:]), refcheck=False)
    return stack


def square_pixels(frame: Array, aspect: float) -> Array:
    """A frame of pixels `aspect` times as wide as high, stretched sideways as a viewer shows it."""
    if not 1 / _MOST_ASPECT <= aspect <= _MOST_ASPECT:
        raise InputError(
            f"The pixels are said to be {aspect:.3g} times as wide as high. Give their size as x and y."
        )
    columns = frame.shape[1]
    if (width := round(columns * aspect)) == columns:
        return frame
    places = np.clip((np.arange(width) + 0.5) * columns / width - 0.5, 0, columns - 1)
    left = np.minimum(places.astype(int), columns - 2)
    share = (places - left).astype(np.float32).reshape(-1, *[1] * (frame.ndim - 2))
    return np.rint(frame[:, left] * (1 - share) + frame[:, left + 1] * share).astype(frame.dtype)


def _require_alike(frame: Array, stack: Array, first: int, number: int) -> None:
    if frame.shape[:2] != stack.shape[1:3]:
        raise InputError(
            f"The frames differ in size: frame {number} has {frame.shape[1]} x {frame.shape[0]} pixels and "
            f"frame {first} has {stack.shape[2]} x {stack.shape[1]}. Choose a range of frames of one size."
        )
    if frame.dtype != stack.dtype:
        raise InputError(f"Frame {number} holds {frame.dtype} values, but frame {first} holds {stack.dtype}.")
