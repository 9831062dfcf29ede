"""Single DICOM files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom

from ImagePoseLib.errors import InputError

_DEFERRED_BYTES = 4096


def is_dicom(path: Path) -> bool:
    """By the marker after the preamble or, as old files have none, by a first tag in group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0")


@contextmanager
def parsing_dicom(what: str = "The DICOM file") -> Iterator[None]:
    """pydicom parses on first use and raises errors of every kind; here they become an `InputError`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "ignore"
            )  # about values that break the standard, which may name the patient
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{what} is truncated or damaged. Copy or export it again.") from error


def read_dataset(path: Path) -> pydicom.Dataset:
    """The header; the pixels load on first use. Call it, and use the result, inside `parsing_dicom`."""
    try:
        dataset = pydicom.dcmread(path, defer_size=_DEFERRED_BYTES, force=True)
    except MemoryError as error:
        raise EOFError("An element claims an impossible length.") from error
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset
