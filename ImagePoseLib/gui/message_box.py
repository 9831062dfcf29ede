"""A coloured box with a headline and its explanation: verdicts, warnings and errors."""

from collections.abc import Sequence
from typing import Any

import qt

from ImagePoseLib.verdict import Verdict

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
        self._headline, self._details = plainLabel(), plainLabel()
        self._headline.styleSheet = "font-weight: bold;"
        layout = qt.QVBoxLayout(self._frame)
        layout.addWidget(self._headline)
        layout.addWidget(self._details)
        container.layout().addWidget(self._frame)
        self.clear()

    @property
    def text(self) -> str:
        return f"{self._headline.text}\n{self._details.text}".strip()

    def clear(self) -> None:
        self.kind: str | None = None
        self._headline.text = self._details.text = ""
        self._container.hide()

    def show(self, kind: str, headline: str, details: Sequence[str] = ()) -> None:
        """`kind` is "good", "bad" or "warning"; each detail is a paragraph."""
        sign, colour = _STYLES[kind]
        if kind != self.kind:
            self._frame.styleSheet = (
                f"#messageBox {{ background: rgba({colour}, 36); border-left: 4px solid rgb({colour}); }}"
            )
        self.kind = kind
        self._headline.text = f"{sign} {headline}"
        self._details.text = "\n\n".join(details)
        self._details.visible = bool(details)
        self._container.show()

    def showVerdict(self, verdict: Verdict, headline: str, figures: Sequence[str] = ()) -> None:
        self.show(
            "good" if verdict.reliable else "bad", headline, [*verdict.reasons, *figures, *verdict.notes]
        )


def plainLabel() -> Any:
    """A wrapping label that never takes a node's name for markup."""
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    label.textInteractionFlags = qt.Qt.TextSelectableByMouse
    return label
