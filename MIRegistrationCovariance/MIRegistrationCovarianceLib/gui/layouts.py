"""The layout of the Monte-Carlo study: five plots and a table."""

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


def _view(className: str, tag: str, label: str) -> str:
    return (
        f'<item><view class="{className}" singletontag="{tag}">'
        f'<property name="viewlabel" action="default">{label}</property></view></item>'
    )
