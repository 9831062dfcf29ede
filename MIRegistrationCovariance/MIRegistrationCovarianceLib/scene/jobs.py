"""Long work in three steps: a job reads nodes when made, `compute` may run on any thread, `store` writes.

Only `store` changes the scene, so a cancel or an error leaves it as it was.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import slicer
from vtk import vtkImageData

import MIRegistrationCovarianceLib as library
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress
from ImagePoseLib.runtime.threads import thread_count
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent
from ImagePoseLib.scene.volumes import copy_look, image_from_array, set_image
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene import results
from MIRegistrationCovarianceLib.scene.apply_transform import pin
from MIRegistrationCovarianceLib.scene.display.errors import redraw_if_drawn
from MIRegistrationCovarianceLib.scene.display.tint import take_tint_off
from MIRegistrationCovarianceLib.scene.fingerprints import fingerprint
from MIRegistrationCovarianceLib.scene.inputs import Inputs
from MIRegistrationCovarianceLib.scene.targets import read_points, refer_to_points
from MIRegistrationCovarianceLib.validation.result import Study

RESAMPLED_ROLE = "resampled"


class RegistrationJob:
    """`output` is overwritten, or made if None. `settings` are those of `register`."""

    def __init__(
        self,
        inputs: Inputs,
        *,
        output: Node = None,
        initial: Node = None,
        targets: Node = None,
        landmarks: tuple[Node, Node] | None = None,
        **settings: Any,
    ) -> None:
        self._inputs, self._output, self._points = inputs, output, (targets, landmarks)
        self._volumes, self._fingerprints = self._read()
        applied = output in ancestors(inputs.moving)
        self._options = {**settings, **read_points(targets, landmarks, without=output if applied else None)}
        if initial is not None:
            self._options["initial"] = inputs.start(initial, output)
        elif applied and not results.holds_own_result(output):
            self._options["initial"] = matrix_to_parent(output)  # the user has aligned the volumes by hand

    def compute(self, progress: Progress | None = None) -> Registration:
        return library.register(**self._volumes, **self._options, progress=progress)

    def store(self, result: Registration) -> Node:
        """The world-to-world transform. It is not applied, unless it already was."""
        if self._read()[1] != self._fingerprints:
            raise InputError("An input was edited or moved during the registration. Register again.")
        # Outputs are not named after inputs, whose names may identify the patient.
        scene = self._inputs.fixed.GetScene()
        transform = self._output or add_node(scene, "vtkMRMLLinearTransformNode", "Moving to fixed")
        if self._inputs.mask_drawn_on_result(transform):
            transform.RemoveNodeReferenceIDs("fixed_mask")  # it may be the same node, which was to stay
            pin(transform, self._inputs.moving_mask)
        results.store_result(transform, result, self._inputs, self._fingerprints)
        refer_to_points(transform, *self._points)
        redraw_if_drawn(transform, result)
        return transform

    def _read(self) -> tuple[dict[str, Volume], dict[str, Any]]:
        self._inputs.check(self._output)
        volumes = {role: self._inputs.read(role, self._output) for role in self._inputs.nodes}
        return volumes, {role: fingerprint(volume) for role, volume in volumes.items()}


class _FollowUp:
    """Work on a stored result, which must still hold when the work is done."""

    def __init__(self, transform: Node) -> None:
        self._transform = transform
        self._result = results.current_registration(transform)
        self._inputs = results.inputs_of(transform)
        self._volumes = {role: self._inputs.read(role, transform) for role in self._inputs.nodes}
        self._to_fixed = np.eye(4) if results.is_hardened(transform) else self._result.moving_to_fixed

    def _check_unchanged(self) -> None:
        if not np.array_equal(
            results.current_registration(self._transform).parameters, self._result.parameters
        ):
            raise InputError("The registration was replaced meanwhile. Try again.")


class ResamplingJob(_FollowUp):
    """The registered moving volume on the fixed volume's grid, in `output` or the result's own node."""

    def __init__(self, transform: Node, output: Node = None) -> None:
        super().__init__(transform)
        if output in self._inputs.nodes.values():
            raise InputError(f'The resampled volume would overwrite the input "{output.GetName()}".')
        if output is not None and not isinstance(output, slicer.vtkMRMLScalarVolumeNode):
            raise InputError("The resampled volume must be a scalar volume node.")
        self._output = output

    def compute(self, progress: Progress | None = None) -> vtkImageData:
        if progress:
            progress(0.5, "Resampling")
        volume = library.resample(self._volumes["moving"], self._volumes["fixed"], self._to_fixed)
        return image_from_array(volume.array)

    def store(self, image: vtkImageData) -> Node:
        self._check_unchanged()
        moving = self._inputs.moving
        node = self._output or self._transform.GetNodeReference(RESAMPLED_ROLE)
        if node is None or node in self._inputs.nodes.values():
            node = add_node(moving.GetScene(), "vtkMRMLScalarVolumeNode", "Registered volume")
        node.SetAndObserveTransformNodeID(None)
        node.SetVoxelValueQuantity(moving.GetVoxelValueQuantity())
        node.SetVoxelValueUnits(moving.GetVoxelValueUnits())
        copy_look(moving, node)
        take_tint_off(self._transform, node.GetDisplayNode())
        set_image(node, image, self._volumes["fixed"].ijk_to_ras)
        self._transform.SetNodeReferenceID(RESAMPLED_ROLE, node.GetID())
        return node


class StudyJob(_FollowUp):
    """The Monte-Carlo study of a stored result, from its pose. `settings` are those of `monte_carlo`."""

    def __init__(self, transform: Node, **settings: Any) -> None:
        super().__init__(transform)
        self._settings = {"dof": self._result.settings.dof, "search": False, **settings}

    def compute(self, progress: Progress | None = None) -> Study:
        # Threads, since the application cannot start copies of itself as worker processes.
        with ThreadPoolExecutor(thread_count()) as threads:
            options = {"executor": threads, "initial": self._to_fixed, **self._settings}
            return library.monte_carlo(**self._volumes, **options, progress=progress)

    def store(self, study: Study) -> Study:
        self._check_unchanged()
        results.store_study(self._transform, study)
        return study
