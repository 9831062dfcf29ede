"""DICOM pixel data, decoded to the values that are stored: not rescaled, inverted or recoloured.

pydicom's versions differ in how they count frames and treat colour, and GDCM rescales by rules that vary
with the kind of image. So the frames are told apart here, and each library sees only pixels and their layout.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydicom import Dataset, FileDataset, encaps, uid
from pydicom.dataset import FileMetaDataset

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.itk_images import itk_name

Encoded = bytes | memoryview

_LAYOUT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")  # JPEG or JPEG-LS, JPEG 2000, JP2
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


def stated_frames(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def encoded_frames(dataset: Dataset) -> Sequence[Encoded]:
    """Every frame that is stored, which may be more than the header states but must not be fewer."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes:
        raise InputError(
            "DICOM that wraps MPEG video is not supported. Export the clip as JPEG DICOM or MP4."
        )
    frames = _encapsulated(dataset) if syntax.is_compressed else _native(dataset)
    if len(frames) < stated_frames(dataset):
        raise EOFError("Frames are missing.")
    return frames


def decode_frames(dataset: Dataset, frames: Sequence[Encoded]) -> Array:
    """[frame, row, column(, sample)] from some of `encoded_frames`."""
    if is_lossy_jpeg(dataset):
        values = np.array([_decode_jpeg(frame) for frame in frames])
    elif dataset.file_meta.TransferSyntaxUID.is_compressed:
        values = _decompress(dataset, frames)
    else:
        values = _decode_native(dataset, frames)
    samples = [_samples(dataset)] * (_samples(dataset) > 1)
    return values.reshape(len(frames), dataset.Rows, dataset.Columns, *samples)


def is_lossy_jpeg(dataset: Dataset) -> bool:
    """The ordinary JPEG of 8 bits."""
    return dataset.file_meta.TransferSyntaxUID in _LOSSY_JPEG and dataset.BitsAllocated == 8


def jpeg_colours(frame: Encoded) -> str | None:
    """Whether `decode_frames` gives "RGB" or "YBR" of a colour JPEG; None if the JPEG does not say."""
    picture = _open_jpeg(frame)
    if _gives_rgb(picture):
        return "RGB"
    is_subsampled = len({tuple(component[1:3]) for component in picture.layer}) > 1
    return "YBR" if "jfif" in picture.info or is_subsampled else None


def _samples(dataset: Dataset) -> int:
    return int(dataset.get("SamplesPerPixel") or 1)


def _bytes_a_value(dataset: Dataset) -> int:
    return max(dataset.BitsAllocated // 8, 1)


def _encapsulated(dataset: Dataset) -> list[bytes]:
    """By the codec's own start marker, since the offset table may be absent and a frame in fragments."""
    stream = io.BytesIO(dataset.PixelData)
    frames: list[list[bytes]] = []
    items = []
    while (start := stream.read(8)).startswith(b"\xfe\xff\0\xe0"):
        items.append(stream.read(length := int.from_bytes(start[4:], "little")))
        if len(items[-1]) < length:
            raise EOFError("A fragment is cut short.")
    is_one_each = dataset.file_meta.TransferSyntaxUID == uid.RLELossless
    for fragment in items[1:]:  # the first item is the offset table
        if is_one_each or not frames or fragment.startswith(_FRAME_STARTS):
            frames.append([fragment])
        else:
            frames[-1].append(fragment)
    return [b"".join(fragments) for fragments in frames]


def _native(dataset: Dataset) -> list[memoryview]:
    data = memoryview(dataset.PixelData)
    if dataset.BitsAllocated <= 8 and dataset["PixelData"].VR == "OW" and _is_big_endian(dataset):
        data = np.frombuffer(data, np.uint16).byteswap().view(np.uint8).data
    if dataset.BitsAllocated == 1:  # a segmentation, whose frames need not end on a byte
        data = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").data
    size = dataset.Rows * dataset.Columns * _samples(dataset) * _bytes_a_value(dataset)
    # Programs that unpack a JPEG often leave its label of 4:2:2 behind.
    if str(dataset.get("PhotometricInterpretation")).endswith("_422") and len(data) not in (
        size * stated_frames(dataset) + padding for padding in (0, 1)
    ):
        size = size // 3 * 2
    return [data[start : start + size] for start in range(0, len(data) - size + 1, size)]


def _is_big_endian(dataset: Dataset) -> bool:
    return not dataset.file_meta.TransferSyntaxUID.is_little_endian


def _decode_native(dataset: Dataset, frames: Sequence[Encoded]) -> Array:
    kind = "i" if dataset.get("PixelRepresentation") else "u"
    dtype = np.dtype(f"{'>' if _is_big_endian(dataset) else '<'}{kind}{_bytes_a_value(dataset)}")
    values = np.array([np.frombuffer(frame, dtype) for frame in frames], dtype.newbyteorder("="))
    if unused := dataset.BitsAllocated - (dataset.get("BitsStored") or dataset.BitsAllocated):
        values = values << unused >> unused  # they may hold an overlay, or lack the sign
    if _samples(dataset) == 3 and values.shape[1] == 2 * dataset.Rows * dataset.Columns:
        return values.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]  # two pixels are Y, Y, Cb, Cr
    if _samples(dataset) > 1 and dataset.get("PlanarConfiguration"):
        return values.reshape(len(frames), _samples(dataset), -1).swapaxes(1, 2)
    return values


def _open_jpeg(frame: Encoded) -> Any:
    from PIL import Image

    return Image.open(io.BytesIO(frame), formats=["JPEG"])


def _gives_rgb(picture: Any) -> bool:
    """With Adobe's marker, or components named R, G and B, the decoder knows the colours itself."""
    names = bytes(component[0] for component in picture.layer)
    return "adobe_transform" in picture.info or names == b"RGB"


def _decode_jpeg(frame: Encoded) -> Array:
    picture = _open_jpeg(frame)
    if picture.mode == "RGB" and not _gives_rgb(picture):
        picture.draft("YCbCr", picture.size)  # which asks for no conversion
    return np.asarray(picture)


def _decompress(dataset: Dataset, frames: Sequence[Encoded]) -> Array:
    """pydicom needs plug-ins for the lossless JPEG of archives. GDCM reads only files, so one is made."""
    import SimpleITK as sitk

    meta = FileMetaDataset()
    meta.FileMetaInformationGroupLength, meta.TransferSyntaxUID = 0, dataset.file_meta.TransferSyntaxUID
    meta.MediaStorageSOPClassUID = uid.UltrasoundMultiFrameImageStorage
    bare = FileDataset("", {}, b"\0" * 128, meta, is_implicit_VR=False)
    for keyword in _LAYOUT:
        setattr(bare, keyword, dataset.get(keyword))
    bare.SOPClassUID, bare.HighBit = meta.MediaStorageSOPClassUID, dataset.BitsStored - 1
    bare.NumberOfFrames, bare.SamplesPerPixel = len(frames), _samples(dataset)
    bare.PhotometricInterpretation = "MONOCHROME2"
    if _samples(dataset) > 1:
        bare.PhotometricInterpretation, bare.PlanarConfiguration = "RGB", 0
    bare.add_new("PixelData", "OB", encaps.encapsulate([bytes(frame) for frame in frames]))
    bare["PixelData"].is_undefined_length = True
    if meta.TransferSyntaxUID == uid.RLELossless and _samples(dataset) > 1 and dataset.BitsAllocated > 8:
        return bare.pixel_array  # which GDCM would garble
    with TemporaryDirectory() as folder:
        bare.save_as(path := Path(folder, "pixels.dcm"))
        return sitk.GetArrayFromImage(sitk.ReadImage(itk_name(path), imageIO="GDCMImageIO"))
