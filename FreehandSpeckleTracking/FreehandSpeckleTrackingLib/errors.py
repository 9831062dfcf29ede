"""Sweeps that hold no usable motion, and the advice for each."""

from ImagePoseLib.errors import InputError

TOO_FAST = (
    "The sweep is too fast to follow: one frame does not resemble the next. "
    "Sweep at about 0.2 mm a frame (5 mm a second at 25 frames a second), with the probe on the skin."
)
NEVER_MOVES = (
    "The probe never moves out of its own plane, so there is no volume to build. "
    "Slide it steadily at right angles to the image."
)


class Untrackable(InputError):
    """`track` turns this into a verdict; to `calibrate` it is bad input."""


def depth_change(frame: int) -> InputError:
    return InputError(
        f"The depth or zoom changes at frame {frame}. Choose a range of frames before or after it."
    )
