"""A batch's table: one job a row, and one column for any argument of the single command."""

import argparse
import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import reading
from ImagePoseLib.files.tables import Row, Table, read_table

_NAME_COLUMNS = ("name", "id")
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
            cases.append(Case(name, row.line, {}, str(error)))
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
        name = re.sub(r"[^\w -]+", "_", given)[:80].strip() or f"row-{number:03}"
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
        return shared.expanduser().absolute() if isinstance(shared, Path) else shared
    text = row.cells[column]
    if argument.type is Path:
        return (home / Path(text.strip('"').replace("\\", "/")).expanduser()).absolute()
    try:
        if argument.nargs == 0:
            return _SWITCHES[text.lower()]
        if argument.nargs is None:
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


def _converted(argument: argparse.Action, table: Table, row: Row, text: str) -> Any:
    value: Any = text.lower() if argument.choices else text
    if argument.type in (int, float):
        if table.units.get(argument.dest) in ("cm", "m"):
            raise InputError(f"Column {argument.dest} must be in mm.")
        value = table.number(row, argument.dest, text)
        if argument.type is int and not value.is_integer():
            raise ValueError(text)
    if callable(argument.type):
        value = argument.type(value)
    if argument.choices is not None and value not in argument.choices:
        raise ValueError(text)
    return value
