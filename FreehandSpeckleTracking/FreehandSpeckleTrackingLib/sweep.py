"""A recording of ultrasound frames."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from FreehandSpeckleTrackingLib.geometry.region import Box, Region
from FreehandSpeckleTrackingLib.region_detection.detect import find_region
from FreehandSpeckleTrackingLib.region_detection.doppler import ColourFinder
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.limits import MAX_FRAMES, MAX_SWEEP_PIXELS, require_within

SMALLEST_SIDE = 16  # pixels
PIXEL_SIZES = (0.001, 5.0)  # mm


@dataclass(frozen=True, eq=False)
class Sweep:
    """A recording of ultrasound frames, with the probe at the top of each.

    Parameters
    ----------
    frames : (n, rows, cols) or (n, rows, cols, 3 or 4) array
        Grey, RGB or RGBA. They are never copied or altered.
    spacing : (x, y), one number or None
        The mm between pixels; None if unknown.
    times : (n,) array, optional
        In seconds.
    poses : (n, 4, 4) array, optional
        Rigid matrices from a frame's mm to a tracker's; NaN where invalid.
    probe : str, optional
        The transducer's name, where the file records it.
    frequency : float, optional
        Its frequency in MHz.
    box : (left, top, right, bottom), optional
        Pixels, ends exclusive. The image region is sought inside it.
    first_frame : int
        The number of `frames[0]` in the recording, for messages.
    skipped : tuple of int
        The numbers of frames that the recording lacks or marks invalid.
    later_frames : int
        How many frames the recording has after the last of `frames`.
    spacing_doubt : str
        Why the file's own pixel size was not believed.
    numbered_from : int
        The number of the recording's first frame. Pictures keep their own numbers.

    Examples
    --------
    >>> sweep = Sweep(np.zeros((10, 48, 64), np.uint8), spacing=0.1)
    >>> sweep.part(2, 5).numbers.tolist()
    [2, 3, 4]
    """

    frames: Array
    spacing: tuple[float, float] | None
    times: Array | None = None
    poses: Array | None = None
    probe: str | None = None
    frequency: float | None = None
    box: Box | None = None
    first_frame: int = 0
    skipped: tuple[int, ...] = ()
    later_frames: int = 0
    spacing_doubt: str = ""
    numbered_from: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", _checked_frames(self.frames))
        if self.spacing is not None:
            object.__setattr__(self, "spacing", checked_spacing(self.spacing))
        if self.times is not None:
            object.__setattr__(self, "times", _checked_times(self.times, len(self)))
        if self.poses is not None:
            object.__setattr__(self, "poses", checked_poses(self.poses, len(self)))
        if self.box is not None:
            object.__setattr__(self, "box", _checked_box(self.box, *self.frames.shape[1:3]))

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def numbers(self) -> Array:
        """Each frame's number in the recording."""
        candidates = self.first_frame + np.arange(len(self) + len(self.skipped))
        return np.setdiff1d(candidates, self.skipped)[: len(self)]

    @property
    def recording_length(self) -> int:
        """One more than the number of the recording's last frame."""
        return int(self.numbers[-1]) + 1 + self.later_frames

    def require_spacing(self) -> tuple[float, float]:
        if self.spacing is None:
            cause = self.spacing_doubt or "The recording does not give a usable pixel size."
            raise InputError(
                f"{cause} Enter the pixel size in mm: "
                "divide a distance on the image's ruler by the pixels that it spans."
            )
        return self.spacing

    def part(self, start: int = 0, stop: int | None = None) -> "Sweep":
        """Frames `start` up to but not including `stop`, counted from `frames[0]`."""
        stop = len(self) if stop is None else stop
        if not 0 <= start < stop <= len(self):
            raise InputError(f"Frames {start} to {stop - 1} are not within the sweep's 0 to {len(self) - 1}.")
        return replace(
            self,
            frames=self.frames[start:stop],
            times=None if self.times is None else self.times[start:stop],
            poses=None if self.poses is None else self.poses[start:stop],
            first_frame=int(self.numbers[start]),
            later_frames=self.recording_length - 1 - int(self.numbers[stop - 1]),
        )

    def grey(self, index: int) -> Array:
        """One frame's echo brightness, as a view. Of colour frames this is green, which codecs keep best."""
        frame = self.frames[index]
        grey = frame if frame.ndim == 2 else frame[..., 1]
        if grey.dtype.kind == "f" and not np.isfinite(grey).all():
            return np.nan_to_num(grey, posinf=0, neginf=0)
        return grey

    def colour_mask(self, index: int) -> Array | None:
        """Where a colour overlay such as Doppler hides the echoes; None if nowhere."""
        return self._colour_finder.mask(self.frames[index]) if self.frames.ndim == 4 else None

    @cached_property
    def _colour_finder(self) -> ColourFinder:
        return ColourFinder(self.frames, self.region.mask)

    @cached_property
    def region(self) -> Region:
        """The part of the frames that holds echoes.

        Raises `InputError` if the depth changes during the sweep, or if text hides most of the image.
        """
        return find_region(self.grey, self.numbers, self.require_spacing(), self.box)


def checked_spacing(spacing: object) -> tuple[float, float]:
    """(x, y) mm from one number or two."""
    pair = (spacing, spacing) if np.isscalar(spacing) else spacing
    x, y = as_numbers(pair, (2,), "The pixel size")  # type: ignore[arg-type]
    if not PIXEL_SIZES[0] <= min(x, y) <= max(x, y) <= PIXEL_SIZES[1]:
        allowed = f"{PIXEL_SIZES[0]:g} to {PIXEL_SIZES[1]:g} mm"
        raise InputError(f"The pixel size must be from {allowed}, not {x:g} x {y:g}.")
    return float(x), float(y)


def checked_poses(poses: object, count: int) -> Array:
    """A copy of one rigid 4x4 a frame, all NaN wherever any entry is not finite."""
    matrices = as_numbers(poses, (None, 4, 4), "The poses", finite=False)  # type: ignore[arg-type]
    if len(matrices) != count:
        raise InputError(f"There are {len(matrices)} poses for {count} frames; each frame needs one.")
    known = np.isfinite(matrices).all(axis=(1, 2))
    matrices[~known] = np.nan
    rotations = matrices[known, :3, :3]
    rigid = (
        (np.abs(rotations.transpose(0, 2, 1) @ rotations - np.eye(3)).max(axis=(1, 2)) < 0.01)
        & (np.linalg.det(rotations) > 0)
        & (np.abs(matrices[known, 3] - (0, 0, 0, 1)).max(axis=1) < 1e-6)
    )
    if not rigid.all():
        raise InputError(
            f"Pose {np.flatnonzero(known)[~rigid][0]} is not rigid. "
            "Poses map a frame's millimetres, not its pixels, and neither scale nor mirror."
        )
    return matrices


def _checked_frames(frames: Array) -> Array:
    try:
        array = np.asarray(frames)
    except ValueError as error:
        raise InputError("The frames differ in size. Record one sweep with one setting.") from error
    if array.ndim > 0 and len(array) == 0:
        raise InputError("The sweep has no frames.")
    if array.ndim == 4 and array.shape[3] in (1, 2):  # grey, or grey and opacity
        array = array[..., 0]
    if array.ndim != 3 and not (array.ndim == 4 and array.shape[3] in (3, 4)):
        raise InputError(f"Frames must have shape (n, rows, cols) or (n, rows, cols, 3), not {array.shape}.")
    if array.dtype.kind not in "iuf":
        raise InputError(f"Frames must hold real numbers, not {array.dtype}.")
    if min(array.shape[1:3]) < SMALLEST_SIDE:
        raise InputError(
            f"Frames of {array.shape[2]} x {array.shape[1]} pixels are too small to be ultrasound."
        )
    require_sweep_within_limits(array.shape)
    return array


def require_sweep_within_limits(shape: tuple[int, ...]) -> None:
    require_within("frames", shape[:1], MAX_FRAMES, "Split the recording.")
    require_within("pixel values", shape, MAX_SWEEP_PIXELS, "Split or crop the recording.")


def _checked_times(times: Array, count: int) -> Array:
    seconds = as_numbers(times, (None,), "The frame times")
    if len(seconds) != count:
        raise InputError(f"There are {len(seconds)} times for {count} frames; each frame needs one.")
    if (np.diff(seconds) < 0).any():
        raise InputError(f"The frame times run backwards after frame {np.argmax(np.diff(seconds) < 0)}.")
    return seconds


def _checked_box(box: Box, rows: int, cols: int) -> Box:
    left, top, right, bottom = (round(edge) for edge in as_numbers(box, (4,), "The region"))
    if left < 0 or top < 0 or right > cols or bottom > rows:
        raise InputError(
            f"The region {left, top, right, bottom} is not within the {cols} x {rows} pixel frames."
        )
    if min(right - left, bottom - top) < SMALLEST_SIDE:
        raise InputError(
            f"The region (left, top, right, bottom) must span at least {SMALLEST_SIDE} pixels each way."
        )
    return left, top, right, bottom


def fingerprint(sweep: Sweep) -> int:
    """A checksum by which to recognise the same frames again."""
    pixels = [sweep.grey(index)[::16, ::16] for index in (0, len(sweep) // 2, -1)]
    return zlib.crc32(np.array(pixels, np.float32).tobytes())
