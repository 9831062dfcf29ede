"""Points in the patient: from Slicer's markups files, or from a table."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.files.tables import Table, parse_table, write_table
from ImagePoseLib.files.units import MM_PER_UNIT

_AXES = {"ras": "ras", "lps": "lps", "xyz": None}  # column names, and the system that they imply
_LABEL_COLUMNS = ("label", "name", "target", "landmark", "point", "id")
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_FCSV_SYSTEMS = {"0": "ras", "ras": "ras", "1": "lps", "lps": "lps"}
_FOOTERS = ("total", "sum", "mean", "average")
_UNPLACED = ("undefined", "preview", "missing")
_MOST_POINTS = 100_000
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)  # Slicer reads the format's version from this name, and fetches nothing
_FARTHEST = 100_000.0  # mm


@dataclass(frozen=True)
class Points:
    labels: tuple[str, ...]  # empty strings where the file has none
    ras: Array  # (m, 3) mm


def read_points(path: PathLike, coordinates: str | None = None) -> Points:
    """Read a .mrk.json or .fcsv file, or a table with columns r, a, s or l, p, s or x, y, z.

    `coordinates`, "ras" or "lps", says what x, y, z are; it never overrides what a file states.
    """
    with reading(path) as source:
        text = read_text(source)
        if source.suffix.lower() == ".json":
            return _markups(text)
        if source.suffix.lower() == ".fcsv":
            return _fiducials(text)
        wanted = "the columns r, a, s or l, p, s or x, y, z"
        table = parse_table(text, lambda names: bool(_axes(names, "")), wanted)
        return _table_points(table, "", coordinates)


def read_point_pairs(path: PathLike, coordinates: str | None = None) -> tuple[Points, Points]:
    """Fixed and moving points from one table, with columns such as fixed_r and moving_r."""
    wanted = "the columns fixed_r, fixed_a, fixed_s, moving_r, moving_a, moving_s (or l, p, s or x, y, z)"
    with reading(path) as source:
        table = parse_table(
            read_text(source), lambda names: bool(_axes(names, "fixed_") and _axes(names, "moving_")), wanted
        )
        return _table_points(table, "fixed_", coordinates), _table_points(table, "moving_", coordinates)


def write_points(points: Points, path: PathLike, *, remark: str = "") -> None:
    """Write a .mrk.json file for Slicer or a .csv table. `remark` becomes each point's description."""
    name = str(path).lower()
    if name.endswith(".csv"):
        notes = [remark] if remark else []
        rows = ([label, *position, *notes] for label, position in zip(points.labels, points.ras, strict=True))
        write_table(path, ["label", *"ras", *["description"] * len(notes)], rows)
    elif name.endswith(".mrk.json"):
        placed = [
            {"label": label, "description": remark, "position": position, "positionStatus": "defined"}
            for label, position in zip(points.labels, points.ras.tolist(), strict=True)
        ]
        markup = {"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": placed}
        write_text_atomically(path, json.dumps({"@schema": _MARKUPS_SCHEMA, "markups": [markup]}, indent=2))
    else:
        raise InputError("The name of a file of points must end in .csv or .mrk.json.")


def _axes(columns: set[str], prefix: str) -> str | None:
    return next((axes for axes in _AXES if all(prefix + axis in columns for axis in axes)), None)


def _table_points(table: Table, prefix: str, coordinates: str | None) -> Points:
    axes = _axes(set(table.columns), prefix) or ""
    system = _AXES[axes] or coordinates
    if system is None:
        raise InputError(
            "Columns x, y, z may be RAS (as Slicer shows them) or LPS (as DICOM and ITK store them). "
            "Name them r, a, s or l, p, s."
        )
    columns = [prefix + axis for axis in axes]
    scales = [_scale(table.units.get(column, "")) for column in columns]
    rows = [row for row in table.rows if row.cells.get("defined") != "0"]  # Slicer lists unplaced points too
    label = next((column for column in _LABEL_COLUMNS if column in table.columns), "")
    if rows and rows[-1].cells.get(label, "").lower().rstrip(":") in _FOOTERS:
        raise InputError(f"Line {rows[-1].line} sums up the others and is no point. Remove it.")
    positions = [
        [table.number(row, column) * scale for column, scale in zip(columns, scales, strict=True)]
        for row in rows
    ]
    return _points([row.cells.get(label, "") for row in rows], positions, system)


def _fiducials(text: str) -> Points:
    stated = re.search(r"^# *CoordinateSystem *= *(\w+)", text, re.MULTILINE)
    if stated is None or stated[1].lower() not in _FCSV_SYSTEMS:
        raise InputError("The file states no coordinate system, RAS or LPS. Save it again from Slicer.")
    # Comments are blanked to keep the line numbers, and Slicer writes more cells than it names.
    body = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    table = parse_table(f"{_FCSV_COLUMNS},status,created{body}", lambda names: "x" in names, "x, y, z")
    placed = tuple(row for row in table.rows if row.cells.get("status", "2") == "2")
    return _table_points(Table(table.columns, {}, placed, frozenset()), "", _FCSV_SYSTEMS[stated[1].lower()])


def _markups(text: str) -> Points:
    try:
        markups: Any = json.loads(text)["markups"]
        if len(markups) != 1:
            raise InputError(f"The file holds {len(markups)} markups. Save one point list on its own.")
        markup = markups[0]
        units = markup.get("coordinateUnits", "mm")
        scale = _scale(units if isinstance(units, str) else units[0])  # a list is a coded unit
        placed = [each for each in markup["controlPoints"] if each.get("positionStatus") not in _UNPLACED]
        positions = [as_numbers(each["position"], (3,), "A position") * scale for each in placed]
        labels = [str(each.get("label") or "") for each in placed]
        return _points(labels, positions, markup.get("coordinateSystem", "LPS").lower())
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError("This is not a Slicer markups file, or it is truncated.") from error


def _scale(unit: str) -> float:
    if unit not in MM_PER_UNIT:
        raise InputError(f"Positions in {unit[:20]!r} cannot be used. Give them in mm.")
    return MM_PER_UNIT[unit]


def _points(labels: list[str], positions: list[Any], system: str) -> Points:
    if system not in ("ras", "lps"):
        raise InputError(f"The coordinate system must be RAS or LPS, not {system[:20]!r}.")
    if not 1 <= len(positions) <= _MOST_POINTS:
        raise InputError(f"The file holds {len(positions):,} points; it needs 1 to {_MOST_POINTS:,}.")
    if not np.abs(positions).max() < _FARTHEST:
        raise InputError(
            f"A position is {np.abs(positions).max():g} mm from the origin. Is a decimal mark lost?"
        )
    return Points(tuple(labels), np.array(positions) * ((1, 1, 1) if system == "ras" else (-1, -1, 1)))
