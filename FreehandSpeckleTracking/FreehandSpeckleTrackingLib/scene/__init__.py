"""Sweeps, calibrations and reconstructions as MRML nodes. It needs no application."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibrations": [
            "CalibrationJob",
            "CheckJob",
            "add_calibration",
            "calibration_from_node",
            "calibration_nodes",
            "one_for_each",
        ],
        "charts": ["MOTIONS", "draw_decorrelation", "draw_motion"],
        "samples": ["adding_sample", "make_sample"],
        "sweep_to_nodes": ["adding_sweep", "completed", "name_of"],
        "pose_files": ["load_poses"],
        "measuring.readings": ["measure_axes", "measure_line", "measure_segment", "readings_of"],
        "measuring.export": ["report_of"],
        "live.session": ["LiveSweep"],
        "jobs": ["ReconstructionJob"],
        "results": [
            "SweepResult",
            "is_result",
            "latest_result",
            "remove_result",
            "result_volumes",
        ],
        "calibration_store": ["CalibrationShelf"],
        "sweep_from_nodes": ["sweep_from_node"],
    },
)
