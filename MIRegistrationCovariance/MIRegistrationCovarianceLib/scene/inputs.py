"""The nodes that a registration reads."""

from dataclasses import dataclass, replace

import numpy as np
import slicer

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, world_matrix
from ImagePoseLib.scene.volumes import position_error_in_file, volume_from_node
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.scene.masks import mask_from_node

ROLES = ("fixed", "moving", "fixed_mask", "moving_mask")


@dataclass(frozen=True)
class Inputs:
    """A mask is a segmentation (all of it, or the segment given by ID or name), a label map or an ROI."""

    fixed: Node
    moving: Node
    fixed_mask: Node = None
    moving_mask: Node = None
    fixed_segment: str = ""
    moving_segment: str = ""

    @property
    def nodes(self) -> dict[str, Node]:
        return {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}

    def check(self, output: Node) -> None:
        for role in ("fixed", "moving"):
            node = getattr(self, role)
            if not isinstance(node, slicer.vtkMRMLVolumeNode) or node.GetScene() is None:
                raise InputError(f"The {role} volume must be a volume node in the scene.")
        if self.fixed is self.moving:
            raise InputError("The fixed and the moving volume are the same. Choose two different volumes.")
        if output is None:
            return
        if not isinstance(output, slicer.vtkMRMLTransformNode) or output.GetScene() is None:
            raise InputError("The output must be a transform node in the scene.")
        if output.GetParentTransformNode() is not None:
            raise InputError(f'Take the output transform "{output.GetName()}" out of its parent transform.')
        for node in filter(None, (self.fixed, self.fixed_mask)):
            if output in ancestors(node):
                raise InputError(f'The output transform "{output.GetName()}" would move "{node.GetName()}".')

    def read(self, role: str, output: Node) -> Volume:
        """The input in world space, but without the output transform, which is about to be replaced."""
        node = getattr(self, role)
        without = output if role.startswith("moving") and output in ancestors(self.moving) else None
        if not role.endswith("mask"):
            return volume_from_node(node, without=without)
        mask = mask_from_node(node, getattr(self, role.replace("mask", "segment")), without=without)
        if role == "moving_mask" and self.mask_drawn_on_result(output):
            return Volume(mask.array, np.linalg.solve(matrix_to_parent(output), mask.ijk_to_ras))
        return mask

    def read_all(self, output: Node) -> dict[str, Volume]:
        return {role: self.read(role, output) for role in self.nodes}

    def with_origins(self, volumes: dict[str, Volume]) -> dict[str, Volume]:
        """The volumes by role, with what their files state: modality, patient ID and position error."""
        known = dict(volumes)
        ids = dicom_origin.patient_ids(self.fixed, self.moving)
        for role, patient in zip(("fixed", "moving"), ids, strict=True):
            node = getattr(self, role)
            error = volumes[role].position_error or position_error_in_file(node)
            modality = dicom_origin.modality(node)
            known[role] = replace(volumes[role], modality=modality, patient_id=patient, position_error=error)
        return known

    def mask_drawn_on_result(self, output: Node) -> bool:
        """A new moving mask covers what it is seen to cover, even while an earlier result is applied."""
        return (
            output in ancestors(self.moving)
            and self.moving_mask not in (None, self.fixed_mask, output.GetNodeReference("moving_mask"))
            and output not in ancestors(self.moving_mask)
        )

    def start(self, initial: Node, output: Node) -> Array:
        """The world-to-world matrix of a starting transform, for the volumes as `read` places them."""
        if not isinstance(initial, slicer.vtkMRMLTransformNode):
            raise InputError("The starting transform must be a transform node.")
        if initial is not output and initial in ancestors(self.moving):
            # It has already moved the volume, and must not count twice.
            return matrix_to_parent(output) if output in ancestors(self.moving) else np.eye(4)
        return world_matrix(initial, without=output) @ matrix_to_parent(initial)
