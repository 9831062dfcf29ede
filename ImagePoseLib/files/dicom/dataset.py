"""Single DICOM files."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom import uid

from ImagePoseLib.errors import InputError

_DEFERRED_BYTES = 4096
_WARNING_FILTERS = threading.RLock()  # they are global, so two threads must not swap them at once


@contextmanager
def parsing_dicom(what: Path | str = "The DICOM file") -> Iterator[None]:
    """pydicom parses on first use and raises errors of every kind; here they become an `InputError`.

    Its warnings about values that break the standard are dropped, since they may name the patient.
    `what` begins the message. A path stands for one file among many.
    """
    try:
        with _WARNING_FILTERS, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        damaged = "is truncated or damaged. Copy or export it again."
        if isinstance(what, str):
            raise InputError(f"{what} {damaged}") from error
        message = f"The DICOM file {what.name} {damaged}"
        raise InputError(message, without_names=f"A DICOM file {damaged}") from error


def read_dataset(path: Path) -> pydicom.Dataset:
    """The header; the pixels load on first use. Call it, and use the result, inside `parsing_dicom`."""
    try:
        dataset = pydicom.dcmread(path, defer_size=_DEFERRED_BYTES, force=True)
    except MemoryError as error:
        raise EOFError("An element claims an impossible length.") from error
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset
