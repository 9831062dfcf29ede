"""The printable report of a stored result."""

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.dicom_origin import series_headers
from ImagePoseLib.scene.nodes import Node
from MIRegistrationCovarianceLib.files.results import patient_identifiers
from MIRegistrationCovarianceLib.report import registration_report
from MIRegistrationCovarianceLib.scene.checks import Checks, judged
from MIRegistrationCovarianceLib.scene.display.tables import landmark_labels
from MIRegistrationCovarianceLib.scene.jobs import FollowUp


class ReportJob(FollowUp):
    """The targets, structures and landmarks are read as they are now. `identify` names the patient."""

    def __init__(self, transform: Node, path: PathLike, *, identify: bool = False) -> None:
        super().__init__(transform)
        if not str(path).lower().endswith((".html", ".htm")):
            raise InputError("The report's name must end in .html.")
        checks, self._path = Checks.of(transform), path
        self._result = judged(transform, checks, self._result.settings.tolerance)
        self._outlines = checks.structure_masks()
        self._landmark_names = landmark_labels(transform, self._result)
        self._identifiers = None
        if identify:
            self._identifiers = patient_identifiers(
                *map(series_headers, (self._inputs.fixed, self._inputs.moving))
            )
            if not self._identifiers:
                raise InputError("The patient cannot be named, since no DICOM headers are at hand.")

    def compute(self, progress: Progress | None = None) -> str:
        stage(progress)(0.5, "Drawing")
        return registration_report(
            self._result,
            self._volumes["fixed"],
            self._volumes["moving"],
            landmark_names=self._landmark_names,
            outlines=self._outlines,
            identifiers=self._identifiers,
        ).html()

    def store(self, page: str) -> None:
        self._check_unchanged()
        write_text_atomically(self._path, page)
