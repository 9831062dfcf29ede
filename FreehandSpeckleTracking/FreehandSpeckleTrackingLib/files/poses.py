"""Poses in files: a tracker's record, a probe calibration matrix, and a reconstruction's table."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from FreehandSpeckleTrackingLib.files.nrrd import read_header_fields
from FreehandSpeckleTrackingLib.files.plus import plus_poses
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.geometry.pixel_transforms import split_pixel_transforms
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.files.tables import Row, Table, read_table, write_table
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES
from ImagePoseLib.files.transforms import read_transform
from ImagePoseLib.files.units import MM_PER_UNIT
from ImagePoseLib.rigid import as_affine

_POSITION = ("x", "y", "z")
_MATRIX = tuple(f"r{row}{col}" for row in "123" for col in "123")
_QUATERNION = ("qx", "qy", "qz", "qw")
_WANTED = "the columns r11 to r33 or qw, qx, qy, qz, and x, y, z if positions were tracked"


def read_poses(
    path: PathLike, sweep: Sweep, *, transform: str | None = None, image_to_probe: ArrayLike | None = None
) -> Array:
    """For each frame of `sweep`, a (4, 4) pose or, from a table without positions, a (3, 3) orientation.

    The file is a table or a PLUS or Slicer transform sequence. Missing poses are NaN. With
    `image_to_probe` the file holds the poses of the probe's marker; without, those of the image.
    """
    request = Request.checked(transform=transform, image_to_probe=image_to_probe)
    with reading(path) as source:
        if source.suffix.lower() in METAIMAGE_SUFFIXES + NRRD_SUFFIXES:
            poses = plus_poses(read_header_fields(source), sweep, request)
        else:
            poses = _table_poses(source, sweep, request)
        if not np.isfinite(poses).any():
            raise InputError("None of the sweep's frames has a valid pose.")
        return poses


def write_poses(path: PathLike, sweep: Sweep, poses: Array, errors: Array) -> None:
    """A row for each frame, which `read_poses` reads back. Frames without a pose have empty cells."""
    times = np.full(len(sweep), np.nan) if sweep.times is None else sweep.times - sweep.times[0]
    values = np.c_[times, poses[:, :3, 3], poses[:, :3, :3].reshape(-1, 9), errors].round(7) + 0.0
    columns = ("frame", "time (s)", *(f"{axis} (mm)" for axis in _POSITION), *_MATRIX, "error (mm)")
    write_table(path, columns, ([n, *row] for n, row in zip(sweep.numbers, values.tolist(), strict=True)))


def read_image_to_probe(path: PathLike) -> Array:
    """From 12 or 16 numbers row by row, a PLUS configuration, or a transform saved by Slicer."""
    if Path(path).suffix.lower() in (".h5", ".tfm", ".mat"):
        return read_transform(path)
    with reading(path) as source:
        text = read_text(source)
        if not text.startswith("#Insight"):
            text = _configured_matrix(text) if text.lstrip().startswith("<") else text
            return as_affine(_typed_matrix(text), "The ImageToProbe matrix")
    return read_transform(path)


def _configured_matrix(text: str) -> str:
    try:
        entry = ElementTree.fromstring(text.strip()).find(".//Transform[@From='Image'][@To='Probe']")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"The PLUS configuration is not valid XML ({error}).") from error
    if entry is None:
        raise InputError('The PLUS configuration has no Transform From="Image" To="Probe".')
    return entry.get("Matrix", "")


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


def _table_poses(path: Path, sweep: Sweep, request: Request) -> Array:
    table = read_table(path, lambda names: names >= {*_MATRIX} or names >= {*_QUATERNION}, _WANTED)
    located = set(_POSITION) <= set(table.columns)
    if not located and set(_POSITION) & set(table.columns):
        raise InputError("Positions need all three columns x, y and z.")
    rows = _rows_by_frame(table, sweep)
    matrices = np.array([_matrix(table, rows.get(number), located) for number in sweep.numbers.tolist()])
    if request.image_to_probe is not None:
        matrices = matrices @ request.image_to_probe
    poses = split_pixel_transforms(matrices, sweep.numbers.tolist())[1]
    return poses if located else poses[:, :3, :3]


def _rows_by_frame(table: Table, sweep: Sweep) -> dict[int, Row]:
    if "frame" not in table.columns:
        sweep.require_one_for_each_frame(len(table.rows), "poses")
        return dict(enumerate(table.rows))
    rows: dict[int, Row] = {}
    for row in table.rows:
        number = table.number(row, "frame")
        if not number.is_integer() or number in rows:
            raise InputError(f"Line {row.line}: frame {number:g} is not a new whole number.")
        rows[int(number)] = row
    last = max(rows, default=-1)
    if last < sweep.numbers[-1] or last >= sweep.recording_length:
        raise InputError(
            f"The poses end at frame {last}, but the frames are numbered 0 to {sweep.recording_length - 1}."
        )
    return rows


def _matrix(table: Table, row: Row | None, located: bool) -> Array:
    turn = _MATRIX if set(_MATRIX) <= set(table.columns) else _QUATERNION
    matrix, columns = np.eye(4), turn + _POSITION * located
    if row is None or all(row.cells.get(column, "nan").lower() in ("nan", "na") for column in columns):
        return matrix * np.nan
    numbers = np.array([table.number(row, column) for column in turn])
    if not numbers.any():  # how some trackers write a lost marker
        return matrix * np.nan
    if turn == _QUATERNION and not abs(np.hypot.reduce(numbers) - 1) < 0.02:
        raise InputError(f"Line {row.line}: the quaternion does not have length 1.")
    matrix[:3, :3] = numbers.reshape(3, 3) if turn == _MATRIX else Rotation.from_quat(numbers).as_matrix()
    if not np.abs(numbers).max() < 10:
        raise InputError(f"Line {row.line}: r11 to r33 are not a rotation.")
    for axis, column in enumerate(_POSITION * located):
        if (unit := table.units.get(column, "")) not in MM_PER_UNIT:
            raise InputError(f"Positions in {unit[:20]!r} cannot be used. Give them in mm.")
        matrix[axis, 3] = table.number(row, column) * MM_PER_UNIT[unit]
    return matrix
