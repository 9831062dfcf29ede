"""Freehand 3D ultrasound with no tracker: calibrate, track, compound."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibration.fit": ["calibrate"],
        "calibration.model": ["Calibration"],
        "compounding.compound": ["compound"],
        "files.sweeps": ["read_sweep"],
        "sweep": ["Sweep"],
        "tracking.calibration_check": ["check_calibration"],
        "tracking.live": ["LiveTracker"],
        "tracking.track": ["track"],
        "tracking.trajectory": ["Trajectory"],
    },
)
