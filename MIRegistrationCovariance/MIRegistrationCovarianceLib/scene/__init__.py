"""Registration of MRML nodes: two volume nodes in, a transform node that keeps its result out."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "apply_transform": ["apply_result", "carry", "is_applied", "take_off"],
        "display.errors": ["GRID_ROLE", "draw_errors", "draw_targets", "remove_displays"],
        "display.error_map": ["ERROR_MAP_ROLE", "expected_error"],
        "inputs": ["Inputs"],
        "jobs": ["RESAMPLED_ROLE", "RegistrationJob", "ResamplingJob", "StudyJob"],
        "targets": ["judge", "refer_to_points"],
        "display.least_certain_motion": ["draw_motion", "remove_motion"],
        "point_lists": ["add_point_list"],
        "results": [
            "current_registration",
            "inputs_of",
            "is_hardened",
            "latest_result",
            "remove_result",
            "stored_registration",
            "stored_study",
            "why_withdrawn",
        ],
        "samples": ["add_sample"],
        "display.study_charts": ["STUDY_ROLES", "draw_study"],
        "display.tint": ["add_tint", "remove_tint"],
        "display.tables": ["correlations", "point_labels"],
    },
)
