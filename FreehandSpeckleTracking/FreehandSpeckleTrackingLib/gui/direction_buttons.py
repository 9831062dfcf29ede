"""The choice of which way the probe moves, in one click."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement


class DirectionButtons:
    """Two checkable buttons, neither of which is down until the user chooses."""

    def __init__(self, into: Any, outOf: Any, chosen: Callable[[int | None], None]) -> None:
        self._buttons = {1: into, -1: outOf}
        self._labels = {direction: button.text for direction, button in self._buttons.items()}
        for direction, button in self._buttons.items():
            button.connect("clicked(bool)", lambda down, way=direction: chosen(way if down else None))

    def show(self, chosen: int | None, placement: Placement | None = None) -> None:
        """With a placement, the directions are named as a clinician knows them."""
        for direction, button in self._buttons.items():
            button.checked = direction == chosen
            label = self._labels[direction]
            if placement is not None:
                label = _("Towards {side}").format(side=_(placement.travel(direction)))
            button.text = f"✔ {label}" if direction == chosen else label
