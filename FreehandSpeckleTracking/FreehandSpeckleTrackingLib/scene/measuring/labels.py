"""The lines' readings, written beside them in the views.

A line's own label cannot take an interval without freezing its number, which would be wrong in any Slicer
that lacks this module. So the labels are the points of a list that is never saved.
"""

from collections.abc import Sequence

from FreehandSpeckleTrackingLib.uncertainty.measurements import Reading
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import Node, add_node, remove_node


def label_text(reading: Reading | None, reliable: bool) -> str:
    if reading is None or reading.measurement is None:
        return "out of date"
    return reading.measurement.brief(reading.unit) + ("" if reliable else " UNRELIABLE")


class LineLabels:
    def __init__(self) -> None:
        self.node: Node = None
        self._shown: list[tuple[tuple[float, ...], str]] = []

    def show(self, labels: Sequence[tuple[Node, str]]) -> None:
        """Write each text at its line's first end, in place of the line's own label and all earlier ones."""
        wanted = []
        for line, text in labels:
            ends, display = points_from_node(line), line.GetDisplayNode()
            if len(ends) == 2 and display is not None and display.GetVisibility():
                display.SetPropertiesLabelVisibility(False)
                # The middles of three axes coincide, and their ends do not.
                wanted.append((tuple(ends[0]), text))
        if not wanted:
            self.clear()
        elif self.node is None or self.node.GetScene() is None:
            self.node, self._shown = _add_list(labels[0][0]), []
        if wanted != self._shown:
            modifying = self.node.StartModify()
            self.node.RemoveAllControlPoints()
            for point, text in wanted:
                self.node.AddControlPoint(*point, text)
            self.node.EndModify(modifying)
            self._shown = wanted

    def clear(self) -> None:
        if self.node is not None:
            remove_node(self.node)
        self.node, self._shown = None, []


def _add_list(line: Node) -> Node:
    node = add_node(line.GetScene(), "vtkMRMLMarkupsFiducialNode", "Measurement labels", hidden=True)
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    node.SetSelectable(False)
    display = node.GetDisplayNode()
    display.SetGlyphTypeFromString("Vertex2D")
    display.SetSelectedColor(1.0, 0.9, 0.3)
    display.SetTextScale(2.6)
    display.SetVisibility3D(False)
    for part in (node, display):
        part.SetSaveWithScene(False)
    return node
