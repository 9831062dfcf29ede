"""The verdict, which is withdrawn when the scene or the panel no longer matches the result."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.scene.measuring.ownership import mark_before_deleting
from FreehandSpeckleTrackingLib.scene.results import SweepResult, is_result, remove_result
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import Kind
from ImagePoseLib.gui.verdict_box import VerdictBox

_KINDS: dict[str, Kind] = {"reliable": "good", "imprecise": "warning", "unreliable": "bad"}


class OutcomeSection(SweepSection):
    def __init__(self, panel: SweepHost) -> None:
        super().__init__(panel)
        self.verdict = VerdictBox(self.ui.verdictBox)

    def refresh(self, state: SweepState) -> None:
        outcome = state.outcome
        self.ui.resultSection.visible = bool(outcome.stored or outcome.withdrawn)
        if outcome.current is not None:
            self._show(outcome.current.reconstruction)
        elif outcome.withdrawn:
            advice = _("{reason} Undo that, or press Reconstruct.").format(reason=outcome.withdrawn)
            self.verdict.show("warning", _("Out of date: do not measure on this volume"), nextStep=advice)
        else:
            self.verdict.clear()

    def watchedNodes(self, state: SweepState) -> Iterable[Any]:
        return () if state.outcome.stored is None else state.outcome.stored.watched_nodes()

    def nodeDeleted(self, node: Any) -> None:
        if is_result(node):
            with suppress(InputError):  # a damaged result has no measurements
                mark_before_deleting(SweepResult(node))
            remove_result(node)

    def _show(self, result: Reconstruction) -> None:
        grade, headline, nextStep = result.headline()
        placed, verdict = result.frames[result.trajectory.placed], result.verdict
        details = [*verdict.reasons[1:], *verdict.notes, " ".join(result.lines())]
        if (placed[0], placed[-1]) != (result.frames[0], result.frames[-1]):
            part = _("The volume holds only frames {first} to {last}.").format(
                first=placed[0], last=placed[-1]
            )
            if verdict.reliable:  # a green box must not hide that anatomy is missing
                nextStep = f"{part} {nextStep}"
            else:
                details.insert(0, part + " " + _("Choose those to have them judged alone."))
        if result.placement is None:
            details.append(_("Give the probe's placement to turn the volume to the patient."))
        self.verdict.show(_KINDS[grade], headline, details, nextStep=nextStep)
