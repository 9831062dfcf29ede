"""A verdict as one line and one next step, with the rest folded away."""

from collections.abc import Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from ImagePoseLib.gui.message_box import Kind, MessageBox, plainLabel


class VerdictBox(MessageBox):
    """A `MessageBox` whose details appear only when the user unfolds them."""

    def __init__(self, container: Any) -> None:
        self.nextStep = plainLabel()
        self.foldButton = qt.QToolButton()
        self.foldButton.text = _("Details")
        self.foldButton.checkable = self.foldButton.autoRaise = True
        self.foldButton.toolButtonStyle = qt.Qt.ToolButtonTextBesideIcon
        self.foldButton.connect("toggled(bool)", lambda _open: self._fold())
        super().__init__(container)
        self._frame.layout().insertWidget(1, self.nextStep)
        self._frame.layout().insertWidget(2, self.foldButton)

    @property
    def text(self) -> str:
        """All of it, folded or not."""
        return "\n".join(filter(None, (self.headline.text, self.nextStep.text, self.details.text)))

    def clear(self) -> None:
        super().clear()
        self.nextStep.text = ""

    def show(self, kind: Kind, headline: str, details: Sequence[str] = (), *, nextStep: str = "") -> None:
        """`kind` is "good" (green), "warning" (amber) or "bad" (red). Each detail is a paragraph."""
        self.nextStep.text = nextStep
        self.nextStep.visible = bool(nextStep)
        self.foldButton.visible = bool(details)
        super().show(kind, headline, details)

    def _fold(self) -> None:
        unfolded = self.foldButton.checked
        self.foldButton.arrowType = qt.Qt.DownArrow if unfolded else qt.Qt.RightArrow
        self.details.visible = unfolded and bool(self.details.text)
