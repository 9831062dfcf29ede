"""NIfTI-1, NIfTI-2 and their forerunner Analyze 7.5.

ITK's reader is not used: it fills a truncated file with zeros, turns NaN into 0 and drops the shear
of a gantry tilt, all without an error. Where the header contradicts itself and has no shear, the
choice here is ITK's, so that a transform found for the file also fits it in Slicer.
"""

import math
import zlib
from functools import partial
from gzip import BadGzipFile, GzipFile
from pathlib import Path
from typing import Any

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.companions import PAIR_SUFFIXES, nifti_files
from ImagePoseLib.files.stored_image import StoredImage
from ImagePoseLib.files.units import MM_PER_UNIT
from ImagePoseLib.files.voxel_data import DAMAGED, Encoding, read_array, require_room, storable, write_array
from ImagePoseLib.rigid import LPS_TO_RAS, cross_matrix

SUFFIXES = (".nii", ".nii.gz", *PAIR_SUFFIXES)

# Name: (format, offset) in a NIfTI-1 header of 348 bytes and in a NIfTI-2 header of 540.
_FIELDS = {
    "sizeof_hdr": {348: ("i4", 0), 540: ("i4", 0)},
    "magic": {348: ("S4", 344), 540: ("S4", 4)},
    "dim": {348: ("8i2", 40), 540: ("8i8", 16)},
    "datatype": {348: ("i2", 70), 540: ("i2", 12)},
    "bitpix": {348: ("i2", 72), 540: ("i2", 14)},
    "pixdim": {348: ("8f4", 76), 540: ("8f8", 104)},
    "vox_offset": {348: ("f4", 108), 540: ("i8", 168)},
    "scl": {348: ("2f4", 112), 540: ("2f8", 176)},
    "xyzt_units": {348: ("u1", 123), 540: ("i4", 500)},
    "descrip": {348: ("S79", 148), 540: ("S79", 240)},
    "codes": {348: ("2i2", 252), 540: ("2i4", 344)},
    "quatern": {348: ("3f4", 256), 540: ("3f8", 352)},
    "qoffset": {348: ("3f4", 268), 540: ("3f8", 376)},
    "srow": {348: ("(3,4)f4", 280), 540: ("(3,4)f8", 400)},
}
_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_UNIT_CODES = {1: "m", 3: "um"}
_SCANNER = 1
_LONGEST_HEADER = 540


def open_nifti(path: Path) -> StoredImage:
    header_file, data_file = nifti_files(path)
    header, order = _read_header(header_file, is_pair=header_file != data_file)
    axes, *lengths = map(int, header["dim"])
    first_possible = header["sizeof_hdr"] * (header_file == data_file)
    if not 1 <= axes <= 7 or min(lengths[:axes]) < 1 or not first_possible <= header["vox_offset"] < 1e9:
        raise InputError("The NIfTI header is damaged.")
    i, j, k, t, *rest = lengths[:axes] + [1] * (7 - axes)
    code = int(header["datatype"])
    if code not in _TYPES and code not in _COLOUR_CHANNELS:
        raise InputError(f"NIfTI data type {code} is not supported. Save real numbers, such as a magnitude.")
    stored = (math.prod(rest), t, k, j, i, _COLOUR_CHANNELS.get(code, 1))
    shape = (t, k, j, i, stored[0] * stored[-1])

    def read() -> Array:
        dtype, offset = np.dtype(order + _TYPES.get(code, "u1")), int(header["vox_offset"])
        values = read_array(data_file, stored, dtype, start=0, encoding=_encoding(data_file), skip=offset)
        return np.moveaxis(values, 0, -1).reshape(shape)

    slope, intercept = map(float, header["scl"] if code in _TYPES else (1, 0))
    return StoredImage(shape, _ijk_to_ras(header), read, partial(_rescaled, slope=slope, intercept=intercept))


def write_nifti(array: Array, ijk_to_ras: Array, path: Path, description: str) -> None:
    """With an sform alone, which holds any matrix."""
    if max(array.shape) > np.iinfo(np.int16).max:
        raise InputError("The volume is too long for NIfTI. Write a .nrrd file.")
    array, header = storable(array), np.zeros((), _layout(348).newbyteorder("<"))
    header["sizeof_hdr"], header["magic"], header["vox_offset"] = 348, b"n+1", 352
    header["dim"] = (3, *array.shape[::-1], 1, 1, 1, 1)
    header["datatype"] = next(code for code, name in _TYPES.items() if array.dtype.str[1:] == name)
    header["bitpix"], header["xyzt_units"], header["codes"] = 8 * array.itemsize, 2, (0, _SCANNER)
    header["pixdim"][:4] = (1, *np.linalg.norm(ijk_to_ras[:3, :3], axis=0))
    header["srow"], header["descrip"] = ijk_to_ras[:3], description.encode("ascii", "replace")
    with path.open("wb") as file:
        write_array(file, array, gzip=path.suffix.lower() == ".gz", prefix=header.tobytes() + bytes(4))


def _layout(size: int) -> np.dtype:
    formats, offsets = zip(*(field[size] for field in _FIELDS.values()), strict=True)
    return np.dtype({"names": list(_FIELDS), "formats": formats, "offsets": offsets, "itemsize": size})


def _encoding(path: Path) -> Encoding:
    """By content, since browsers unpack files without renaming them. A .img starts with any voxel."""
    require_room(path, 0)
    with path.open("rb") as file:
        return "deflate" if file.read(2) == b"\x1f\x8b" and path.suffix.lower() != ".img" else "raw"


def _read_header(path: Path, *, is_pair: bool) -> tuple[Any, str]:
    """The header and its byte order."""
    if not path.is_file():
        raise InputError(f"Its header {path.name} is missing.", without_names="Its .hdr file is missing.")
    with GzipFile(path) if _encoding(path) == "deflate" else path.open("rb") as file:
        try:
            start = file.read(_LONGEST_HEADER)
        except (EOFError, zlib.error, BadGzipFile) as error:
            raise InputError(DAMAGED) from error
    for size, order in ((348, "<"), (348, ">"), (540, "<"), (540, ">")):
        if len(start) >= size:
            layout = _layout(size).newbyteorder("<" if order == "<" else ">")
            header = np.frombuffer(bytearray(start), layout, 1)[0]
            is_nifti = header["magic"] in (b"n+1", b"n+2", b"ni1", b"ni2")
            if header["sizeof_hdr"] == size and (is_nifti or is_pair):
                if not is_nifti:  # Analyze keeps other things in these bytes
                    header["codes"], header["xyzt_units"] = 0, 0
                return header, order
    raise InputError("The file is damaged, or is not NIfTI.")


def _rescaled(values: Array, slope: float, intercept: float) -> Array:
    intercept = intercept if np.isfinite(intercept) else 0.0
    if not np.isfinite(slope) or slope == 0 or (slope, intercept) == (1, 0):
        return values
    values = values.astype(np.result_type(values, np.float32), copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        values *= slope
        values += intercept
    return values


@np.errstate(invalid="ignore", over="ignore")  # `Volume` refuses a matrix that is not finite
def _ijk_to_ras(header: Any) -> Array:
    qform, sform = header["codes"]
    spacing, matrix = header["pixdim"][1:4].astype(float), np.eye(4)
    spacing[int(header["dim"][0]) :] = 1
    if max(qform, sform) > 0 and (spacing < 0).any():
        raise InputError(
            "The header has a negative voxel size, so Slicer shows the image mirrored and other programs "
            "do not. Convert the scan again, or check left and right in Slicer and save it as .nrrd."
        )
    if sform > 0 and (qform <= 0 or sform == _SCANNER or (sform == qform and _is_sheared(header["srow"]))):
        matrix[:3] = header["srow"]
        if not _is_sheared(matrix[:3]) and (spacing > 0).all():  # ITK takes only directions from the sform
            scales = spacing / np.linalg.norm(matrix[:3, :3], axis=0)
            matrix[:3, :3] *= np.where(np.arange(3) < header["dim"][0], scales, 1)
    elif qform > 0:
        vector = header["quatern"].astype(float)
        if not vector @ vector < 1.001:
            raise InputError("The NIfTI header's orientation is damaged.")
        scalar_squared = 1 - vector @ vector  # below float32's precision it stands for a half turn
        scalar = np.sqrt(scalar_squared) if scalar_squared > 1e-7 else 0
        cross = cross_matrix(vector)
        rotation = np.eye(3) + 2 * (scalar * cross + cross @ cross) / (scalar**2 + vector @ vector)
        matrix[:3, :3] = rotation * spacing * (1, 1, -1 if header["pixdim"][0] < 0 else 1)
        matrix[:3, 3] = header["qoffset"]
    else:
        matrix = LPS_TO_RAS @ np.diag([*spacing, 1])
    matrix[:3] *= MM_PER_UNIT[_UNIT_CODES.get(int(header["xyzt_units"]) & 7, "mm")]
    return matrix


def _is_sheared(rows: Array) -> bool:
    axes = rows[:, :3] / np.linalg.norm(rows[:, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
