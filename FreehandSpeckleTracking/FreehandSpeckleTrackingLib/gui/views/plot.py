"""The module's plot view."""

from typing import Any

import slicer

from FreehandSpeckleTrackingLib.gui.layouts import PLOT_VIEW


def showChart(chart: Any) -> None:
    """None empties the view."""
    view = slicer.mrmlScene.GetSingletonNode(PLOT_VIEW, "vtkMRMLPlotViewNode")
    if view is not None:
        view.SetPlotChartNodeID(chart and chart.GetID())
