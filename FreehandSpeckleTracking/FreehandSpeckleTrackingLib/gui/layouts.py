"""The module's layouts. Their views are its own, so the usual ones keep their patient's R, A and S."""

import qt
import slicer

from ImagePoseLib.gui.views import addLayout

FRAMES_LAYOUT, RESULT_LAYOUT, CALIBRATION_LAYOUT = _OURS = 7310, 7311, 7312
INPUT_VIEW, PLAYBACK_VIEW, THREE_D_VIEW, PLOT_VIEW = "SweepInput", "SweepPlayback", "Sweep3D", "SweepPlot"
SLICE_VIEWS = ("SweepAcross", "SweepAlong", "SweepTop")


class LayoutSwitch:
    """Remembers the user's layout, since ours suit nothing but a sweep."""

    def __init__(self) -> None:
        self._usual = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def use(self, layout: int) -> None:
        manager = slicer.app.layoutManager()
        if manager.layout == layout:
            return
        if manager.layout not in _OURS:
            self._usual = manager.layout
        manager.setLayout(layout)
        # The views take their new sizes now, so that what is fitted to them next does fit.
        qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.LayoutRequest)
        for (
            name
        ) in manager.sliceViewNames():  # a new slider has queued a move to 0, which must not come later
            qt.QCoreApplication.sendPostedEvents(
                manager.sliceWidget(name).sliceController(), qt.QEvent.MetaCall
            )

    def leave(self, *, keepResult: bool = False) -> None:
        manager = slicer.app.layoutManager()
        if manager.layout in _OURS and not (keepResult and manager.layout == RESULT_LAYOUT):
            manager.setLayout(self._usual)


def addLayouts() -> None:
    # Each frame view has a group to itself, or jumping to a point would take it off its frame.
    frames = _view("vtkMRMLSliceNode", INPUT_VIEW, "F", "#8C8C8C", 7310)
    playback = _view("vtkMRMLSliceNode", PLAYBACK_VIEW, "F", "#8C8C8C", 7311)
    threeD = _view("vtkMRMLViewNode", THREE_D_VIEW, "3D", "#7483E9", 0)
    plot = _view("vtkMRMLPlotViewNode", PLOT_VIEW, "P", "#1BC6CF", 0)
    slices = [
        _view("vtkMRMLSliceNode", tag, label, colour, 0)
        for tag, label, colour in zip(SLICE_VIEWS, "RYG", ("#F34A33", "#EDD54C", "#6EB04B"), strict=True)
    ]
    addLayout(FRAMES_LAYOUT, _rows([frames]))
    addLayout(CALIBRATION_LAYOUT, _rows([frames, plot]))
    addLayout(RESULT_LAYOUT, _rows([playback, threeD, plot], slices))


def _rows(*rows: list[str]) -> str:
    items = (f'<item><layout type="horizontal">{"".join(row)}</layout></item>' for row in rows)
    return f'<layout type="vertical">{"".join(items)}</layout>'


def _view(className: str, tag: str, label: str, colour: str, group: int) -> str:
    properties = {"viewlabel": label, "viewcolor": colour, "viewgroup": group}
    inner = (
        f'<property name="{name}" action="default">{value}</property>' for name, value in properties.items()
    )
    return f'<item><view class="{className}" singletontag="{tag}">{"".join(inner)}</view></item>'
