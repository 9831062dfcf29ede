"""Checking a calibration against one more sweep, of known length."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.calibration.known_motion import checked_length
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.calibration.thresholds import RULER_ERROR
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.track import track
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.verdict import Verdict


@dataclass(frozen=True)
class CalibrationCheck:
    """A sweep's `known` length in mm, beside the length `measured` with a calibration."""

    known: float
    measured: Measurement
    verdict: Verdict

    @property
    def error(self) -> float:
        """The measured length's relative error; positive if it is too long."""
        return self.measured.value / self.known - 1

    def describe(self) -> str:
        low, high = self.measured.interval
        found = (
            f"The calibration measures {self.measured.value:.1f} mm (95% interval {low:.1f} to {high:.1f}) "
            f"for a known {self.known:.1f} mm, {self.error:+.0%}."
        )
        return " ".join((found, *(self.verdict.reasons or ("That is within its error.",))))


def check_calibration(
    calibration: Calibration, sweep: Sweep, *, length: float, progress: Progress | None = None
) -> CalibrationCheck:
    """Measure a sweep of known length, to see whether a calibration's error bars hold.

    Parameters
    ----------
    calibration : Calibration
    sweep : Sweep
        One that the calibration was not made from.
    length : float
        The mm in a straight line from the first frame's centre to the last one's.
    progress : callable, optional
        Called with the fraction done and a message.

    Returns
    -------
    CalibrationCheck
        Its verdict is unreliable if the known length lies outside the measured interval.

    Examples
    --------
    >>> print(check_calibration(probe, another_sweep, length=40).describe())  # doctest: +SKIP
    """
    known = checked_length(length)
    if calibration.was_made_from(sweep):
        raise InputError("The calibration was made from this sweep, so it cannot check it. Record another.")
    path = track(sweep, calibration, direction=1, progress=progress)
    if not path.placed.all():
        why = " ".join(path.verdict.reasons or path.verdict.notes)
        raise InputError(f"The sweep was not followed from end to end, so its length is no check. {why}")
    reasons = path.verdict.reasons
    if abs(path.length.value - known) > Z_95 * np.hypot(path.length.deviation, RULER_ERROR):
        reasons += (
            "The known length is outside the interval, so the calibration does not suit this sweep. "
            "Check the scanner's settings, or extend the calibration with this sweep.",
        )
    return CalibrationCheck(known, path.length, Verdict(reasons))
