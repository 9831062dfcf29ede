"""The module's layouts. Their views are its own, so the usual ones keep their patient's R, A and S."""

import slicer

from ImagePoseLib.gui.layouts import Layout, View

# A frame view has a group to itself, or jumping would take it off its frame.
INPUT_VIEW = View("vtkMRMLSliceNode", "SweepInput", "F", group=7310)
PLAYBACK_VIEW = View("vtkMRMLSliceNode", "SweepPlayback", "F", group=7311)
SLICE_VIEWS = (
    View("vtkMRMLSliceNode", "SweepAcross", "R", "#F34A33"),
    View("vtkMRMLSliceNode", "SweepAlong", "Y", "#EDD54C"),
    View("vtkMRMLSliceNode", "SweepTop", "G", "#6EB04B"),
)
THREE_D_VIEW = View("vtkMRMLViewNode", "Sweep3D", "3D", "#7483E9")
PLOT_VIEW = View("vtkMRMLPlotViewNode", "SweepPlot", "P", "#1BC6CF")

FRAMES_LAYOUT = Layout(7310, [[INPUT_VIEW]])
RESULT_LAYOUT = Layout(7311, [[PLAYBACK_VIEW, THREE_D_VIEW, PLOT_VIEW], SLICE_VIEWS])
CALIBRATION_LAYOUT = Layout(7312, [[INPUT_VIEW, PLOT_VIEW]])
LIVE_LAYOUT = Layout(7313, [[INPUT_VIEW], SLICE_VIEWS[1:]])
_OURS = FRAMES_LAYOUT, RESULT_LAYOUT, CALIBRATION_LAYOUT, LIVE_LAYOUT


class LayoutSwitch:
    """Remembers the user's layout, since ours suit nothing but a sweep."""

    def __init__(self) -> None:
        self._usual = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def use(self, layout: Layout) -> None:
        if not _oursIsShown():
            self._usual = slicer.app.layoutManager().layout
        layout.show()

    def leave(self, *, keepResult: bool = False) -> None:
        if _oursIsShown() and not (keepResult and RESULT_LAYOUT.shown):
            slicer.app.layoutManager().setLayout(self._usual)


def addLayouts() -> None:
    for layout in _OURS:
        layout.add()


def _oursIsShown() -> bool:
    return any(layout.shown for layout in _OURS)
