"""A registration and a study as files. Only those that the user asks for hold anything from the headers."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.files.transforms import UNRELIABLE_MARK, write_transform
from ImagePoseLib.files.volumes import write_volume
from MIRegistrationCovarianceLib.files.inputs import Checks, Pair, require_fsl_volumes
from MIRegistrationCovarianceLib.resampling import resample
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS

if TYPE_CHECKING:
    from MIRegistrationCovarianceLib.validation.result import Study

REGISTRATION_FILES = (
    _TRANSFORM := "moving_to_fixed.tfm",
    _CORRECTED := "corrected.tfm",
    _FSL := "moving_to_fixed.mat",
    _LTA := "moving_to_fixed.lta",
    _DICOM := "registration.dcm",
    _REGISTRATION := "registration.json",
    _PARAMETERS := "parameters.csv",
    _TARGETS := "target_errors.csv",
    _STRUCTURES := "structure_errors.csv",
    _LANDMARKS := "landmark_errors.csv",
    _RESAMPLED := "resampled.nrrd",
    _RESAMPLED_UNRELIABLY := "resampled_UNRELIABLE.nrrd",
    REPORT := "report.html",
    PICTURE := "summary.png",
)
STUDY_FILES = (
    _STUDY := "study.json",
    _DEVIATIONS := "deviations.csv",
    _T_TESTS := "t_tests.csv",
    DEVIATIONS_PICTURE := "deviations.png",
    AGREEMENT_PICTURE := "agreement.png",
)


def remark_on(result: Registration) -> str:
    """The mark that files made from this result carry; empty if it is reliable."""
    return "" if result.verdict.reliable else UNRELIABLE_MARK


def write_registration(result: Registration, checks: Checks, folder: Path) -> None:
    write_transform(result.moving_to_fixed, folder / _TRANSFORM, remark=remark_on(result))
    if result.assessed and result.correction is not None and result.best_fit_reliable:
        write_transform(result.correction @ result.moving_to_fixed, folder / _CORRECTED)
    write_text_atomically(folder / _REGISTRATION, result.to_json())
    deviations = map(result.deviations, COVARIANCE_KINDS)
    write_table(
        folder / _PARAMETERS,
        ["parameter", "unit", "value", *(f"sd_{kind}" for kind in COVARIANCE_KINDS)],
        zip(result.parameter_names, result.parameter_units, result.parameters, *deviations, strict=True),
    )
    if checks.targets:
        points = checks.targets.ras
        errors = {
            "rms_error_mm": result.rms_error(points),
            "error_95_mm": result.error_95(points),
            "expected_error_mm": result.expected_error(points),
            **dict(
                zip((f"local_shift_{axis}_mm" for axis in "ras"), result.local_shift(points).T, strict=True)
            ),
        }
        rows = zip(checks.targets.labels, *points.T, *errors.values(), strict=True)
        write_table(folder / _TARGETS, ["label", *"ras", *errors], rows)
    if result.structures:
        write_table(
            folder / _STRUCTURES,
            ["structure", "median_error_95_mm", "largest_error_95_mm", "largest_local_shift_mm"],
            (
                [name, *errors, largest_shift(result, result.structures[name])]
                for name, errors in result.structure_errors.items()
            ),
        )
    if checks.landmarks:
        fixed, independent = checks.landmarks[0], np.where(result.independent_landmarks, "yes", "no").tolist()
        figures = (result.landmark_errors, result.predicted_landmark_errors, independent)
        write_table(
            folder / _LANDMARKS,
            ["label", *"ras", "measured_error_mm", "error_95_mm", "independent"],
            zip(fixed.labels, *fixed.ras.T, *figures, strict=True),
        )


def largest_shift(result: Registration, points: Array) -> float:
    """The longest local shift among the points, in mm; NaN if none was measured."""
    return float(np.fmax.reduce(np.linalg.norm(result.local_shift(points), axis=1)))


def write_resampled(result: Registration, pair: Pair, folder: Path) -> None:
    volume = resample(pair.volumes["moving"], pair.volumes["fixed"], result.moving_to_fixed)
    name = _RESAMPLED if result.verdict.reliable else _RESAMPLED_UNRELIABLY
    write_volume(volume, folder / name, description=remark_on(result))


def require_formats(options: Namespace, pair: Pair) -> None:
    """Refuse, before the work, what `write_formats` could not write after it."""
    if options.fsl:
        require_fsl_volumes(pair.fixed, pair.moving)
    if options.identify and not (pair.fixed.headers or pair.moving.headers):
        raise InputError("--identify needs a DICOM series, since other files name no patient.")
    if options.dicom:
        from ImagePoseLib.files.dicom.spatial_registration import require_references

        if not (pair.fixed.headers and pair.moving.headers):
            raise InputError("--dicom needs both volumes as DICOM series, for the object to refer to.")
        require_references(pair.fixed.headers, pair.moving.headers)


def write_formats(options: Namespace, result: Registration, pair: Pair, folder: Path) -> None:
    volumes = pair.volumes["fixed"], pair.volumes["moving"]
    for name in [_FSL] * options.fsl + [_LTA] * options.lta:
        write_transform(result.moving_to_fixed, folder / name, *volumes, remark=remark_on(result))
    if options.dicom:
        write_dicom(result, result.moving_to_fixed, folder / _DICOM, pair.fixed.headers, pair.moving.headers)


def write_dicom(
    result: Registration, matrix: Array, path: PathLike, fixed: Sequence[Any], moving: Sequence[Any]
) -> None:
    """`matrix` is the result between the series' own coordinates. The description gives the verdict."""
    from ImagePoseLib.files.dicom.spatial_registration import write_spatial_registration

    remark = remark_on(result) or f"ImagePose registration, {result.grade}"
    write_spatial_registration(matrix, path, fixed, moving, remark=remark, by_content=not result.assessed)


def patient_identifiers(fixed: Sequence[Any], moving: Sequence[Any]) -> dict[str, str]:
    """For a report that is to name its patient, from the two series' headers."""
    from ImagePoseLib.files.dicom.dataset import parsing_dicom

    found = {}
    for role, headers in (("Fixed", fixed), ("Moving", moving)):
        if headers:
            with parsing_dicom():
                name, number, date = (
                    str(headers[0].get(key) or "") for key in ("PatientName", "PatientID", "StudyDate")
                )
            parts = (name.replace("^", " ").strip(), number and f"ID {number}", date and f"study of {date}")
            found[f"{role} series"] = ", ".join(filter(None, parts))
    return found


def read_stored_alignment(path: Path) -> tuple[Array, bool] | None:
    """The matrix of a result's folder or JSON file and whether it is reliable; None for any other file."""
    if path.expanduser().is_dir():
        path = path / _REGISTRATION
    if path.suffix.lower() != ".json":
        return None
    with reading(path) as source:
        result = Registration.from_json(read_text(source))
    return result.moving_to_fixed, result.verdict.reliable


def write_study(study: "Study", folder: Path) -> None:
    write_text_atomically(folder / _STUDY, study.to_json())
    kinds = ("measured", *study.predicted)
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
        ([kind, *study.t_tests(kind).values()] for kind in study.predicted),
    )
