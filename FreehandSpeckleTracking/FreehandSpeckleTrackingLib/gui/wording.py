"""The verdict in a clinician's words."""

import numpy as np
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from ImagePoseLib.gui.message_box import MessageBox

_ROUGH = 0.2  # of the length; a green tick beside a wider interval would promise too much


def showVerdict(box: MessageBox, result: Reconstruction) -> None:
    path = result.trajectory
    length, margin = path.length.value, path.length.interval[1] - path.length.value
    size = _("the sweep is {length:.1f} mm long, give or take {margin:.1f} mm").format(
        length=length, margin=margin
    )
    error = _("The expected error of a frame's position reaches {error:.1f} mm.")
    details = [error.format(error=np.nanmax(path.frame_error))]
    if not path.placed.all():
        first, last = result.frames[path.placed][[0, -1]]
        part = _("The volume holds only frames {first} to {last}; choose those to have them judged alone.")
        details.append(part.format(first=first, last=last))
    unoriented = _("Not patient-oriented: give the probe's placement to turn it to the patient.")
    details = [" ".join(details), result.orientation if result.placement else unoriented]
    if not path.verdict.reliable:
        box.showVerdict(path.verdict, _("Unreliable: do not measure on this volume"), details)
    elif margin <= _ROUGH * length:
        box.showVerdict(path.verdict, _("Reliable: {size}").format(size=size), details)
    else:
        advice = _(
            "To do better, sweep slowly and without pausing, or measure the sweep with a ruler and "
            "calibrate from its length."
        )
        box.show("warning", _("Rough: {size}").format(size=size), [*path.verdict.notes, advice, *details])
