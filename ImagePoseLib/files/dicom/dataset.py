"""Single DICOM files."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom
from pydicom import uid
from pydicom.datadict import tag_for_keyword

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.itk_images import itk_name
from ImagePoseLib.files.paths import is_dicom as is_dicom

_DEFERRED_BYTES = 4096
_PIXEL_KEYWORDS = (
    *("Rows", "Columns", "SamplesPerPixel", "PlanarConfiguration"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
)
_WARNING_FILTERS = threading.RLock()  # they are global, so two threads must not swap them at once


@contextmanager
def parsing_dicom(path: Path | None = None) -> Iterator[None]:
    """pydicom parses on first use and raises errors of every kind; here they become an `InputError`.

    Its warnings about values that break the standard are dropped, since they may name the patient.
    `path` is named in the message, for a file among many.
    """
    try:
        with _WARNING_FILTERS, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        damaged = "is truncated or damaged. Copy or export it again."
        message = f"The DICOM file {path.name} {damaged}" if path else f"The DICOM file {damaged}"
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


def frame_count(dataset: pydicom.Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def decode_with_gdcm(path: Path) -> Array:
    """Stored values as [frame, row, column(, sample)]; pydicom needs plug-ins for the JPEG of archives.

    GDCM rescales, inverts and recolours by rules that vary with the kind of image. So it is given a
    passing copy that holds the pixels and their layout, and nothing else.
    """
    import SimpleITK as sitk

    dataset = read_dataset(path)
    count, is_colour = frame_count(dataset), dataset.get("SamplesPerPixel", 1) > 1
    kept = set(map(tag_for_keyword, _PIXEL_KEYWORDS))
    for tag in set(dataset.keys()) - kept:
        del dataset[tag]
    dataset.NumberOfFrames = count
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = uid.UltrasoundMultiFrameImageStorage
    dataset.PhotometricInterpretation = "RGB" if is_colour else "MONOCHROME2"
    with TemporaryDirectory() as folder:
        dataset.save_as(copy := Path(folder, "pixels.dcm"))
        values = sitk.GetArrayFromImage(sitk.ReadImage(itk_name(copy), imageIO="GDCMImageIO"))
    return values.reshape(count, *values.shape[1:])
