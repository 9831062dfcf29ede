"""Rigid registration by mutual information, with error bars and a verdict."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "registration": ["assess", "register"],
        "resampling": ["resample"],
        "result": ["Registration"],
        "validation.result": ["Study"],
        "validation.monte_carlo": ["monte_carlo"],
    },
)
