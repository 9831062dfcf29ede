"""A physical ultrasound simulator: `simulate(Probe(), Tissue(), stage_path(50, 0.05))`."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "paths": ["freehand_path", "stage_path", "turning_path"],
        "probe": ["Probe"],
        "scanner": ["simulate"],
        "tissue": ["Inclusion", "Layer", "Tissue", "bone", "cyst", "vessel"],
        "tissue_motion": ["Compression", "Pulsation", "Sliding"],
        "random_cases": ["random_probe", "random_tissue"],
    },
)
