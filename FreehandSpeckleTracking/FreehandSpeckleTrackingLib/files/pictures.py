"""Frames as picture files: a numbered series in a folder, or the pages of one file."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_map

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".gif")

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "GIF")
_NUMBER = re.compile(r"\d+")


def read_pictures(paths: list[Path], request: Request) -> Sweep:
    """A picture's dots per inch describe paper, not tissue, so the pixel size is the user's or unknown."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about damaged tags that do not matter here
        frames, count = _pages(paths[0], request) if len(paths) == 1 else _series(paths, request)
    return Sweep(
        frames, request.spacing, first_frame=request.start, later_frames=count - request.start - len(frames)
    )


def natural_order(paths: list[Path]) -> list[Path]:
    """frame2 before frame10, and the time 1.25 before 1.5."""
    decimals = [re.findall(r"(\d+)\.\d+", path.stem) for path in paths]
    are_times = all(len(found) == 1 for found in decimals) and len({found[0] for found in decimals}) > 1
    number = re.compile(r"(\d+(?:\.\d+)?)" if are_times else r"(\d+)")

    def key(path: Path) -> list[object]:
        parts = number.split(path.name.casefold())
        return [(float if are_times else int)(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(paths, key=key)  # type: ignore[arg-type]


def _series(paths: list[Path], request: Request) -> tuple[Array, int]:
    patterns = {path: _NUMBER.sub("#", path.name.casefold()) for path in natural_order(paths)}
    usual = Counter(patterns.values()).most_common(1)[0][0]
    if odd := [path for path, pattern in patterns.items() if pattern != usual]:
        raise InputError(
            f"{len(odd)} of the {len(paths)} pictures are named unlike the rest, so the order is unknown. "
            "Keep one numbered series in the folder."
        )
    if _restarts([path.stem for path in paths]):
        raise InputError("The folder holds more than one numbered series. Keep one sweep in it.")
    ordered, wanted = list(patterns), request.numbers(len(paths))

    def read(number: int) -> Array:
        with _opened(ordered[number], f"The picture of frame {number}") as picture:
            return _pixels(picture)

    return collect_frames(thread_map(read, wanted), wanted.start, len(wanted)), len(paths)


def _restarts(names: list[str]) -> bool:
    """As sweep1_001 and sweep2_001 do. Names that hold a time of day have more numbers."""
    found = [re.search(r"[^\W\d_][ _-]?(\d{1,3})\D+(\d+)\D*$", name) for name in names]
    pairs = {(match[1], match[2]) for match in found if match}
    return len(pairs) == len(names) and all(len(set(part)) < len(names) for part in zip(*pairs, strict=True))


def _pages(path: Path, request: Request) -> tuple[Array, int]:
    with _opened(path, "The picture") as picture:
        count = getattr(picture, "n_frames", 1)
        wanted = request.numbers(count)

        def read(number: int) -> Array:
            picture.seek(number)
            return _pixels(picture)

        return collect_frames(map(read, wanted), wanted.start, len(wanted)), count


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
    if picture.mode.startswith(("I", "F")):  # more than 8 bits
        return np.asarray(picture)
    return np.asarray(picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB"))
