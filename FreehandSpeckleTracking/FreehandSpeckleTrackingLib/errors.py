"""Sweeps that hold no usable motion, and the advice for each."""

from ImagePoseLib.errors import InputError

TOO_FAST = (
    "The sweep is too fast to follow, or shows only noise: one frame does not resemble the next. "
    "Sweep at about 0.2 mm a frame (5 mm a second at 25 frames a second), with the probe on the skin."
)
NO_TISSUE = (
    "The pictures show no tissue, as when the probe is in air. "
    "Put it on the skin with plenty of gel, and check the gain."
)
ONLY_NOISE = (
    "Only noise changes from frame to frame, as when the probe is in air or never moves. "
    "Slide it over the skin with plenty of gel, and check the gain."
)
NEVER_MOVES = (
    "The probe never moves out of its own plane, so there is no volume to build. "
    "Slide it steadily at right angles to the image."
)
NO_DIRECTION = (
    "Say which way the probe travelled: direction=+1 for into the displayed image, or -1 for out of it. "
    "The pictures cannot show this, and the wrong way mirrors the anatomy."
)
FOLDED = (
    "The pictures do not show for sure whether the probe turned back, so part of the volume may be "
    "folded over. Sweep again in one direction, without pausing or rocking the probe."
)


class Untrackable(InputError):
    """`track` turns this into a verdict; to `calibrate` it is bad input."""


def depth_change(frame: int) -> InputError:
    return InputError(
        f"The depth or zoom changes at frame {frame}. Choose a range of frames before or after it."
    )
