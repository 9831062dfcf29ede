"""MetaImage files.

ITK's reader is not used: it returns garbage, and no error, for damaged compressed data, and prints its
complaints to the terminal. Geometry is as ITK and Slicer take it.
"""

import math
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.stored_image import StoredImage
from ImagePoseLib.files.text_headers import TextHeader, counts, numbers_as_text, read_text_header
from ImagePoseLib.files.voxel_data import read_array, storable, write_array
from ImagePoseLib.rigid import LPS_TO_RAS

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_LONGEST_COMMENT = 254  # that ITK has room for
_DAMAGED = "The MetaImage header is truncated or damaged."


def open_metaimage(path: Path) -> StoredImage:
    header = read_text_header(path)
    sizes = counts(header.first_of("dimsize"))
    components = counts(header.fields.get("elementnumberofchannels", "1"))
    if sizes[:2] == [0, 0]:  # as PLUS records a tracker alone
        raise InputError("The file holds transforms but no images.")
    code = _TYPES.get(header.first_of("elementtype").removesuffix("_ARRAY"))
    complete = code and "elementdatafile" in header.fields and len(components) == 1
    if not (complete and 2 <= len(sizes) <= 5 and header.first_of("ndims") == str(len(sizes))):
        raise InputError(_DAMAGED)
    i, j, k = (*sizes, 1)[:3]
    shape = (math.prod(sizes[3:]), k, j, i, *components)
    if 0 in shape:
        raise InputError("The file holds no images.")
    is_big_endian = _is_true(header.first_of("binarydatabyteordermsb", "elementbyteordermsb"))
    dtype = np.dtype(code).newbyteorder(">" if is_big_endian else "<")
    return StoredImage(
        shape,
        _ijk_to_ras(header, len(sizes)),
        lambda: _read_values(header, shape, dtype),
        states_spacing=bool(header.first_of("elementspacing", "elementsize")),
        entries=header.entries,
    )


def write_metaimage(array: Array, ijk_to_ras: Array, path: Path, description: str) -> None:
    array, ijk_to_lps = storable(array), LPS_TO_RAS @ ijk_to_ras
    spacing = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    comment = " ".join(description.split()).encode("ascii", "replace")[:_LONGEST_COMMENT].decode()
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        **({"Comment": comment} if description else {}),
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "TransformMatrix": numbers_as_text((ijk_to_lps[:3, :3] / spacing).T.flat),
        "Offset": numbers_as_text(ijk_to_lps[:3, 3]),
        "ElementSpacing": numbers_as_text(spacing),
        "DimSize": " ".join(map(str, array.shape[::-1])),
        "ElementType": next(name for name, code in _TYPES.items() if code == array.dtype.str[1:]),
        "ElementDataFile": "LOCAL",
    }
    text = "".join(f"{key} = {value}\n" for key, value in fields.items())
    with path.open("wb") as file:
        write_array(file, array, gzip=False, prefix=text.encode())


def _is_true(value: str) -> bool:
    return value.startswith(("T", "t", "1"))


def _read_values(header: TextHeader, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    skipped = header.fields.get("headersize", "0")
    is_binary = _is_true(header.fields.get("binarydata", "True"))
    if header.data_file is None or not is_binary or not (len(counts(skipped)) == 1 or skipped == "-1"):
        raise InputError("MetaImage data must be binary and in one file. Save the image as .mha or .nrrd.")
    start = max(int(skipped), 0) or header.start
    if _is_true(header.first_of("compresseddata")):
        return read_array(header.data_file, shape, dtype, start=start, encoding="deflate")
    return read_array(header.data_file, shape, dtype, start=start, encoding="raw", skip=min(int(skipped), 0))


@np.errstate(over="ignore", invalid="ignore")  # `Volume` refuses a matrix that is not finite
def _ijk_to_ras(header: TextHeader, axes: int) -> Array:
    def numbers(default: Array, *keys: str) -> Array:
        words = header.first_of(*keys).split()[: default.size]
        try:
            return np.array(words, float).reshape(default.shape) if words else default
        except ValueError as error:
            raise InputError(_DAMAGED) from error

    directions = numbers(np.eye(axes), "transformmatrix", "rotation", "orientation").T
    kept, matrix = min(axes, 3), np.eye(4)
    matrix[:kept, :kept] = (directions * numbers(np.ones(axes), "elementspacing", "elementsize"))[:3, :3]
    matrix[:kept, 3] = numbers(np.zeros(axes), "origin", "offset", "position")[:3]
    return LPS_TO_RAS @ matrix
