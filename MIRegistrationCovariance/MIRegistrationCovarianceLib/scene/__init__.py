"""Registration of MRML nodes: two volume nodes in, a transform node that keeps its result out."""

from ImagePoseLib.runtime.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "apply_transform": [
            "apply_correction",
            "apply_result",
            "apply_to",
            "carry",
            "is_applied",
            "show_handles",
            "take_off",
        ],
        "checks": ["Checks", "judge", "judged"],
        "display.ellipsoids": ["fitting_magnification"],
        "display.error_map": ["ERROR_MAP_ROLE"],
        "display.errors": ["draw_errors", "draw_targets", "remove_displays", "show_grid"],
        "display.fusion_colours": ["remove_fusion_look", "set_fusion_look"],
        "display.least_certain_motion": ["PICTURE_ROLE", "draw_motion", "remove_motion"],
        "display.study_charts": ["STUDY_ROLES", "draw_study"],
        "display.tables": ["correlations", "error_rows", "landmark_labels"],
        "exchange": ["export_transform", "import_transform"],
        "inputs": ["Inputs"],
        "jobs": ["AssessmentJob", "RegistrationJob", "StudyJob"],
        "masks": ["add_box"],
        "point_lists": ["add_point_list"],
        "reporting": ["ReportJob"],
        "resampled": ["RESAMPLED_ROLE", "ResamplingJob", "mark_resampled"],
        "results": [
            "START_ROLE",
            "current_registration",
            "inputs_of",
            "is_hardened",
            "is_only_moved",
            "latest_result",
            "placement",
            "remove_result",
            "stored_registration",
            "stored_study",
            "why_outdated",
            "why_withdrawn",
        ],
        "samples": ["add_sample"],
        "structure_sets": ["add_structures"],
    },
)
