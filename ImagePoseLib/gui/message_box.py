"""A coloured box with a headline and its explanation: warnings and errors."""

from collections.abc import Sequence
from typing import Any, Literal

import qt

Kind = Literal["good", "warning", "bad"]

# A sign goes with each colour, and the tint is translucent, so both themes and all eyes can read it.
_STYLES = {
    "good": ("✔", "46, 160, 67"),
    "bad": ("✖", "218, 54, 51"),
    "warning": ("⚠", "219, 154, 4"),
}


class MessageBox:
    """Fills the layout of an empty widget of the .ui file, and hides it while there is nothing to say."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._frame = qt.QFrame()
        self._frame.objectName = "messageBox"
        self.headline, self.details = plainLabel(), plainLabel()
        self.headline.styleSheet = "font-weight: bold;"
        layout = qt.QVBoxLayout(self._frame)
        layout.addWidget(self.headline)
        layout.addWidget(self.details)
        container.layout().addWidget(self._frame)
        self.clear()

    @property
    def text(self) -> str:
        return f"{self.headline.text}\n{self.details.text}".strip()

    def clear(self) -> None:
        self.kind: Kind | None = None
        self.headline.text = self.details.text = ""
        self._container.hide()

    def show(self, kind: Kind, headline: str, details: Sequence[str] = ()) -> None:
        """`kind` is "good", "bad" or "warning"; each detail is a paragraph."""
        sign, colour = _STYLES[kind]
        if kind != self.kind:
            self._frame.styleSheet = (
                f"#messageBox {{ background: rgba({colour}, 36); border-left: 4px solid rgb({colour}); }}"
            )
        self.kind = kind
        self.headline.text = f"{sign} {headline}"
        self.details.text = "\n\n".join(details)
        self._fold()
        self._container.show()

    def _fold(self) -> None:
        self.details.visible = bool(self.details.text)


def plainLabel() -> Any:
    """A wrapping label that never takes a node's name for markup."""
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    label.minimumWidth = 1  # or a long path in a message would widen the window
    label.textInteractionFlags = qt.Qt.TextSelectableByMouse
    return label
