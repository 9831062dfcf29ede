"""Registration of MRML nodes: two volume nodes in, a transform node that keeps its result out."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "applying": ["apply_result", "carry", "is_applied", "take_off"],
        "display": ["GRID_ROLE", "draw_errors", "draw_targets", "remove_displays"],
        "error_map": ["ERROR_MAP_ROLE", "expected_error"],
        "inputs": ["Inputs"],
        "jobs": ["RESAMPLED_ROLE", "RegistrationJob", "ResamplingJob", "StudyJob"],
        "judging": ["judge", "refer_to_points"],
        "motion": ["draw_motion", "remove_motion"],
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
        "sample": ["add_sample"],
        "study_charts": ["STUDY_ROLES", "draw_study"],
        "tint": ["add_tint", "remove_tint"],
        "tables": ["correlations", "point_labels"],
    },
)
