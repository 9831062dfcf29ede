"""A registration and a study as files. They hold no file name and nothing from the images' headers."""

from pathlib import Path

from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.files.transforms import write_transform
from MIRegistrationCovarianceLib.files.inputs import Checks
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS
from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS, Study

REGISTRATION_FILES = (
    _TRANSFORM := "moving_to_fixed.tfm",
    _REGISTRATION := "registration.json",
    _PARAMETERS := "parameters.csv",
    _TARGETS := "target_errors.csv",
    _LANDMARKS := "landmark_errors.csv",
    RESAMPLED := "resampled.nrrd",
    PICTURE := "summary.png",
)
STUDY_FILES = (
    _STUDY := "study.json",
    _DEVIATIONS := "deviations.csv",
    _T_TESTS := "t_tests.csv",
    DEVIATIONS_PICTURE := "deviations.png",
    AGREEMENT_PICTURE := "agreement.png",
)


def write_registration(result: Registration, checks: Checks, folder: Path) -> None:
    write_transform(result.moving_to_fixed, folder / _TRANSFORM)
    write_text_atomically(folder / _REGISTRATION, result.to_json())
    deviations = map(result.deviations, COVARIANCE_KINDS)
    write_table(
        folder / _PARAMETERS,
        ["parameter", "unit", "value", *(f"sd_{kind}" for kind in COVARIANCE_KINDS)],
        zip(result.parameter_names, result.parameter_units, result.parameters, *deviations, strict=True),
    )
    if checks.targets:
        labels, points = checks.targets.labels, checks.targets.ras
        write_table(
            folder / _TARGETS,
            ["label", "r", "a", "s", "rms_error_mm", "error_95_mm"],
            zip(labels, *points.T, result.rms_error(points), result.error_95(points), strict=True),
        )
    if checks.landmarks:
        labels, points = checks.landmarks[0].labels, checks.landmarks[0].ras
        write_table(
            folder / _LANDMARKS,
            ["label", "r", "a", "s", "measured_error_mm", "error_95_mm"],
            zip(labels, *points.T, result.landmark_errors, result.predicted_landmark_errors, strict=True),
        )


def write_study(study: Study, folder: Path) -> None:
    write_text_atomically(folder / _STUDY, study.to_json())
    kinds = ("measured", *PREDICTED_KINDS)
    write_table(
        folder / _DEVIATIONS,
        ["added_noise_percent", "parameter", "unit", *(f"sd_{kind}" for kind in kinds)],
        (
            [noise, name, unit, *(study.deviations(kind)[level, column] for kind in kinds)]
            for level, noise in enumerate(study.noise_levels)
            for column, (name, unit) in enumerate(
                zip(study.parameter_names, study.parameter_units, strict=True)
            )
        ),
    )
    write_table(
        folder / _T_TESTS,
        ["covariance", *study.groups, "all"],
        ([kind, *study.t_tests(kind).values()] for kind in PREDICTED_KINDS),
    )
