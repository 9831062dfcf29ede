"""The module's plot view."""

from typing import Any

from FreehandSpeckleTrackingLib.gui.layouts import PLOT_VIEW


def showChart(chart: Any) -> None:
    """None empties the view."""
    view = PLOT_VIEW.node
    if view is not None:
        view.SetPlotChartNodeID(chart and chart.GetID())
