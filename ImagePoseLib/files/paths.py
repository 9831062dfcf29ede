"""The checks that every reader makes, and errors that name the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ImagePoseLib.errors import InputError

PathLike = str | os.PathLike[str]

_MOST_TEXT_BYTES = 20_000_000
_NOT_TEXT = "The file is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'."


@contextmanager
def reading(path: PathLike, *, folder_too: bool = False) -> Iterator[Path]:
    """Yield the path of a file that exists; an `InputError` or `OSError` in the block gains its name."""
    source = Path(path).expanduser()
    try:
        if not source.exists():
            raise InputError("There is no such file.")
        if not (source.is_file() or (folder_too and source.is_dir())):
            raise InputError("This is a folder, not a file." if source.is_dir() else "This is not a file.")
        yield source
    except InputError as error:
        error.args = (f"{source}: {error}",)  # in place, so that it keeps its class
        error.without_names = f"{source}: {error.without_names}"
        raise
    except OSError as error:
        raise InputError(f"{source}: The file cannot be read ({error.strerror or error}).") from error


def has_dicom_marker(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_dicom(path: Path) -> bool:
    """By the marker after the preamble or, as old files have none, by a first tag in group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(4)
    return (start[:2] in (b"\2\0", b"\10\0") and start[3:] == b"\0") or has_dicom_marker(path)


def read_small_file(path: Path, limit: int) -> bytes:
    """The bytes of a file that is meant to be small, so that a scan given by mistake is not loaded."""
    if path.stat().st_size > limit:
        raise InputError(f"The file is larger than the limit of {limit / 1e6:g} MB. Is it the right one?")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        text = read_small_file(path, _MOST_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(_NOT_TEXT) from error
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    return text
