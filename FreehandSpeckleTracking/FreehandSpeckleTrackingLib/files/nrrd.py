"""NRRD sequences.

ITK's reader is not used: it refuses the padded sizes that PLUS writes, its handling of a frame axis
differs between versions, and it cannot tell three frames from three colours.
"""

import gzip
import math
import re
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.itk_images import storable
from ImagePoseLib.files.text_headers import NRRD_SUFFIXES, read_text_header
from ImagePoseLib.files.units import MM_PER_UNIT
from ImagePoseLib.files.voxel_data import read_array
from ImagePoseLib.runtime.limits import MAX_SWEEP_PIXELS, require_within

_TYPES = {
    "i1": ("int8", "signed char"),
    "u1": ("uint8", "uchar", "unsigned char"),
    "i2": ("int16", "short", "signed short"),
    "u2": ("uint16", "ushort", "unsigned short"),
    "i4": ("int32", "int", "signed int"),
    "u4": ("uint32", "uint", "unsigned int"),
    "i8": ("int64", "longlong", "long long", "signed long long"),
    "u8": ("uint64", "ulonglong", "unsigned long long"),
    "f4": ("float",),
    "f8": ("double",),
}
_SECONDS_PER_UNIT = {"s": 1, "sec": 1, "ms": 0.001}
_INDEX_VALUES = re.compile(r"axis \d index values")
_DAMAGED = "The NRRD header is truncated or damaged."


def read_nrrd(path: Path, fields: dict[str, str]) -> tuple[Array, Array]:
    """Values as [t, k, j, i, component], and the directions of i, j and k as a 4x4 matrix."""
    header = read_text_header(path)
    stated = header.fields
    sizes = [int(size) for size in re.findall(r"\S+", stated.get("sizes", "")) if _is_count(size)]
    name = re.sub(r"_t$|(?<=short) int$|(?<=long) int$", "", stated.get("type", "").lower())
    code = next((code for code, names in _TYPES.items() if name in names), None)
    if code is None or not 2 <= len(sizes) <= 5 or stated.get("dimension") != str(len(sizes)):
        raise InputError(_DAMAGED)
    if 0 in sizes:
        raise InputError("The file holds no images.")
    require_within("pixel values", sizes, MAX_SWEEP_PIXELS, "Split or crop the recording.")
    skips = {stated.get("byteskip", "0"), stated.get("lineskip", "0")}
    if header.data_file is None or not header.binary or skips != {"0"}:
        raise InputError("NRRD data must be raw or gzip, in one piece. Save the file again from Slicer.")
    dtype = np.dtype(code).newbyteorder(">" if stated.get("endian", "").lower() == "big" else "<")
    space, time, colour = _axis_roles(stated, sizes, any(map(_INDEX_VALUES.fullmatch, fields)))
    ijk_to_ras = _ijk_to_ras(stated, space, len(sizes))
    values = read_array(
        header.data_file, tuple(sizes[::-1]), dtype, start=header.start, compressed=header.compressed
    )
    i, j, k = (*(sizes[axis] for axis in space), 1)[:3]
    shape = (math.prod(sizes[axis] for axis in time), k, j, i, -1)
    values = values.T.transpose(*time, *space[::-1], *colour).reshape(shape)
    # Older Slicer puts the frame axis first, which would make every frame a slow, scattered view.
    return np.ascontiguousarray(values), ijk_to_ras


def sequence_times(fields: dict[str, str], count: int) -> Array | None:
    """Seconds from a Slicer sequence's index; None if that holds frame numbers or text."""
    values = next((value.split() for key, value in fields.items() if _INDEX_VALUES.fullmatch(key)), [])
    scale = next(filter(None, map(_SECONDS_PER_UNIT.get, fields.get("units", "").split('"'))), None)
    is_text = any(key.endswith("index type") and value == "text" for key, value in fields.items())
    if scale is None or is_text or len(values) != count:
        return None
    try:
        return np.array(values, float) * scale
    except ValueError:
        return None


def write_sequence(sweep: Sweep, path: Path) -> None:
    """As Slicer writes a sequence. An unknown pixel size becomes the 1 mm that stands for "not set"."""
    frames, (x, y) = storable(sweep.frames), sweep.spacing or (1, 1)
    colour = frames.shape[3:]
    label, unit, index = ("frame", "", sweep.numbers) if sweep.times is None else ("time", "s", sweep.times)
    unnamed = '"" ' * (3 + len(colour))
    lines = [
        "NRRD0004",
        f"type: {_TYPES[frames.dtype.str[1:]][0]}",
        f"dimension: {4 + len(colour)}",
        "space: left-posterior-superior",
        "sizes: " + " ".join(map(str, (*colour, *frames.shape[2:0:-1], 1, len(frames)))),
        f"space directions: {'none ' * len(colour)}({x!r},0,0) (0,{y!r},0) (0,0,1) none",
        f"kinds: {'vector ' * len(colour)}domain domain domain list",
        f'labels: {unnamed}"{label}"',
        f'units: {unnamed}"{unit}"',
        f"endian: {'little' if np.little_endian else 'big'}",
        "encoding: gzip",
        "space origin: (0,0,0)",
        "axis 3 index type:=numeric",
        "axis 3 index values:=" + " ".join(map(repr, index.tolist())),
    ]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as zipped:
            for frame in frames:
                zipped.write(frame.tobytes())


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def _axis_roles(stated: dict[str, str], sizes: list[int], indexed: bool) -> tuple[list[int], ...]:
    """The axes of space, of time and of colour."""
    kinds = stated.get("kinds", "").lower().split() or ["domain"] * len(sizes)
    if len(kinds) != len(sizes):
        raise InputError(_DAMAGED)
    space = [axis for axis, kind in enumerate(kinds) if kind in ("domain", "space", "???", "none")]
    if len(space) > 3:  # the writer did not say what the extra axis is
        space = space[1:4] if sizes[0] <= 4 else space[:3]
    others = [axis for axis in range(len(sizes)) if axis not in space]
    is_flat = len(space) == 2 or 1 in [sizes[axis] for axis in space]

    def is_colour(axis: int) -> bool:
        is_list = kinds[axis] in ("list", "time")
        is_only_time = is_list and (indexed or is_flat) and len(others) == 1
        return sizes[axis] <= 4 and not is_only_time and (axis == 0 or not is_list)

    colour = list(filter(is_colour, others))[:1]
    time = [axis for axis in others if axis not in colour]
    if len(space) < 2 or len(time) > 1:
        raise InputError("The file's axes are not those of a sequence of images.")
    return space, time, colour


def _ijk_to_ras(stated: dict[str, str], space: list[int], axes: int) -> Array:
    """Without its origin. Steps that are not stated, or are in an unknown unit, are 1."""
    vectors = re.findall(r"\([^)]*\)|[^\s(]+", stated.get("spacedirections", stated.get("spacings", "")))
    units = stated.get("spaceunits", stated.get("units", "")).lower().split('"')[1::2]
    unit = next((unit for unit in units if unit and unit not in _SECONDS_PER_UNIT), "")
    scale = MM_PER_UNIT.get("mm" if unit.startswith("millimet") else unit)
    matrix = np.eye(4)
    for column, axis in enumerate(space if len(vectors) == axes and scale else []):
        try:
            step = np.array(vectors[axis].strip("()").replace("none", "nan").split(","), float)[:3] * scale
        except ValueError as error:
            raise InputError(_DAMAGED) from error
        if (np.abs(step) < 1e6).all():
            matrix[:3, column] = matrix[:3, column] * step if len(step) == 1 else np.r_[step, 0][:3]
    name = stated.get("space", "lps").lower()
    sides = "".join(word[:1] for word in name.split("-")) if "-" in name else name
    return np.diag([1 if sides[:1] == "r" else -1, 1 if sides[1:2] == "a" else -1, 1, 1]) @ matrix


def read_header_fields(path: Path) -> dict[str, str]:
    """Every key and value as spelled in the file."""
    length = read_text_header(path).start or min(path.stat().st_size, 200_000_000)
    with path.open("rb") as file:
        lines = file.read(length).decode(errors="replace").splitlines()
    separator = re.compile(":=?" if path.suffix.lower() in NRRD_SUFFIXES else "=")
    pairs = (separator.split(line, maxsplit=1) for line in lines if not line.startswith("#"))
    return {pair[0].strip(): pair[1].strip() for pair in pairs if len(pair) == 2}
