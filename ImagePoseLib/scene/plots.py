"""Plot charts from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ImagePoseLib.scene.nodes import Node, add_node, owned_node, remove_node
from ImagePoseLib.scene.tables import fill_table

Colour = tuple[float, float, float]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE: tuple[Colour, ...] = (
    (0.0, 0.45, 0.70),
    (0.84, 0.37, 0.0),
    (0.0, 0.62, 0.45),
    (0.80, 0.47, 0.65),
    (0.90, 0.62, 0.0),
    (0.34, 0.71, 0.91),
)


@dataclass(frozen=True)
class Series:
    label: str  # an empty one stays out of the legend
    x: ArrayLike
    y: ArrayLike
    colour: Colour = PALETTE[0]
    line: str = "solid"  # or "dash", "dot", "none"
    marker: str = "none"  # or "circle", "square", "diamond", "cross", "plus"
    width: float = 2.0


def draw_chart(
    owner: Node, role: str, title: str, x_title: str, y_title: str, series: Sequence[Series]
) -> Node:
    """Make or refill the chart that `owner` keeps under `role`."""
    scene = owner.GetScene()
    chart = owned_node(owner, role, "vtkMRMLPlotChartNode", title)
    modifying = chart.StartModify()
    existing = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
    existing = [node for node in existing if node is not None]
    for spare in existing[len(series) :]:
        remove_node(spare)
    for index, one in enumerate(series):
        if index < len(existing):
            _draw_series(existing[index], one)
        else:
            node = add_node(scene, "vtkMRMLPlotSeriesNode", "Series", hidden=True)
            _draw_series(node, one)
            chart.AddAndObservePlotSeriesNodeID(node.GetID())
    chart.SetTitle(title)
    chart.SetXAxisTitle(x_title)
    chart.SetYAxisTitle(y_title)
    chart.SetTitleFontSize(14)
    chart.SetAxisTitleFontSize(12)
    chart.SetLegendFontSize(11)
    chart.SetAxisLabelFontSize(11)
    chart.EndModify(modifying)
    return chart


def _draw_series(node: Node, series: Series) -> None:
    table = node.GetTableNode() or add_node(node.GetScene(), "vtkMRMLTableNode", "Plot data", hidden=True)
    fill_table(table, {"x": series.x, "y": series.y})
    modifying = node.StartModify()
    node.SetName(series.label)  # the legend shows the name
    node.SetAndObserveTableNodeID(table.GetID())
    node.SetPlotType(node.PlotTypeScatter)
    node.SetXColumnName("x")
    node.SetYColumnName("y")
    node.SetColor(series.colour)
    node.SetLineStyle(getattr(node, f"LineStyle{series.line.title()}"))
    node.SetMarkerStyle(getattr(node, f"MarkerStyle{series.marker.title()}"))
    node.SetLineWidth(series.width)
    node.EndModify(modifying)
