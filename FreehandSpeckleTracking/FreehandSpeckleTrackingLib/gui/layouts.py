"""The module's layouts. Their views are its own, so the usual ones keep their patient's R, A and S."""

from collections.abc import Generator, Sequence

import qt
import slicer

from ImagePoseLib.gui.views import addLayout

FRAMES_LAYOUT, RESULT_LAYOUT, CALIBRATION_LAYOUT = _OURS = 7310, 7311, 7312
INPUT_VIEW, PLAYBACK_VIEW, THREE_D_VIEW, PLOT_VIEW = "SweepInput", "SweepPlayback", "Sweep3D", "SweepPlot"
SLICE_VIEWS = ("SweepAcross", "SweepAlong", "SweepTop")
# Class, label, colour and group. A frame view has a group to itself, or jumping would take it off its frame.
_VIEWS = {
    INPUT_VIEW: ("vtkMRMLSliceNode", "F", "#8C8C8C", 7310),
    PLAYBACK_VIEW: ("vtkMRMLSliceNode", "F", "#8C8C8C", 7311),
    SLICE_VIEWS[0]: ("vtkMRMLSliceNode", "R", "#F34A33", 0),
    SLICE_VIEWS[1]: ("vtkMRMLSliceNode", "Y", "#EDD54C", 0),
    SLICE_VIEWS[2]: ("vtkMRMLSliceNode", "G", "#6EB04B", 0),
    THREE_D_VIEW: ("vtkMRMLViewNode", "3D", "#7483E9", 0),
    PLOT_VIEW: ("vtkMRMLPlotViewNode", "P", "#1BC6CF", 0),
}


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
    addLayout(FRAMES_LAYOUT, _rows([INPUT_VIEW]))
    addLayout(CALIBRATION_LAYOUT, _rows([INPUT_VIEW, PLOT_VIEW]))
    addLayout(RESULT_LAYOUT, _rows([PLAYBACK_VIEW, THREE_D_VIEW, PLOT_VIEW], SLICE_VIEWS))


def makingViews() -> Generator[None, None, None]:
    """A view at each step. A change of layout would make them all at once, and stall the window."""
    for tag, (className, label, colour, group) in _VIEWS.items():
        if slicer.mrmlScene.GetSingletonNode(tag, className) is None:
            node = slicer.mrmlScene.CreateNodeByClass(className)
            node.UnRegister(None)  # Python holds the only reference now
            node.SetName(tag)
            node.SetLayoutName(tag)
            node.SetLayoutLabel(label)
            node.SetLayoutColor(
                qt.QColor(colour).redF(), qt.QColor(colour).greenF(), qt.QColor(colour).blueF()
            )
            node.SetViewGroup(group)
            slicer.mrmlScene.AddNode(node)
            yield


def _rows(*rows: Sequence[str]) -> str:
    items = (f'<item><layout type="horizontal">{"".join(map(_view, row))}</layout></item>' for row in rows)
    return f'<layout type="vertical">{"".join(items)}</layout>'


def _view(tag: str) -> str:
    className, *values = _VIEWS[tag]
    properties = zip(("viewlabel", "viewcolor", "viewgroup"), values, strict=True)
    inner = "".join(
        f'<property name="{name}" action="default">{value}</property>' for name, value in properties
    )
    return f'<item><view class="{className}" singletontag="{tag}">{inner}</view></item>'
