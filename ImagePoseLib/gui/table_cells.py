"""Small read-only tables in the panel."""

from collections.abc import Sequence
from typing import Any

import qt

_MOST_ROWS_SHOWN = 9


def fillCells(table: Any, rows: Sequence[Sequence[str]], headers: Sequence[str] = ()) -> None:
    """Plain text in a QTableWidget that is just tall enough, and hidden if there are no rows."""
    table.visible = bool(rows)
    table.rowCount = len(rows)
    if not rows:
        return
    table.columnCount = len(rows[0])
    table.setHorizontalHeaderLabels(list(headers))
    table.horizontalHeader().minimumSectionSize = 10
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
    rowHeight = table.fontMetrics().height() + 6
    table.verticalHeader().minimumSectionSize = table.verticalHeader().defaultSectionSize = rowHeight
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            item = qt.QTableWidgetItem(text)
            item.setTextAlignment(qt.Qt.AlignCenter)
            table.setItem(row, column, item)
    header = table.horizontalHeader().sizeHint.height()
    table.setFixedHeight(header + rowHeight * min(len(rows), _MOST_ROWS_SHOWN) + 2 * table.frameWidth)


def tintCell(table: Any, row: int, column: int, rgb: tuple[int, int, int], strength: float) -> None:
    """A translucent colour, which leaves the text readable in either theme."""
    table.item(row, column).setBackground(qt.QBrush(qt.QColor(*rgb, round(200 * strength))))
