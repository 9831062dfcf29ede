"""NRRD and MetaImage through SimpleITK, with its silent failures made loud."""

import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES, TextHeader, read_text_header
from ImagePoseLib.files.voxel_data import DAMAGED, read_array, require_gzip_intact, require_room
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.limits import MAX_SWEEP_PIXELS, require_within
from ImagePoseLib.volume import Volume

ITK_ERRORS = (RuntimeError, UnicodeError)  # the second, if ITK's message quotes a damaged file

_READERS = {**dict.fromkeys(NRRD_SUFFIXES, "NrrdImageIO"), **dict.fromkeys(METAIMAGE_SUFFIXES, "MetaImageIO")}


def itk_name(path: Path) -> str:
    """SimpleITK aborts the whole process on a name that is not Unicode, as old archives leave them."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        raise InputError("The path has letters in an old encoding. Rename the file or its folder.") from error
    return str(path)


def read_header(path: Path) -> sitk.ImageFileReader:
    """A reader that knows the image's size, geometry and metadata and has allocated nothing."""
    if path.suffix.lower() in METAIMAGE_SUFFIXES:
        _check_metaimage(read_text_header(path))
    elif data_file := read_text_header(path).data_file:
        require_room(data_file, 0, compressed=False)
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    reader.SetImageIO(_READERS[path.suffix.lower()])
    try:
        reader.ReadImageInformation()
    except ITK_ERRORS as error:
        raise InputError("The file is damaged, or is not an image in a known format.") from error
    return reader


def read_pixels(header: sitk.ImageFileReader) -> Array:
    """The pixels, slowest axis first and components, if there are several, last."""
    path, components = Path(header.GetFileName()), header.GetNumberOfComponents()
    require_within("pixels", header.GetSize(), MAX_SWEEP_PIXELS)
    shape = (*header.GetSize()[::-1], *([components] if components > 1 else []))
    if "complex" in sitk.GetPixelIDValueAsString(header.GetPixelID()) or 0 in shape:
        raise InputError("The image is empty or holds complex numbers.")
    text = read_text_header(path)
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
    if path.suffix.lower() in METAIMAGE_SUFFIXES:
        return _metaimage_pixels(text, shape, dtype)
    if text.data_file is None:
        raise InputError("The data must be in one file. Save the image as .nrrd.")
    needed = math.prod(shape) * (dtype.itemsize if text.binary else 1)
    require_room(text.data_file, needed, compressed=text.compressed)
    pixels = _execute(header)
    if text.compressed:
        require_gzip_intact(text.data_file, text.start, pixels)
    return pixels


def _execute(header: sitk.ImageFileReader) -> Array:
    try:
        return np.asarray(_Pixels(header.Execute()))
    except ITK_ERRORS as error:
        if "allocate" in str(error):
            raise InputError("There is not enough memory for this image. Crop or resample it.") from error
        raise InputError(DAMAGED) from error


class _Pixels:
    """Lends an image's memory to numpy without a copy; SimpleITK's own view does not keep it alive."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        view = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = {**view, "data": (view["data"][0], False)}


def _check_metaimage(text: TextHeader) -> None:
    """MetaIO prints its complaints to the terminal and trusts NDims, so it sees only sound headers."""
    axes = text.fields.get("ndims", "")
    sizes = text.fields.get("dimsize", "").split()
    whole = all(size.isdecimal() and len(size) < 19 for size in sizes)
    complete = "elementtype" in text.fields and "elementdatafile" in text.fields
    if axes not in ("2", "3", "4", "5") or len(sizes) != int(axes) or not whole or not complete:
        raise InputError("The MetaImage header is truncated or damaged.")
    require_within("pixels", map(int, sizes), MAX_SWEEP_PIXELS)


def _metaimage_pixels(text: TextHeader, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Read here, since MetaIO returns garbage, and no error, for damaged compressed data."""
    skipped = text.fields.get("headersize", "0")
    if text.data_file is None or not text.binary or not (skipped.isdecimal() or skipped == "-1"):
        raise InputError("MetaImage data must be binary and in one file. Save the image as .mha or .nrrd.")
    require_room(text.data_file, 0, compressed=False)
    start = int(skipped) or text.start
    if start < 0:  # the data end the file
        start = 0 if text.compressed else text.data_file.stat().st_size - math.prod(shape) * dtype.itemsize
    big_endian = text.is_true("binarydatabyteordermsb", "elementbyteordermsb")
    stored = dtype.newbyteorder(">" if big_endian else "<")
    return read_array(text.data_file, shape, stored, start=max(start, 0), compressed=text.compressed)


def ijk_to_ras(image: sitk.ImageFileReader | sitk.Image) -> Array:
    """The matrix of an image's first three axes."""
    axes = image.GetDimension()
    kept = min(axes, 3)
    matrix = np.eye(4)
    matrix[:kept, :kept] = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing())[:kept, :kept]
    matrix[:kept, 3] = image.GetOrigin()[:kept]
    return LPS_TO_RAS @ matrix


def to_image(volume: Volume) -> sitk.Image:
    """A SimpleITK copy of a volume, in LPS, with sheared and left-handed axes kept."""
    image = sitk.GetImageFromArray(storable(volume.array), isVector=False)
    matrix = LPS_TO_RAS @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((matrix[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(matrix[:3, 3].tolist())
    return image


def storable(array: Array) -> Array:
    """The same values in native byte order and in a type that image files have."""
    native = array.dtype.newbyteorder("=")
    return array.astype({"?": "u1", "e": "f4", "g": "f8"}.get(native.char, native), copy=False)


def write_image(image: sitk.Image, path: Path) -> None:
    """Write .nrrd or .mha. ITK misses a disk that fills during its last block, so check."""
    pixels = sitk.GetArrayViewFromImage(image)
    size = pixels.nbytes
    # Interpolated floats shrink by about a tenth, and take many times as long to write.
    zipped = path.suffix.lower() == ".nrrd" and pixels.dtype.kind != "f"
    try:
        writer = _READERS[path.suffix.lower()]
        sitk.WriteImage(image, itk_name(path), useCompression=zipped, compressionLevel=1, imageIO=writer)
        with path.open("rb") as file:
            end = file.seek(-4, 2) + 4
            gzip_length = int.from_bytes(file.read(), "little")
        complete = gzip_length == size % 2**32 if zipped else end == read_text_header(path).start + size
    except (RuntimeError, OSError):
        complete = False
    if not complete:
        raise OSError("the disk is full or refused the data")
