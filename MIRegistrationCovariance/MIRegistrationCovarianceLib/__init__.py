"""Rigid registration by mutual information, with error bars and a verdict."""

from ImagePoseLib.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "registering": ["register"],
        "resampling": ["resample"],
        "result": ["Registration"],
        "study": ["Study"],
        "studying": ["monte_carlo"],
    },
)
