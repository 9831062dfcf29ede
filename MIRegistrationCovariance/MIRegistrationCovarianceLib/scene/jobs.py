"""Long work in three steps: a job reads nodes when made, `compute` may run on any thread, `store` writes.

Only `store` changes the scene, so a cancel or an error leaves it as it was.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

import MIRegistrationCovarianceLib as library
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.runtime.threads import thread_count
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.stored_results import same_matrix
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, set_matrix_to_parent
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Landmarks, Registration
from MIRegistrationCovarianceLib.scene import results
from MIRegistrationCovarianceLib.scene.apply_transform import pin, take_off, update_inverse
from MIRegistrationCovarianceLib.scene.checks import Checks
from MIRegistrationCovarianceLib.scene.display.errors import redraw_if_drawn
from MIRegistrationCovarianceLib.scene.fingerprints import fingerprint
from MIRegistrationCovarianceLib.scene.inputs import Inputs
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.result import Study
from MIRegistrationCovarianceLib.validation.settings import StudySettings

_DEFAULTS, _NO_CHECKS = RegistrationSettings(), Checks()


class _AlignmentJob:
    """`output` is overwritten, or made if None. `initial` is a transform node for the moving volume."""

    def __init__(
        self,
        inputs: Inputs,
        settings: RegistrationSettings = _DEFAULTS,
        checks: Checks = _NO_CHECKS,
        *,
        output: Node = None,
        initial: Node = None,
    ) -> None:
        self._inputs, self._checks = inputs, checks
        self._output, self._initial = output, initial
        volumes, self._fingerprints = self._read()
        self._applied = output in ancestors(inputs.moving)
        self._arguments: dict[str, Any] = {
            **inputs.with_origins(volumes),
            **checks.read(output if self._applied else None),
            **asdict(settings),
        }
        self._start = None if initial is None else inputs.start(initial, output)
        self._start_record = results.start_record(initial, output)
        self._before = matrix_to_parent(output) if output is not None and output.IsLinear() else None
        self._by_hand = self._before if self._applied and not results.holds_fitted_result(output) else None

    def store(self, result: Registration) -> Node:
        """The world-to-world transform. One that was applied stays so, unless its new pose is unreliable."""
        if self._read()[1] != self._fingerprints:
            raise InputError("An input was edited or moved during the registration. Register again.")
        scene = self._inputs.fixed.GetScene()
        transform = self._output or add_node(scene, "vtkMRMLLinearTransformNode", self._name())
        if self._inputs.mask_drawn_on_result(transform):
            transform.RemoveNodeReferenceIDs("fixed_mask")  # it may be the same node, which was to stay
            pin(transform, self._inputs.moving_mask)
        results.store_result(transform, result, self._inputs, self._fingerprints, self._start_record)
        transform.SetNodeReferenceID(results.START_ROLE, self._initial and self._initial.GetID())
        self._checks.remember(transform)
        update_inverse(transform)
        redraw_if_drawn(transform, result)
        if not (result.verdict.reliable or (result.assessed and self._holds(result.moving_to_fixed))):
            take_off(transform)
            self._keep_manual_alignment()
        return transform

    def _holds(self, matrix: Array) -> bool:
        """Whether the output had this very matrix when the job was made."""
        return self._before is not None and np.array_equal(matrix, self._before)

    def _keep_manual_alignment(self) -> None:
        if self._by_hand is not None and not same_matrix(self._by_hand, np.eye(4)):
            kept = add_node(self._inputs.fixed.GetScene(), "vtkMRMLLinearTransformNode", "Manual alignment")
            set_matrix_to_parent(kept, self._by_hand)

    def _read(self) -> tuple[dict[str, Volume], dict[str, Any]]:
        self._inputs.check(self._output)
        volumes = self._inputs.read_all(self._output)
        return volumes, {role: fingerprint(volume) for role, volume in volumes.items()}

    def _name(self) -> str:
        """Never after the inputs' names, which may identify the patient."""
        fixed, moving = map(dicom_origin.modality, (self._inputs.fixed, self._inputs.moving))
        return f"{moving} to {fixed}" if fixed and moving and fixed != moving else "Moving to fixed"


class RegistrationJob(_AlignmentJob):
    """With no `initial`, an applied `output` that the user has set is the start."""

    def __init__(
        self,
        inputs: Inputs,
        settings: RegistrationSettings = _DEFAULTS,
        checks: Checks = _NO_CHECKS,
        *,
        output: Node = None,
        initial: Node = None,
        landmarks_set_start: bool = False,
    ) -> None:
        super().__init__(inputs, settings, checks, output=output, initial=initial)
        self._arguments["landmarks_set_start"] = landmarks_set_start
        if self._start is None and not landmarks_set_start:
            self._start = self._by_hand

    def compute(self, progress: Progress | None = None) -> Registration:
        return library.register(**self._arguments, initial=self._start, progress=progress)


class AssessmentJob(_AlignmentJob):
    """Assesses the alignment that `initial` gives or, without it, the volumes as they lie."""

    _starting_landmarks: Landmarks | None = None

    @classmethod
    def again(cls, transform: Node, settings: RegistrationSettings, checks: Checks, start: Node) -> Self:
        """For a stored result that the user has moved. `start` is only recorded, as the one now chosen."""
        job = cls(results.inputs_of(transform), settings, checks, output=transform, initial=transform)
        job._initial, job._start_record = start, results.start_record(start, transform)
        job._starting_landmarks = results.stored_registration(transform).starting_landmarks
        return job

    def compute(self, progress: Progress | None = None) -> Registration:
        given = self._before if self._start is None and self._applied else self._start
        result = library.assess(**self._arguments, moving_to_fixed=given, progress=progress)
        return replace(result, starting_landmarks=self._starting_landmarks)

    def store(self, result: Registration) -> Node:
        if self._before is not None and not self._holds(matrix_to_parent(self._output)):
            raise InputError("The transform was moved during the assessment. Assess it again.")
        return super().store(result)


class FollowUp:
    """Work on a stored result, which must still hold when the work is done."""

    def __init__(self, transform: Node) -> None:
        self._transform = transform
        self._result = results.current_registration(transform)
        self._inputs = results.inputs_of(transform)
        self._volumes = self._inputs.with_origins(self._inputs.read_all(transform))
        if results.is_hardened(transform):  # back to where they were registered from
            for role in {"moving", "moving_mask"} & self._volumes.keys():
                self._volumes[role] = results.as_recorded(transform, role, self._volumes[role])

    def _check_unchanged(self) -> None:
        now = results.current_registration(self._transform).moving_to_fixed
        if not np.array_equal(now, self._result.moving_to_fixed):
            raise InputError("The registration was replaced meanwhile. Try again.")


class StudyJob(FollowUp):
    """The Monte-Carlo study of a stored result, from its pose."""

    def __init__(self, transform: Node, settings: StudySettings) -> None:
        super().__init__(transform)
        self._settings = replace(settings, dof=max(self._result.settings.dof, 6), search=False)

    def compute(self, progress: Progress | None = None) -> Study:
        # Threads, since the application cannot start copies of itself as worker processes.
        with ThreadPoolExecutor(thread_count()) as threads:
            options = {"executor": threads, "initial": self._result.moving_to_fixed, **asdict(self._settings)}
            return library.monte_carlo(**self._volumes, **options, progress=progress)

    def store(self, study: Study) -> Study:
        self._check_unchanged()
        results.store_study(self._transform, study)
        return study
