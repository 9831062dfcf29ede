"""A result in a clinician's words."""

import numpy as np
from slicer.i18n import tr as _

from ImagePoseLib.formatting import length
from ImagePoseLib.gui.verdict_box import VerdictBox
from MIRegistrationCovarianceLib.gui.state import State
from MIRegistrationCovarianceLib.result import Registration


def showVerdict(box: VerdictBox, result: Registration, applied: bool) -> None:
    reasons, notes = list(result.verdict.reasons), list(result.verdict.notes)
    motions = [_("Shift: {words}.").format(words=result.shift_in_words.rstrip("."))]
    if result.correction_in_words and result.best_fit_reliable:
        motions.append(
            _("Correction that fits best: {words}.").format(words=result.correction_in_words.rstrip("."))
        )
    state = [] if applied else [_("It is not applied, so the views show the moving volume as it was.")]
    if not result.best_fit_reliable:
        headline = _("Unreliable: do not use this alignment")
        box.show("bad", headline, [*reasons[1:], *notes], nextStep=" ".join([reasons[0], *state]))
        return
    # An assessment is asked for its correction, so that is not folded away.
    shown, folded = (motions[1:], motions[:1]) if result.assessed else ([], motions)
    details = [*reasons[1:], *folded, *notes]
    if reasons:
        failed = _("Unreliable: it does not pass your checks")
        headline = failed if result.findings.reliable else _("Unreliable: the volumes are out of line")
        box.show("bad", headline, details, nextStep=" ".join([reasons[0], *shown, *state]))
        return
    if result.grade == "imprecise":
        advice = _("Set a tolerance to say whether that is small enough.")
        nextStep = " ".join([result.error_in_words, advice, *shown, *state])
        box.show("warning", _("Reliable, but imprecise"), details, nextStep=nextStep)
        return
    sentences = [result.error_in_words]
    if tolerance := result.settings.tolerance:
        sentences.append(_("That is within your tolerance of {mm:g} mm.").format(mm=tolerance))
    sentences += [*shown, *state] or [_("Check the fusion by eye.")]
    headline = _("Reliable: expected error {error}").format(error=length(_typicalError(result)))
    box.show("good", headline, details, nextStep=" ".join(sentences))


def _typicalError(result: Registration) -> float:
    held = [*result.structures.values(), *([] if result.chosen_targets is None else [result.chosen_targets])]
    return float(np.sqrt(np.mean(result.expected_error(np.vstack(held or [result.overlap_points])) ** 2)))


def captionFor(state: State, kind: str, withGrid: bool, motion: float | None) -> str:
    """For the views. `motion` is the magnification of the least certain motion, while that plays."""
    result = state.result
    if result is None:
        return _("Alignment not yet assessed") if state.nudged else ""
    lines = []
    if not result.verdict.reliable:
        lines.append(_("UNRELIABLE registration"))
    if not state.applied:
        lines.append(_("Registration not applied"))
    if (withGrid or result.chosen_targets is not None) and np.isfinite(result.error_95(result.targets)).any():
        magnified = _("95% ellipsoids magnified {times:g} times").format(times=state.magnification)
        lines.append(_("95% ellipsoids at true size") if state.magnification == 1 else magnified)
        if not result.best_fit_reliable:
            lines.append(_("The true error may be far larger"))
    if motion:
        lines.append(_("Least certain motion magnified {times:g} times").format(times=motion))
    if kind != "total" and result.best_fit_reliable:
        lines.append(_("Repeatability only, not accuracy"))
    return "\n".join(lines)
