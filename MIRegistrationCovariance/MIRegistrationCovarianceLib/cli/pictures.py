"""The report and the pictures in a command's output folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from ImagePoseLib.arrays import Array
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.report.drawing import save_png
from MIRegistrationCovarianceLib import report
from MIRegistrationCovarianceLib.files import results
from MIRegistrationCovarianceLib.files.inputs import Checks, Pair
from MIRegistrationCovarianceLib.result import Registration

if TYPE_CHECKING:
    from MIRegistrationCovarianceLib.validation.result import Study


def write_report(
    result: Registration, pair: Pair, checks: Checks, start: Array | None, folder: Path, *, identify: bool
) -> None:
    page = report.registration_report(
        result,
        pair.volumes["fixed"],
        pair.volumes["moving"],
        initial=start,
        landmark_names=checks.landmarks[0].labels if checks.landmarks else (),
        outlines=checks.outlines,
        identifiers=results.patient_identifiers(pair.fixed.headers, pair.moving.headers)
        if identify
        else None,
    )
    write_text_atomically(folder / results.REPORT, page.html())
    save_png(page.summary(), folder / results.PICTURE)


def write_study_pictures(study: "Study", folder: Path) -> None:
    save_png(report.deviations_picture(study), folder / results.DEVIATIONS_PICTURE)
    save_png(report.agreement_picture(study), folder / results.AGREEMENT_PICTURE)
