"""What goes with a button that starts work: why it is disabled, progress with Cancel, and errors."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from ImagePoseLib.gui.message_box import MessageBox, plainLabel

Guard = Callable[["ActionBar", Callable[[], object]], None]


class ActionBar:
    """Fills the layout of an empty widget that the .ui file places below `button`."""

    def __init__(self, button: Any, container: Any, cancel: Callable[[], None], guard: Guard) -> None:
        self.button, self._guard = button, guard
        self._toolTip = button.toolTip
        self.reasonLabel = plainLabel()
        self.reasonLabel.alignment = qt.Qt.AlignCenter
        self.reasonLabel.styleSheet = "font-style: italic;"
        self.progressBar = qt.QProgressBar()
        self.cancelButton = qt.QPushButton(_("Cancel"))
        self.cancelButton.toolTip = _("Stop, and leave the scene as it was.")
        self.cancelButton.connect("clicked()", cancel)
        self._running = qt.QWidget()
        row = qt.QHBoxLayout(self._running)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.progressBar)
        row.addWidget(self.cancelButton)
        messageFrame = qt.QWidget()
        qt.QVBoxLayout(messageFrame).setContentsMargins(0, 0, 0, 0)
        self.message = MessageBox(messageFrame)
        for widget in (self.reasonLabel, self._running, messageFrame):
            container.layout().addWidget(widget)
            widget.hide()
        self.running = False

    def alsoFor(self, button: Any, onClick: Callable[[], object]) -> None:
        """Connect a button, so that what `onClick` raises is shown here."""
        button.connect("clicked()", lambda: self._guard(self, onClick))

    def block(self, reason: str | None) -> None:
        """Disable the button and say why; None enables it."""
        self.button.enabled = not reason and not self.running
        self.button.toolTip = reason or self._toolTip
        self.reasonLabel.text = reason or ""
        self.reasonLabel.visible = bool(reason) and not self.running

    def setRunning(self, running: bool) -> None:
        self.running = self._running.visible = self.cancelButton.enabled = running
        self.showProgress(0.0, "")

    def showProgress(self, fraction: float, message: str) -> None:
        self.progressBar.value = round(100 * fraction)
        self.progressBar.format = f"{message[:1].upper()}{message[1:]}{'  %p%' * (fraction > 0)}".strip()

    def showCancelling(self) -> None:
        self.cancelButton.enabled = False
        self.progressBar.format = _("Cancelling…")
