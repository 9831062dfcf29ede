"""Poses in files: a tracker's record, a probe calibration matrix, and a reconstruction's table."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.files import tus_rec
from FreehandSpeckleTrackingLib.files.plus import MAX_READINGS, plus_readings
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.geometry.pixel_transforms import split_pixel_transforms
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers.matching import Frames, Readings, match_readings
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.files.tables import Row, Table, read_table, write_table
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES, read_text_header
from ImagePoseLib.files.transforms import read_transform
from ImagePoseLib.files.units import MM_PER_UNIT, SECONDS_PER_UNIT
from ImagePoseLib.rigid import as_affine
from ImagePoseLib.runtime.limits import require_within

_POSITION = ("x", "y", "z")
_MATRIX = tuple(f"r{row}{col}" for row in "123" for col in "123")
_QUATERNION = ("qx", "qy", "qz", "qw")
_TIME = ("time", "timestamp", "time_s", "time_ms", "timestamp_s", "timestamp_ms")
_SECONDS_PER_UNIT = SECONDS_PER_UNIT | {"": 1.0, "seconds": 1.0}  # as column headings also say it
_WANTED = "the columns r11 to r33 or qw, qx, qy, qz, and x, y, z if positions were tracked"


def read_tracker(
    path: PathLike, sweep: Sweep, *, transform: str | None = None, image_to_probe: ArrayLike | None = None
) -> tuple[Sweep, Array]:
    """Read a tracker's file, and match its readings to a sweep's frames.

    Parameters
    ----------
    path : path
        A table, or a PLUS or Slicer transform sequence.
    sweep : Sweep
        The frames. Readings are matched by frame number, else in order, else by time.
    transform : str, optional
        Which of a PLUS file's transforms to use, such as "ProbeToTracker".
    image_to_probe : (4, 4) array, optional
        From pixel indices to the mm of the probe's marker. Without it the file must hold the image's poses.

    Returns
    -------
    sweep : Sweep
        The same frames, with the file's times if they had none.
    poses : (n, 4, 4) or (n, 3, 3) array
        From each frame's mm to the tracker's, or orientations from a table without positions; NaN if missing.

    Examples
    --------
    >>> sweep, poses = read_tracker("poses.csv", sweep)  # doctest: +SKIP
    >>> path = track(sweep, tracker=poses)  # doctest: +SKIP
    """
    request = Request.checked(transform=transform, image_to_probe=image_to_probe)
    with reading(path) as source:
        if source.suffix.lower() in METAIMAGE_SUFFIXES + NRRD_SUFFIXES:
            readings, located = plus_readings(read_text_header(source).entries, request), True
        else:
            readings, located = _table_readings(source, request)
        poses, times = match_readings(readings, Frames.of(sweep))
        if not np.isfinite(poses).any():
            raise InputError("None of the sweep's frames has a valid pose.")
    return sweep if times is sweep.times else replace(sweep, times=times), poses if located else poses[
        :, :3, :3
    ]


def read_poses(
    path: PathLike, sweep: Sweep, *, transform: str | None = None, image_to_probe: ArrayLike | None = None
) -> Array:
    """The poses that `read_tracker` gives, without the times."""
    return read_tracker(path, sweep, transform=transform, image_to_probe=image_to_probe)[1]


def write_poses(path: PathLike, sweep: Sweep, poses: Array, errors: Array) -> None:
    """A row for each frame, which `read_poses` reads back. Frames without a pose have empty cells."""
    times = np.full(len(sweep), np.nan) if sweep.times is None else sweep.times - sweep.times[0]
    values = np.c_[times, poses[:, :3, 3], poses[:, :3, :3].reshape(-1, 9), errors].round(7) + 0.0
    columns = ("frame", "time (s)", *(f"{axis} (mm)" for axis in _POSITION), *_MATRIX, "error (mm)")
    write_table(path, columns, ([n, *row] for n, row in zip(sweep.numbers, values.tolist(), strict=True)))


def read_image_to_probe(path: PathLike) -> Array:
    """From 12 or 16 numbers row by row, a PLUS configuration, a Slicer transform or TUS-REC's table."""
    if Path(path).suffix.lower() in (".h5", ".tfm", ".mat"):
        return read_transform(path)
    with reading(path) as source:
        text = read_text(source)
        if text.startswith("scaling_from_pixel_to_mm"):
            return as_affine(tus_rec.read_calibration(source), "The ImageToProbe matrix")
        if not text.startswith("#Insight"):
            text = _configured_matrix(text) if text.lstrip().startswith("<") else text
            return as_affine(_typed_matrix(text), "The ImageToProbe matrix")
    return read_transform(path)


def _configured_matrix(text: str) -> str:
    try:
        entries = ElementTree.fromstring(text.strip()).findall(".//Transform[@From='Image']")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"The PLUS configuration is not valid XML ({error}).") from error
    mounts = {entry.get("To", ""): entry.get("Matrix", "") for entry in entries}
    # PLUS also places the image at the transducer's origin, which is no tool.
    tools = ["Probe"] if "Probe" in mounts else [name for name in mounts if not name.startswith("Transducer")]
    if len(tools) != 1:
        raise InputError('The PLUS configuration has no Transform From="Image" to one tool, such as "Probe".')
    return mounts[tools[0]]


def _typed_matrix(text: str) -> Array:
    text = re.sub(r"#.*", "", text).replace("\N{MINUS SIGN}", "-")
    cells = re.findall(r"[^\s,;\[\]\"]+", text)
    if len(cells) not in (12, 16) or ("." not in text and len(re.findall(r"[^\s;]+", text)) in (12, 16)):
        cells = [cell.strip(",").replace(",", ".") for cell in re.findall(r"[^\s;\[\]\"]+", text)]
    try:
        numbers = np.array(cells, float)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) not in (12, 16):
        raise InputError("The ImageToProbe matrix must be 12 or 16 numbers, row by row, and nothing else.")
    return np.r_[numbers, 0, 0, 0, 1][:16].reshape(4, 4)


def _table_readings(path: Path, request: Request) -> tuple[Readings, bool]:
    """The readings, and whether they have positions."""
    table = read_table(path, lambda names: names >= {*_MATRIX} or names >= {*_QUATERNION}, _WANTED)
    located = set(_POSITION) <= set(table.columns)
    if not located and set(_POSITION) & set(table.columns):
        raise InputError("Positions need all three columns x, y and z.")
    require_within("readings", [len(table.rows)], MAX_READINGS, "Split the recording.")
    numbers = _frame_numbers(table) if "frame" in table.columns else None
    matrices = np.array([_matrix(table, row, located) for row in table.rows]).reshape(-1, 4, 4)
    if request.image_to_probe is not None:
        matrices = matrices @ request.image_to_probe
    poses = split_pixel_transforms(matrices, None if numbers is None else numbers.tolist())[1]
    return Readings(poses, numbers, _seconds(table)), located


def _frame_numbers(table: Table) -> Array:
    seen: dict[float, None] = {}
    for row in table.rows:
        number = table.number(row, "frame")
        if not number.is_integer() or abs(number) > 2**53 or number in seen:
            raise InputError(f"Line {row.line}: frame {number:g} is not a new whole number.")
        seen[number] = None
    return np.array(list(seen), int)


def _seconds(table: Table) -> Array | None:
    """None without a column of plain times; a time of day, say, cannot pair anything."""
    column = next((name for name in _TIME if name in table.columns), None)
    if column is None or (unit := table.units.get(column, column.partition("_")[2])) not in _SECONDS_PER_UNIT:
        return None
    try:
        times = [table.number(row, column) if column in row.cells else np.nan for row in table.rows]
    except InputError:
        return None
    return np.array(times) * _SECONDS_PER_UNIT[unit]


def _quaternion_matrix(xyzw: Array) -> Array:
    from scipy.spatial.transform import Rotation  # slow to import, and few tables need it

    return Rotation.from_quat(xyzw).as_matrix()


def _matrix(table: Table, row: Row, located: bool) -> Array:
    turn = _MATRIX if set(_MATRIX) <= set(table.columns) else _QUATERNION
    matrix, columns = np.eye(4), turn + _POSITION * located
    if all(row.cells.get(column, "nan").lower() in ("nan", "na") for column in columns):
        return matrix * np.nan
    numbers = np.array([table.number(row, column) for column in turn])
    if not numbers.any():  # how some trackers write a lost marker
        return matrix * np.nan
    if turn == _QUATERNION and not abs(np.hypot.reduce(numbers) - 1) < 0.02:
        raise InputError(f"Line {row.line}: the quaternion does not have length 1.")
    matrix[:3, :3] = numbers.reshape(3, 3) if turn == _MATRIX else _quaternion_matrix(numbers)
    if not np.abs(numbers).max() < 10:
        raise InputError(f"Line {row.line}: r11 to r33 are not a rotation.")
    for axis, column in enumerate(_POSITION * located):
        if (unit := table.units.get(column, "")) not in MM_PER_UNIT:
            raise InputError(f"Positions in {unit[:20]!r} cannot be used. Give them in mm.")
        matrix[axis, 3] = table.number(row, column) * MM_PER_UNIT[unit]
    return matrix
