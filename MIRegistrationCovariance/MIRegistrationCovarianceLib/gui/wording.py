"""A result in a clinician's words."""

import numpy as np
from slicer.i18n import tr as _

from ImagePoseLib.gui.message_box import MessageBox
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.result import Registration


def twoDigits(value: float) -> str:
    return np.format_float_positional(value, precision=2, unique=False, fractional=False, trim="k").rstrip(
        "."
    )


def showVerdict(box: MessageBox, result: Registration, applied: bool) -> None:
    figures = []
    if not result.findings.reliable:
        headline = _("Unreliable: do not use this alignment")
    elif not result.verdict.reliable:
        headline = _("Unreliable: it does not pass your checks")
        if not result.judged(landmarks=None).verdict.reliable:
            figures.append(_("A mask around the anatomy that matters, or thinner slices, may help."))
    else:
        typical = np.sqrt(np.mean(scene.expected_error(result, result.targets) ** 2))
        headline = _("Reliable: expected error {mm} mm").format(mm=twoDigits(typical))
        figures.append(_largestError(result))
    if not applied:
        figures.append(_("The alignment is not applied, so the views show the moving volume as it was."))
    box.showVerdict(result.verdict, headline, figures)


def _largestError(result: Registration) -> str:
    if result.chosen_targets is None:
        text = _("At any one point of the anatomy it should stay under {mm} mm (95% confidence).")
    else:
        text = _("At each target it should stay under {mm} mm (95% confidence).")
    sentences = [text.format(mm=twoDigits(result.error_95(result.targets).max()))]
    if result.settings.tolerance:
        sentences.append(
            _("That is within your tolerance of {mm:g} mm.").format(mm=result.settings.tolerance)
        )
    sentences.append(_("Check the fusion by eye before you use it."))
    return " ".join(sentences)


def captionFor(
    result: Registration, kind: str, applied: bool, ellipsoids: float | None, motion: float | None
) -> str:
    """For the views. `ellipsoids` and `motion` are the magnifications of those that are shown."""
    lines = []
    if not result.verdict.reliable:
        lines.append(_("UNRELIABLE registration"))
    if not applied:
        lines.append(_("Registration not applied"))
    if ellipsoids == 1:
        lines.append(_("95% ellipsoids at true size"))
    elif ellipsoids:
        lines.append(_("95% ellipsoids magnified {times:g} times").format(times=ellipsoids))
    if motion:
        lines.append(_("Least certain motion magnified {times:g} times").format(times=motion))
    if not result.findings.reliable:
        lines.append(_("The true error may be far larger"))
    elif kind != "total":
        lines.append(_("Repeatability only, not accuracy"))
    return "\n".join(lines)
