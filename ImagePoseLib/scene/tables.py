"""Table nodes from columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from vtk import vtkStringArray, vtkTable
from vtk.util.numpy_support import numpy_to_vtk

from ImagePoseLib.files.tables import safe_cell
from ImagePoseLib.scene.nodes import Node


def fill_table(node: Node, columns: Mapping[str, Any]) -> None:
    """Replace the table by these columns of numbers or of text, and lock it against edits.

    Text cannot be taken for a formula when Slicer saves the table as CSV.
    """
    table = vtkTable()
    for name, values in columns.items():
        array = np.asarray(values)
        if array.dtype.kind == "U":
            column = vtkStringArray()
            for text in array:
                column.InsertNextValue(safe_cell(str(text)))
        else:
            column = numpy_to_vtk(np.ascontiguousarray(array, dtype=float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
