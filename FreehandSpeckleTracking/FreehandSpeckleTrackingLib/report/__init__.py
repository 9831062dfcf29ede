"""Reports and pictures. They show only the image region, since a scanner's captions may name the patient."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibration": ["calibration_picture"],
        "inspection": ["Inspection", "inspect"],
        "reconstruction": ["reconstruction_report"],
    },
)
