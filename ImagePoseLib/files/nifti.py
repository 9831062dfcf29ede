"""NIfTI-1 and NIfTI-2.

ITK's reader is not used: it fills a truncated file with zeros, turns NaN into 0 and drops the shear
of a gantry tilt, all without an error. Where an unsheared sform and a qform differ, the choice here
is ITK's, so that a transform found for the file also fits it in Slicer.
"""

import gzip
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.units import MM_PER_UNIT
from ImagePoseLib.files.voxel_data import DAMAGED, read_array
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.limits import require_within

SUFFIXES = (".nii", ".nii.gz")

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


def read_nifti(path: Path, limit: int) -> tuple[Array, Array]:
    """Values as [t, k, j, i, component], and the voxel-to-RAS matrix. `limit` counts voxels."""
    header, order, compressed = _read_header(path)
    axes, *lengths = map(int, header["dim"])
    if (
        not 1 <= axes <= 7
        or min(lengths[:axes]) < 1
        or not header["sizeof_hdr"] <= header["vox_offset"] < 1e9
    ):
        raise InputError("The NIfTI header is damaged.")
    i, j, k, t, *rest = lengths[:axes] + [1] * (7 - axes)
    require_within("voxels", (i, j, k, t, *rest), limit, "Crop or resample the volume.")
    code = int(header["datatype"])
    if code not in _TYPES and code not in _COLOUR_CHANNELS:
        raise InputError(f"NIfTI data type {code} is not supported. Save real numbers, such as a magnitude.")
    shape = (rest[0] * rest[1] * rest[2], t, k, j, i, _COLOUR_CHANNELS.get(code, 1))
    dtype, offset = np.dtype(order + _TYPES.get(code, "u1")), int(header["vox_offset"])
    values = read_array(path, shape, dtype, start=0, compressed=compressed, skip=offset)
    if code in _TYPES:
        values = _rescaled(values, *map(float, header["scl"]))
    return np.moveaxis(values, 0, -1).reshape(t, k, j, i, -1), _ijk_to_ras(header)


def write_nifti(array: Array, ijk_to_ras: Array, path: Path) -> None:
    """With an sform alone, which holds any matrix."""
    if max(array.shape) > np.iinfo(np.int16).max:
        raise InputError("The volume is too long for NIfTI. Write a .nrrd file.")
    header = np.zeros((), _layout(348))
    header["sizeof_hdr"], header["magic"], header["vox_offset"] = 348, b"n+1", 352
    header["dim"] = (3, *array.shape[::-1], 1, 1, 1, 1)
    header["datatype"] = next(code for code, name in _TYPES.items() if array.dtype == name)
    header["bitpix"], header["xyzt_units"], header["codes"] = 8 * array.itemsize, 2, (0, _SCANNER)
    header["pixdim"][:4] = (1, *np.linalg.norm(ijk_to_ras[:3, :3], axis=0))
    header["srow"] = ijk_to_ras[:3]
    with gzip.open(path, "wb", compresslevel=1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(header.tobytes() + bytes(4))
        for plane in array:
            file.write(plane.tobytes())


def _layout(size: int) -> np.dtype:
    formats, offsets = zip(*(field[size] for field in _FIELDS.values()), strict=True)
    return np.dtype({"names": list(_FIELDS), "formats": formats, "offsets": offsets, "itemsize": size})


def _read_header(path: Path) -> tuple[Any, str, bool]:
    with path.open("rb") as file:
        start = file.read(540)
    if compressed := start.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as unzipped:
                start = unzipped.read(540)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(DAMAGED) from error
    for size, order in ((348, "<"), (348, ">"), (540, "<"), (540, ">")):
        if len(start) >= size:
            header = np.frombuffer(start, _layout(size).newbyteorder("<" if order == "<" else ">"), 1)[0]
            if header["sizeof_hdr"] == size and header["magic"] in (b"n+1", b"n+2"):
                return header, order, compressed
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
    spacing, matrix = np.abs(header["pixdim"][1:4].astype(float)), np.eye(4)
    spacing[int(header["dim"][0]) :] = 1
    if sform > 0 and (qform <= 0 or sform == _SCANNER or (sform == qform and _is_sheared(header["srow"]))):
        matrix[:3] = header["srow"]
    elif qform > 0:
        vector = header["quatern"].astype(float)
        if not vector @ vector < 1.001:
            raise InputError("The NIfTI header's orientation is damaged.")
        scalar_squared = 1 - vector @ vector  # below float32's precision it stands for a half turn
        rotation = Rotation.from_quat([*vector, np.sqrt(scalar_squared) if scalar_squared > 1e-7 else 0])
        matrix[:3, :3] = rotation.as_matrix() * spacing * (1, 1, -1 if header["pixdim"][0] < 0 else 1)
        matrix[:3, 3] = header["qoffset"]
    else:
        matrix = LPS_TO_RAS @ np.diag([*spacing, 1])
    matrix[:3] *= MM_PER_UNIT[_UNIT_CODES.get(int(header["xyzt_units"]) & 7, "mm")]
    return matrix


def _is_sheared(rows: Array) -> bool:
    axes = rows[:, :3] / np.linalg.norm(rows[:, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
