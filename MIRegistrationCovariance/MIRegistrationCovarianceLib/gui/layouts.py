"""The layout of the Monte-Carlo study: five plots and a table."""

from collections.abc import Iterator

import slicer

from ImagePoseLib.gui.views import addLayout

STUDY_LAYOUT = 7320
STUDY_PLOT_VIEWS = tuple(f"RegistrationStudy{number}" for number in range(1, 6))
STUDY_TABLE_VIEW = "RegistrationStudyTable"


def addStudyLayout() -> None:
    views = [_view("vtkMRMLPlotViewNode", tag, "P") for tag in STUDY_PLOT_VIEWS]
    views.append(_view("vtkMRMLTableViewNode", STUDY_TABLE_VIEW, "T"))
    rows = [
        f'<item><layout type="horizontal">{"".join(row)}</layout></item>' for row in (views[:3], views[3:])
    ]
    addLayout(STUDY_LAYOUT, f'<layout type="vertical">{"".join(rows)}</layout>')


def openStudyLayout() -> Iterator[None]:
    """The views are made one a step, since making them all at once would stall the window."""
    for tag in STUDY_PLOT_VIEWS:
        if slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLPlotViewNode") is None:
            view = slicer.vtkMRMLPlotViewNode()
            view.SetLayoutName(tag)
            view.SetName(tag)
            view.SetLayoutLabel("P")
            slicer.mrmlScene.AddNode(view)
            yield
    addStudyLayout()
    slicer.app.layoutManager().setLayout(STUDY_LAYOUT)


def _view(className: str, tag: str, label: str) -> str:
    return (
        f'<item><view class="{className}" singletontag="{tag}">'
        f'<property name="viewlabel" action="default">{label}</property></view></item>'
    )
