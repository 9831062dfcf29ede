"""The printable report of a registration, and how its fusion is coloured."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__, {"registration": ["registration_report"], "study": ["agreement_picture", "deviations_picture"]}
)
