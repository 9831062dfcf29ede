"""Frames as picture files: a numbered series in a folder, or the pages of one file."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.limits import MAX_FRAMES
from ImagePoseLib.runtime.threads import thread_map

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".gif")

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "GIF")
_NUMBER = re.compile(r"\d+")
_HIGHEST_NUMBER = 999_999  # of a picture; higher ones are clock times


def read_pictures(paths: list[Path], request: Request) -> Sweep:
    """A picture's dots per inch describe paper, not tissue, so the pixel size is the user's or unknown."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about damaged tags that do not matter here
        return _pages(paths[0], request) if len(paths) == 1 else _series(paths, request)


def natural_order(paths: list[Path]) -> list[Path]:
    """frame2 before frame10, and the time 1.25 before 1.5."""
    decimals = [re.findall(r"(\d+)\.\d+", path.stem) for path in paths]
    are_times = all(len(found) == 1 for found in decimals) and len({found[0] for found in decimals}) > 1
    number = re.compile(r"(\d+(?:\.\d+)?)" if are_times else r"(\d+)")

    def key(path: Path) -> list[object]:
        parts = number.split(path.name.casefold())
        return [(float if are_times else int)(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(paths, key=key)  # type: ignore[arg-type]


def _series(paths: list[Path], request: Request) -> Sweep:
    patterns = {path: _NUMBER.sub("#", path.name.casefold()) for path in natural_order(paths)}
    usual = Counter(patterns.values()).most_common(1)[0][0]
    if odd := [path for path, pattern in patterns.items() if pattern != usual]:
        raise InputError(
            f"{len(odd)} of the {len(paths)} pictures are named unlike the rest, so the order is unknown. "
            "Keep one numbered series in the folder."
        )
    if _restarts([path.stem for path in paths]):
        raise InputError("The folder holds more than one numbered series. Keep one sweep in it.")
    numbers = _own_numbers(list(patterns)) or list(range(len(paths)))
    first, by_number = numbers[0], dict(zip(numbers, patterns, strict=True))
    # A range counts from 0 at the first picture, and counts the missing ones too.
    expected = range(first, numbers[-1] + 1, int(np.diff(numbers).min()))
    wanted = [expected[place] for place in request.numbers(len(expected)) if expected[place] in by_number]
    if not wanted:
        raise InputError("Every picture in that range of frames is missing.")

    def read(number: int) -> Array:
        with _opened(by_number[number], f"Picture {number}") as picture:
            return _pixels(picture)

    return Sweep(
        collect_frames(thread_map(read, wanted), list(map(expected.index, wanted)), len(wanted)),
        request.spacing,
        first_frame=wanted[0],
        later_frames=numbers[-1] - wanted[-1],
        skipped=tuple(sorted(set(range(first, numbers[-1])) - set(numbers))),
        numbered_from=first,
    )


def _own_numbers(paths: list[Path]) -> list[int] | None:
    """The one number that counts up through the ordered names. None if they hold times instead."""
    columns = zip(*(map(int, _NUMBER.findall(path.stem)) for path in paths), strict=True)
    varying = [list(column) for column in columns if len(set(column)) > 1]
    if len(varying) != 1 or max(varying[0]) > _HIGHEST_NUMBER or np.ptp(varying[0]) > 2 * MAX_FRAMES:
        return None
    steps = np.diff(varying[0])
    # A counter has a usual step, 1 or a stride, and its gaps are multiples of that.
    is_counter = steps.min() > 0 and np.gcd.reduce(steps) == steps.min()
    return varying[0] if is_counter else None


def _restarts(names: list[str]) -> bool:
    """As sweep1_001 and sweep2_001 do. Names that hold a time of day have more numbers."""
    found = [re.search(r"[^\W\d_][ _-]?(\d{1,3})\D+(\d+)\D*$", name) for name in names]
    pairs = {(match[1], match[2]) for match in found if match}
    return len(pairs) == len(names) and all(len(set(part)) < len(names) for part in zip(*pairs, strict=True))


def _pages(path: Path, request: Request) -> Sweep:
    with _opened(path, "The picture") as picture:
        count = getattr(picture, "n_frames", 1)
        wanted = request.numbers(count)

        def read(number: int) -> Array:
            picture.seek(number)
            return _pixels(picture)

        frames = collect_frames(map(read, wanted), wanted, len(wanted))
    return Sweep(frames, request.spacing, first_frame=wanted.start, later_frames=count - wanted.stop)


@contextmanager
def _opened(path: Path, what: str) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            yield Image.open(file, formats=_FORMATS)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Pillow raises errors of every kind
            raise InputError(f"{what} is truncated, damaged or too large.") from error


def _pixels(picture: Image.Image) -> Array:
    if picture.format == "JPEG":  # cameras and photo viewers store a turn, not turned pixels
        ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):  # more than 8 bits
        return np.asarray(picture)
    return np.asarray(picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB"))
