"""Freehand 3D ultrasound with no tracker: calibrate, track, compound."""

from ImagePoseLib.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibrating": ["calibrate"],
        "calibration": ["Calibration"],
        "compounding": ["compound"],
        "files.sweeps": ["read_sweep"],
        "sweep": ["Sweep"],
        "tracking": ["track"],
        "trajectory": ["Trajectory"],
    },
)
