"""Tables as spreadsheets save them: any delimiter, decimal commas, a BOM, title rows, empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_text

_DELIMITERS = ";\t,| "
_MOST_TITLE_ROWS = 50
_UNIT = re.compile(r"(?:[(\[] ?(?:in )?([^()\[\]]*)[)\]]|[ _/](mm|cm|m))$")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*(?!\1)[.,]\d*")
# Typographic minus signs, and the full-width forms that East Asian keyboards type.
_AS_ASCII = {0x2212: "-", 0x2013: "-", **{0xFF01 + step: chr(0x21 + step) for step in range(94)}}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by column name; empty cells are left out


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]  # as `column_name` spells them
    units: dict[str, str]  # for headings such as "x (mm)"
    rows: tuple[Row, ...]
    decimal_marks: frozenset[str]  # those that some cell uses beyond doubt

    def number(self, row: Row, column: str, text: str | None = None) -> float:
        """The value of a cell, or of `text` from it."""
        text = row.cells.get(column, "") if text is None else text
        plain = _without_decoration(text)
        doubtful = _MAYBE_THOUSANDS.fullmatch(plain)
        if doubtful and self.decimal_marks and doubtful[1] not in self.decimal_marks:
            raise InputError(
                f"Line {row.line}: {text} in column {column} may hold a thousands separator, since "
                "other cells use another decimal mark. Write all numbers one way."
            )
        if grouped := _GROUPED.fullmatch(plain):
            plain = plain.replace(grouped[1], "")
        plain = plain.replace(",", ".")
        if not (_NUMBER.fullmatch(plain) and math.isfinite(float(plain))):
            found = f"holds {text[:40]!r}, not a number" if text else "is empty"
            raise InputError(f"Line {row.line}: column {column} {found}.")
        return float(plain)


def column_name(heading: str) -> str:
    """'Fixed mask', 'fixed-mask' and 'Fixed_Mask (mm)' all give 'fixed_mask'."""
    return only_letters(_UNIT.sub("", heading.strip().lower())).strip("_")


def only_letters(text: str, also: str = "") -> str:
    """With "_" for each run of characters other than letters, digits and those in `also`.

    The vowel signs of Indian and other scripts count as letters, though `\\w` does not match them.
    """

    def is_kept(character: str) -> bool:
        return unicodedata.category(character)[0] in "LMN" or character in also

    runs = groupby(unicodedata.normalize("NFC", text), is_kept)
    return "".join("".join(run) if kept else "_" for kept, run in runs)


def read_table(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    """The rows under the first line whose column names satisfy `is_header`, as `wanted` describes."""
    return parse_table(read_text(path), is_header, wanted)


def parse_table(text: str, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter)
        for _, (_, headings) in zip(range(_MOST_TITLE_ROWS), records, strict=False):
            if is_header(set(map(column_name, headings))):
                return _table(headings, records)
    raise InputError(f"No row of column names was found. The table needs {wanted}.")


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """CSV in which NaN and None are empty cells and no text can be taken for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(safe_cell, row) for row in (columns, *rows))
    write_text_atomically(path, text.getvalue())


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} is not part of a table ({error}).") from error


def _table(headings: list[str], records: Iterable[tuple[int, list[str]]]) -> Table:
    names = [column_name(heading) for heading in headings]
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"There is more than one column named {repeated[0]}.")
    rows = []
    for line, cells in records:
        is_comment = cells[0] == "#" or (cells[0].startswith("#") and not any(cells[1:]))
        if is_comment or cells == headings:
            continue
        last_named = max(index for index, name in enumerate(names) if name)
        if any(cells[last_named + 1 :]):
            raise InputError(
                f"Line {line} has more cells than there are column names. "
                "With decimal commas, separate the cells by semicolons."
            )
        rows.append(
            Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell})
        )
    found = zip(names, (_UNIT.search(heading.lower()) for heading in headings), strict=True)
    units = {name: (unit[1] or unit[2] or "").strip() for name, unit in found if unit}
    marks = {_certain_decimal_mark(cell) for row in rows for cell in row.cells.values()}
    return Table(tuple(filter(None, names)), units, tuple(rows), frozenset(filter(None, marks)))


def _without_decoration(text: str) -> str:
    plain = text.translate(_AS_ASCII).lower()
    return re.sub(r"\s", " ", plain).removesuffix("mm").strip()


def _certain_decimal_mark(cell: str) -> str:
    plain = _without_decoration(cell)
    fraction = re.fullmatch(r"[+-]?\d*([.,])\d+", plain)
    return fraction[1] if fraction and not _MAYBE_THOUSANDS.fullmatch(plain) else ""


def safe_cell(value: object) -> object:
    """NaN as an empty cell, and text that no spreadsheet takes for a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value
