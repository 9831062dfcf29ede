"""A batch's table: one job a row, and one column for any argument of the single command."""

import argparse
import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import reading
from ImagePoseLib.files.tables import Row, Table, only_letters, read_table
from ImagePoseLib.files.units import MM_PER_UNIT

_NAME_COLUMNS = ("name", "id")
_LONGEST_NAME, _MOST_NAME_BYTES = 80, 255  # the second is the limit of most file systems
_DEVICE = re.compile(r"^(con|prn|aux|nul|(com|lpt)\d)$", re.IGNORECASE)  # names that Windows reserves
_OTHER_LENGTHS = {*MM_PER_UNIT, "µm", "μm", "in", "inch", "inches"} - {"", "mm"}
_SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class Case:
    name: str  # of its output folder
    line: int
    values: dict[str, Any]  # the single command's arguments
    problem: str = ""  # why the row cannot run


def read_cases(options: argparse.Namespace, arguments: list[argparse.Action]) -> tuple[list[Case], list[str]]:
    """The rows of `options.table`, with empty cells filled from `options`, and the unused columns."""
    needed = {argument.dest for argument in arguments if not argument.option_strings}
    with reading(options.table) as source:
        table = read_table(source, needed.issubset, f"the columns {', '.join(sorted(needed))}")
        if not table.rows:
            raise InputError("The table has no rows.")
        for argument in arguments:
            given = argument.dest in table.columns or getattr(options, argument.dest, None) is not None
            if argument.required and not given:
                raise InputError(f"Add a column {argument.dest}, or give {argument.option_strings[-1]}.")
        names, unused = _folder_names(table), _unused_columns(table, arguments)
    cases = []
    for name, row in zip(names, table.rows, strict=True):
        try:
            values = {each.dest: _value(each, table, row, options, source.parent) for each in arguments}
            cases.append(Case(name, row.line, values))
        except InputError as error:
            # Its files are still the user's, and no other row may replace them.
            files = [each for each in arguments if each.type is Path and each.dest in row.cells]
            values = {each.dest: _value(each, table, row, options, source.parent) for each in files}
            cases.append(Case(name, row.line, values, str(error)))
    return cases, unused


def _unused_columns(table: Table, arguments: list[argparse.Action]) -> list[str]:
    """A table may hold the user's own columns, but a misspelt tolerance must not pass for one."""
    known = {*_NAME_COLUMNS, *(argument.dest for argument in arguments)}
    unused = [column for column in table.columns if column not in known]
    for column in unused:
        if meant := difflib.get_close_matches(column, known - set(table.columns), n=1, cutoff=0.85):
            raise InputError(f"Column {column} is not an option. Is {meant[0]} meant? If not, rename it.")
    return unused


def _folder_names(table: Table) -> list[str]:
    """From the name column, else the row's number: a file's name may identify the patient."""
    lines: dict[str, int] = {}
    names = []
    for number, row in enumerate(table.rows, 1):
        given = next((row.cells[column] for column in _NAME_COLUMNS if column in row.cells), "")
        name = (
            only_letters(" ".join(given.split()), also="_ -")[:_LONGEST_NAME]
            .encode()[:_MOST_NAME_BYTES]
            .decode(errors="ignore")
        )
        name = _DEVICE.sub(r"\g<0>_", name.strip()) or f"row-{number:03}"
        if (first := lines.setdefault(name.casefold(), row.line)) != row.line:
            raise InputError(f"Lines {first} and {row.line} have the same name, {name}.")
        names.append(name)
    return names


def _value(argument: argparse.Action, table: Table, row: Row, options: argparse.Namespace, home: Path) -> Any:
    column = argument.dest
    if column not in row.cells:
        shared = getattr(options, column, None)
        if shared is None and argument.required:
            raise InputError(f"Line {row.line}: column {column} is empty.")
        if argument.type is Path and isinstance(shared, list):
            return [_full_path(Path(), each) for each in shared]
        return _full_path(Path(), shared) if isinstance(shared, Path) else shared
    text = row.cells[column]
    if argument.type is Path:
        several = argument.nargs not in (None, "?")
        parts = text.replace("\\", "/").split("|") if several else [text.replace("\\", "/")]
        paths = [_full_path(home, part.strip().strip('"')) for part in parts]
        return paths if several else paths[0]
    try:
        if argument.nargs == 0:
            return _SWITCHES[text.lower()]
        if argument.nargs in (None, "?"):
            return _converted(argument, table, row, text)
        values = [_converted(argument, table, row, part) for part in text.split()]
        if isinstance(argument.nargs, int) and len(values) != argument.nargs:
            raise InputError(f"Line {row.line}: column {column} needs {argument.nargs} values, with spaces.")
        return values
    except InputError:
        raise
    except (KeyError, ValueError, argparse.ArgumentTypeError) as error:
        choices = ("yes", "no") if argument.nargs == 0 else argument.choices
        hint = f" Use one of {', '.join(map(str, choices))}." if choices else ""
        raise InputError(f"Line {row.line}: column {column} cannot be {text[:40]!r}.{hint}") from error


def _full_path(home: Path, path: str | Path) -> Path:
    """A worker may have another working folder."""
    return (home / os.path.expanduser(path)).absolute()


def _converted(argument: argparse.Action, table: Table, row: Row, text: str) -> Any:
    value: Any = text.lower() if argument.choices else text
    if argument.type in (int, float):
        if table.units.get(argument.dest) in _OTHER_LENGTHS:
            raise InputError(f"Column {argument.dest} must be in mm.")
        value = table.number(row, argument.dest, text)
        if argument.type is int and not value.is_integer():
            raise ValueError(text)
    if callable(argument.type):
        value = argument.type(value)
    if argument.choices is not None and value not in argument.choices:
        raise ValueError(text)
    return value
