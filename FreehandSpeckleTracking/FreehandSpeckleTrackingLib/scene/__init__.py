"""Sweeps, calibrations and reconstructions as MRML nodes. It needs no application."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibrations": ["CalibrationJob", "add_calibration", "calibration_from_node", "calibration_nodes"],
        "charts": ["MOTIONS", "draw_decorrelation", "draw_motion"],
        "examples": ["adding_sample", "make_sample"],
        "importing": ["adding_sweep", "completed", "name_of"],
        "measurements": ["line_ends", "segment_mask"],
        "reconstructing": ["ReconstructionJob"],
        "records": ["forget_records"],
        "results": ["SweepResult", "is_result", "latest_result", "remove_result", "result_volumes"],
        "shelf": ["CalibrationShelf"],
        "sweeps": ["sweep_from_node"],
    },
)
