"""NRRD volumes and sequences.

ITK's reader is not used. It refuses bzip2 and the padded sizes that PLUS writes, skips gzip's checksum,
cannot tell three frames from three colours, and takes longer to load than a scan takes to read.
Geometry is as ITK and Slicer take it.
"""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.stored_image import StoredImage
from ImagePoseLib.files.text_headers import TextHeader, counts, numbers_as_text, read_text_header
from ImagePoseLib.files.units import SECONDS_PER_UNIT
from ImagePoseLib.files.voxel_data import Encoding, read_array, require_room, storable, write_array
from ImagePoseLib.rigid import LPS_TO_RAS

INDEX_VALUES = re.compile(r"axis \d index values")  # the entry that marks a Slicer sequence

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
_ENCODINGS: dict[Encoding, tuple[str, ...]] = {
    "raw": ("raw",),
    "deflate": ("gzip", "gz"),
    "bzip2": ("bzip2", "bz2"),
    "text": ("ascii", "text", "txt"),
    "hex": ("hex",),
}
# Any other space counts as LPS.
_TO_RAS = {"ras": np.eye(4), "las": np.diag([-1.0, 1.0, 1.0, 1.0])}
_MOST_COLOURS = 4
_DAMAGED = "The NRRD header is truncated or damaged."


def open_nrrd(path: Path) -> StoredImage:
    header = read_text_header(path)
    stated, sizes = header.fields, counts(header.first_of("sizes"))
    name = re.sub(r"_t$|(?<=short) int$|(?<=long) int$", "", header.first_of("type").lower())
    code = next((code for code, names in _TYPES.items() if name in names), None)
    if (
        code is None
        or "encoding" not in stated
        or not 2 <= len(sizes) <= 5
        or stated.get("dimension") != str(len(sizes))
    ):
        raise InputError(_DAMAGED)
    if 0 in sizes:
        raise InputError("The file holds no images.")
    if "complex" in header.first_of("kinds").lower():
        raise InputError("The image holds complex numbers. Save real numbers, such as a magnitude.")
    dtype = np.dtype(code).newbyteorder(">" if header.first_of("endian").lower() == "big" else "<")
    steps = _vectors(header.first_of("spacedirections", "spacings"))
    steps = steps if len(steps) == len(sizes) else [None] * len(sizes)
    space, time, colour = _axis_roles(header, sizes, steps)
    i, j, k = (*(sizes[axis] for axis in space), 1)[:3]
    t, components = (math.prod(sizes[axis] for axis in axes) for axes in (time, colour))

    def read() -> Array:
        values = _read_values(header, tuple(sizes[::-1]), dtype)
        return values.T.transpose(*time, *space[::-1], *colour).reshape(t, k, j, i, components)

    units = header.first_of("spaceunits", "units").lower().split('"')[1::2]
    return StoredImage(
        (t, k, j, i, components),
        _ijk_to_ras(header, space, steps),
        read,
        unit=next((unit for unit in units if unit and unit not in SECONDS_PER_UNIT), "mm"),
        states_spacing=all(steps[axis] is not None for axis in space),
        entries=header.entries,
    )


def write_nrrd(
    values: Array,
    ijk_to_ras: Array,
    path: Path,
    *,
    fields: Mapping[str, str] | None = None,
    entries: Mapping[str, str] | None = None,
) -> None:
    """Write a volume [k, j, i] or a sequence [t, k, j, i(, component)].

    `fields` are further fields of the format, and `entries` are keys and values of our own.
    """
    values, ijk_to_lps = storable(values), LPS_TO_RAS @ ijk_to_ras
    *steps, origin = (f"({numbers_as_text(column, ',')})" for column in ijk_to_lps[:3].T)
    colour, time = values.ndim == 5, values.ndim > 3
    # Interpolated floats shrink by about a tenth, and take many times as long to write.
    gzip = values.dtype.kind != "f"
    standard = {
        "type": _TYPES[values.dtype.str[1:]][0],
        "dimension": values.ndim,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, values.shape[::-1])),
        "space directions": "none " * colour + " ".join(steps) + " none" * time,
        "kinds": "vector " * colour + "domain domain domain" + " list" * time,
        **(fields or {}),
        "endian": "little",
        "encoding": "gzip" if gzip else "raw",
        "space origin": origin,
    }
    lines = [f"{key}: {value}" for key, value in standard.items()]
    lines += [f"{key}:={' '.join(value.splitlines())}" for key, value in (entries or {}).items()]
    with path.open("wb") as file:
        file.write("\n".join(["NRRD0004", *lines, "", ""]).encode())
        write_array(file, values, gzip=gzip)


def _read_values(header: TextHeader, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    if header.data_file is None:
        raise InputError("The data must be in one file. Save the image as .nrrd.")
    stated = header.first_of("encoding").lower()
    encoding = next((encoding for encoding, names in _ENCODINGS.items() if stated in names), None)
    lines, skip = (header.fields.get(key, "0") for key in ("lineskip", "byteskip"))
    if encoding is None or len(counts(lines)) != 1 or not (skip == "-1" or len(counts(skip)) == 1):
        raise InputError(_DAMAGED)
    require_room(header.data_file, int(lines))
    with header.data_file.open("rb") as file:
        file.seek(header.start)
        for _ in range(int(lines)):
            file.readline()
        start = file.tell()
    return read_array(header.data_file, shape, dtype, start=start, encoding=encoding, skip=int(skip))


def _vectors(text: str) -> list[Array | None]:
    """Each "(x,y,z)" or lone number of a field; None for "none", NaN or an absurd length."""
    words = re.findall(r"\([^)]*\)|[^\s(]+", text.lower().replace("none", "nan"))
    try:
        vectors = [np.array(word.strip("()").split(","), float) for word in words]
    except ValueError as error:
        raise InputError(_DAMAGED) from error
    return [vector if (np.abs(vector) < 1e9).all() else None for vector in vectors]


def _axis_roles(header: TextHeader, sizes: list[int], steps: list[Array | None]) -> tuple[list[int], ...]:
    """The axes of space, of time and of colour."""
    kinds = header.first_of("kinds").lower().split() or ["domain"] * len(sizes)
    if len(kinds) != len(sizes):
        raise InputError(_DAMAGED)
    space = [axis for axis, kind in enumerate(kinds) if kind in ("domain", "space", "???", "none")]
    if len(space) > 3:  # the writer did not say what the extra axis is
        stepped = [axis for axis in space if steps[axis] is not None]
        space = (stepped if len(stepped) >= 3 else space[sizes[0] <= _MOST_COLOURS :])[:3]
    others = [axis for axis in range(len(sizes)) if axis not in space]
    is_flat = len(space) == 2 or 1 in [sizes[axis] for axis in space]
    is_sequence = is_flat or any(map(INDEX_VALUES.fullmatch, header.entries))

    def is_colour(axis: int) -> bool:
        may_be_time = kinds[axis] in ("list", "time", "domain", "space")
        is_only_time = kinds[axis] in ("list", "time") and is_sequence and len(others) == 1
        return sizes[axis] <= _MOST_COLOURS and not is_only_time and (axis == 0 or not may_be_time)

    colour = list(filter(is_colour, others))[:1]
    time = [axis for axis in others if axis not in colour]
    if len(space) < 2 or len(time) > 1:
        raise InputError("The file's axes are not those of an image or a sequence of images.")
    return space, time, colour


def _ijk_to_ras(header: TextHeader, space: list[int], steps: list[Array | None]) -> Array:
    matrix = np.eye(4)
    for column, axis in enumerate(space):
        if (step := steps[axis]) is not None:
            matrix[:3, column] = matrix[:3, column] * step if len(step) == 1 else np.r_[step, 0][:3]
    if len(space) == 2 and (normal := np.cross(*matrix[:3, :2].T))[:2].any():
        matrix[:3, 2] = normal / np.linalg.norm(normal)
    if (origin := (*_vectors(header.first_of("spaceorigin")), None)[0]) is not None:
        matrix[:3, 3] = np.r_[origin, 0, 0][:3]
    elif len(edges := _vectors(header.first_of("axismins"))) == len(steps):
        centring = header.first_of("centers", "centerings").lower().split()
        for column, axis in enumerate(space):
            if (edge := edges[axis]) is not None:
                to_centre = 0 if centring[axis : axis + 1] == ["node"] else matrix[column, column] / 2
                matrix[column, 3] = edge[0] + to_centre
    name = header.first_of("space").lower()
    initials = "".join(word[:1] for word in re.split("[- ]", name)) if len(name) > 4 else name
    return _TO_RAS.get(initials[:3], LPS_TO_RAS) @ matrix
