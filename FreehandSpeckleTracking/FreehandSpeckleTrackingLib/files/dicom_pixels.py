"""The frames of a DICOM file as grey or RGB."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from PIL import Image
from pydicom import uid

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.itk_images import itk_name

try:
    from pydicom.pixels import apply_color_lut, iter_pixels
except ImportError:  # pydicom 2, as in Slicer 5.10
    from pydicom.pixel_data_handlers.util import apply_color_lut  # type: ignore[no-redef]

    iter_pixels = None  # type: ignore[assignment]

_NEED_GDCM = (
    uid.JPEGExtended12Bit,
    uid.JPEGLosslessSV1,
    "1.2.840.10008.1.2.4.57",
    uid.JPEGLSLossless,
    uid.JPEGLSNearLossless,
)


def frame_count(dataset: pydicom.Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def decode_frames(path: Path, dataset: pydicom.Dataset, wanted: range) -> Iterator[Array]:
    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax in uid.MPEGTransferSyntaxes:
        raise InputError(
            "DICOM that wraps MPEG video is not supported. Export the clip as JPEG DICOM or MP4."
        )
    if syntax in _NEED_GDCM:  # pydicom has no decoder for these unless plug-ins are installed
        values = sitk.GetArrayFromImage(sitk.ReadImage(itk_name(path), imageIO="GDCMImageIO"))
        yield from values.reshape(frame_count(dataset), *values.shape[1:])[wanted.start : wanted.stop]
        return
    palette = _palette(dataset) if colours == "PALETTE COLOR" else None
    for frame in _stored_frames(dataset, wanted):
        if palette is not None:
            yield palette.take(frame, axis=0)
        elif colours.startswith("YBR_FULL"):
            planes = [Image.fromarray(frame[..., plane]) for plane in range(3)]
            yield np.asarray(Image.merge("YCbCr", planes).convert("RGB"))
        elif colours == "MONOCHROME1":
            yield ~frame if frame.dtype.kind == "i" else (2**dataset.BitsStored - 1) - frame
        else:
            yield frame


def _stored_frames(dataset: pydicom.Dataset, wanted: range) -> Iterable[Array]:
    if iter_pixels is not None:
        return iter_pixels(dataset, indices=wanted, raw=True)
    values = dataset.pixel_array
    return (values[None] if frame_count(dataset) == 1 else values)[wanted.start : wanted.stop]


def _palette(dataset: pydicom.Dataset) -> Array:
    """8-bit RGB for every stored value. Tables of 16 bits may use either byte for 8-bit colours."""
    values = np.arange(2 ** min(dataset.BitsAllocated, 16), dtype=np.uint16)
    table = apply_color_lut(values, dataset)[:, :3]
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)
