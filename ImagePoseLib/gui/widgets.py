"""Small helpers for the panel's widgets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer

from ImagePoseLib.scene.nodes import nodes_of_class


@contextmanager
def quietly(*widgets: Any) -> Iterator[None]:
    """Fill widgets without its being taken for the user's doing."""
    before = [widget.blockSignals(True) for widget in widgets]
    try:
        yield
    finally:
        for widget, blocked in zip(widgets, before, strict=True):
            widget.blockSignals(blocked)


def offerOnly(selector: Any, suits: Callable[[Any], bool]) -> None:
    """Hide the nodes that do not suit from a node selector, unless one is chosen already."""
    nodes = (node for kind in selector.nodeTypes for node in nodes_of_class(slicer.mrmlScene, kind))
    hidden = [node.GetID() for node in nodes if node is not selector.currentNode() and not suits(node)]
    model = selector.sortFilterProxyModel()
    if list(model.hiddenNodeIDs) != hidden:
        model.hiddenNodeIDs = hidden


def setText(label: Any, text: str) -> None:
    """A label that takes no room while it is empty."""
    label.text, label.visible = text, bool(text)


class FullHeight(qt.QObject):
    """Keeps a form as tall as its wrapped text needs.

    Slicer's module panel allows one line for each wrapped label, and takes the rest from the other rows.
    """

    def __init__(self, form: Any) -> None:
        super().__init__(form)
        form.installEventFilter(self)

    def eventFilter(self, form: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.Resize, qt.QEvent.LayoutRequest):
            form.minimumHeight = max(form.layout().totalHeightForWidth(form.width), 0)
        return False


def scrollAreaOf(widget: Any) -> Any:
    area = widget.parentWidget()
    while area is not None and not isinstance(area, qt.QScrollArea):
        area = area.parentWidget()
    return area


def scrollTo(widget: Any) -> None:
    """On a small screen the end of the panel is out of sight."""
    if (area := scrollAreaOf(widget)) is not None:
        area.ensureWidgetVisible(widget, 0, 0)


def startPlacing(markup: Any) -> None:
    """The next clicks in a view place the markup's points."""
    selection = slicer.app.applicationLogic().GetSelectionNode()
    selection.SetReferenceActivePlaceNodeClassName(markup.GetClassName())
    selection.SetActivePlaceNodeID(markup.GetID())
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()
