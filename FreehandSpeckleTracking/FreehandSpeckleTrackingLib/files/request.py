"""What the user asks of every sweep reader."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.sweep import PIXEL_SIZES
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `read_sweep`, checked."""

    spacing: tuple[float, float] | None = None
    start: int = 0
    stop: int | None = None
    transform: str | None = None
    image_to_probe: Array | None = None

    def numbers(self, count: int) -> range:
        """The wanted frames of a recording that has `count`."""
        stop = count if self.stop is None else self.stop
        if count == 0:
            raise InputError("The recording has no frames.")
        if not 0 <= self.start < stop <= count:
            raise InputError(
                f"Frames {self.start} to {stop - 1} are not within the recording's 0 to {count - 1}."
            )
        return range(self.start, stop)


def stated_spacing(spacing: ArrayLike) -> tuple[float, float] | None:
    """A file's (x, y) pixel size, unless it is impossible or the 1 mm that stands for "not set"."""
    x, y = np.asarray(spacing, float)
    possible = all(PIXEL_SIZES[0] <= size <= PIXEL_SIZES[1] for size in (x, y))
    return (float(x), float(y)) if possible and not np.isclose((x, y), 1, atol=1e-4).any() else None
