"""What the user asks of every sweep reader."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.sweep import PIXEL_SIZES, checked_spacing
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine

_DOTS = 25.4 / np.array([72, 96, 150, 300])  # mm; pictures state these, and converters keep them


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `read_sweep`, checked."""

    spacing: tuple[float, float] | None = None
    start: int = 0
    stop: int | None = None
    box: Box | None = None
    transform: str | None = None
    image_to_probe: Array | None = None

    @classmethod
    def checked(
        cls,
        spacing: object = None,
        start: int = 0,
        stop: int | None = None,
        box: Box | None = None,
        transform: str | None = None,
        image_to_probe: ArrayLike | None = None,
    ) -> "Request":
        if start < 0 or (stop is not None and stop <= start):
            raise InputError("A range of frames must start at 0 or later and must not be empty.")
        if box is not None:
            as_numbers(box, (4,), "The region")
        matrix = None if image_to_probe is None else as_affine(image_to_probe, "The ImageToProbe matrix")
        return cls(None if spacing is None else checked_spacing(spacing), start, stop, box, transform, matrix)

    @property
    def has_oblong_pixels(self) -> bool:
        """Whether the user has stated the pixels' shape, which then replaces the file's."""
        return self.spacing is not None and self.spacing[0] != self.spacing[1]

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


def stated_spacing(spacing: ArrayLike, *, calibrated: bool = False) -> tuple[float, float] | None:
    """A file's (x, y) pixel size, unless it is impossible, the 1 mm of "not set", or a printer's dot.

    A `calibrated` size comes from a scanner or a probe calibration, and equals a dot only by chance.
    """
    x, y = np.asarray(spacing, float)
    possible = all(PIXEL_SIZES[0] <= size <= PIXEL_SIZES[1] for size in (x, y))
    is_dot = not calibrated and x == y and np.isclose(x, _DOTS, rtol=2e-4).any()
    unset = np.isclose((x, y), 1, atol=1e-4).any() or is_dot
    return (float(x), float(y)) if possible and not unset else None
