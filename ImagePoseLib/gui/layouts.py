"""Layouts of a module's own views."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import qt
import slicer

_NARROWEST_VIEW = 160  # pixels


@dataclass(frozen=True)
class View:
    """`className` is that of the view's node, and `tag` is its singleton tag.

    Slice views of one `group` jump together.
    """

    className: str
    tag: str
    label: str
    colour: str = "#8C8C8C"
    group: int = 0

    @property
    def node(self) -> Any:
        """None until the view has been made."""
        return slicer.mrmlScene.GetSingletonNode(self.tag, self.className)

    def make(self) -> None:
        node = slicer.mrmlScene.CreateNodeByClass(self.className)
        node.UnRegister(None)  # Python holds the only reference now
        node.SetName(self.tag)
        node.SetLayoutName(self.tag)
        node.SetLayoutLabel(self.label)
        colour = qt.QColor(self.colour)
        node.SetLayoutColor(colour.redF(), colour.greenF(), colour.blueF())
        node.SetViewGroup(self.group)
        slicer.mrmlScene.AddNode(node)

    def xml(self) -> str:
        values = {"viewlabel": self.label, "viewcolor": self.colour, "viewgroup": self.group}
        inner = "".join(
            f'<property name="{name}" action="default">{value}</property>' for name, value in values.items()
        )
        return f'<item><view class="{self.className}" singletontag="{self.tag}">{inner}</view></item>'


@dataclass(frozen=True)
class Layout:
    """Rows of views, under the number by which Slicer and saved scenes know the layout."""

    number: int
    rows: Sequence[Sequence[View]]

    @property
    def shown(self) -> bool:
        return slicer.app.layoutManager().layout == self.number

    def add(self) -> None:
        """Call it at startup, since a saved scene names its layout but does not describe it."""
        layoutNode = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
        if layoutNode.IsLayoutDescription(self.number):
            return
        slicer.app.layoutManager().connect("layoutChanged(int)", self._allowNarrowViews)
        wasDisabled = layoutNode.GetDisableModifiedEvent()
        layoutNode.SetDisableModifiedEvent(True)  # or all views are arranged again, which slows the start
        layoutNode.AddLayoutDescription(self.number, self.xml())
        layoutNode.SetDisableModifiedEvent(wasDisabled)
        if layoutNode.GetViewArrangement() == self.number:  # Slicer was closed in it, and now shows no views
            layoutNode.SetViewArrangement(layoutNode.SlicerLayoutFourUpView)

    def makingViews(self) -> Generator[None, None, None]:
        """Make one missing view at each step. `show` would make them all at once, and stall the window."""
        for row in self.rows:
            for view in row:
                if view.node is None:
                    view.make()
                    yield

    def show(self) -> None:
        if self.shown:
            return
        self.add()
        manager = slicer.app.layoutManager()
        manager.setLayout(self.number)
        # The views take their new sizes now, so that what is fitted to them next does fit.
        qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.LayoutRequest)
        # A new slider has queued a move to 0, which must not come later.
        for name in manager.sliceViewNames():
            controller = manager.sliceWidget(name).sliceController()
            qt.QCoreApplication.sendPostedEvents(controller, qt.QEvent.MetaCall)

    def _allowNarrowViews(self, number: int) -> None:
        """Three views' toolbars side by side would force the window wider than a laptop's screen."""
        for view in (view for row in self.rows for view in row) if number == self.number else ():
            widget = view.node and slicer.app.layoutManager().viewWidget(view.node)
            if widget:
                widget.minimumWidth = _NARROWEST_VIEW

    def xml(self) -> str:
        rows = ("".join(view.xml() for view in row) for row in self.rows)
        items = "".join(f'<item><layout type="horizontal">{row}</layout></item>' for row in rows)
        return f'<layout type="vertical">{items}</layout>'
