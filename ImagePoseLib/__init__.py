"""What both ImagePose modules use: volumes, rigid maths, verdicts, errors, progress and files."""

from ImagePoseLib.runtime.lazy import lazy_exports

__version__ = "0.1.0"

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "errors": ["Cancelled", "InputError"],
        "files.volumes": ["read_volume", "write_volume"],
        "verdict": ["Verdict"],
        "volume": ["Volume"],
    },
)
