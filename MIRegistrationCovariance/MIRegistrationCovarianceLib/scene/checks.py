"""Targets, structures, landmark pairs and a tolerance. Changing them needs no new registration."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import slicer

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.markups import labels_from_node, points_from_node
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.segments import segment_id, segment_mask, segment_stamp
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image.structures import distinct_names, points_over
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.results import is_hardened, store_registration, stored_registration

_ROLES = ("targets", "fixed_landmarks", "moving_landmarks", "structures")
_SEGMENT = "ImagePose.StructureSegment"


@dataclass(frozen=True)
class Checks:
    """The nodes that a result is held to.

    `segment` is the ID or name of one segment of `structures`; empty takes each of them. `allow_unpaired`
    leaves out the last landmarks of the longer list, whose partners are yet to be placed.
    """

    targets: Node = None
    fixed_landmarks: Node = None
    moving_landmarks: Node = None
    structures: Node = None
    segment: str = ""
    allow_unpaired: bool = False

    @classmethod
    def of(cls, transform: Node) -> Self:
        """Those that the transform's result was last held to."""
        nodes = {role: transform.GetNodeReference(role) for role in _ROLES}
        return cls(**nodes, segment=transform.GetAttribute(_SEGMENT) or "", allow_unpaired=True)

    @property
    def nodes(self) -> list[Node]:
        return [getattr(self, role) for role in _ROLES]

    def read(self, without: Node = None) -> dict[str, Any]:
        """The keyword arguments of `register`. `without` applies to the moving landmarks."""
        if self.fixed_landmarks is not None and self.fixed_landmarks is self.moving_landmarks:
            raise InputError("The fixed and the moving landmarks are the same list. Choose two lists.")
        fixed, moving = _points(self.fixed_landmarks), _points(self.moving_landmarks, without)
        count = min(len(fixed), len(moving)) if self.allow_unpaired else None
        return {
            "targets": _points(self.targets),
            "target_names": labels_from_node(self.targets) if self.targets else [],
            "structures": {
                name: _structure_points(self.structures, segment, segment_stamp(self.structures, segment))
                for name, segment in self._segments().items()
            },
            "landmarks": (fixed[:count], moving[:count]),
        }

    def structure_masks(self) -> dict[str, Volume]:
        return {name: segment_mask(self.structures, segment) for name, segment in self._segments().items()}

    def remember(self, transform: Node) -> None:
        for role, node in zip(_ROLES, self.nodes, strict=True):
            if transform.GetNodeReference(role) is not node:
                transform.SetNodeReferenceID(role, node.GetID() if node else None)
        transform.SetAttribute(_SEGMENT, self.segment or None)

    def _segments(self) -> dict[str, str]:
        """The segments' IDs, by name."""
        if self.structures is None:
            return {}
        if not isinstance(self.structures, slicer.vtkMRMLSegmentationNode):
            raise InputError("The structures must be a segmentation.")
        segments = self.structures.GetSegmentation()
        ids = [segment_id(self.structures, self.segment)] if self.segment else segments.GetSegmentIDs()
        return dict(
            zip(distinct_names([segments.GetSegment(each).GetName() for each in ids]), ids, strict=True)
        )


def judged(transform: Node, checks: Checks, tolerance: float = 0.0) -> Registration:
    """The stored result, held to these demands in place of its earlier ones. The scene is not changed."""
    result, hardened = stored_registration(transform), is_hardened(transform)
    demands = checks.read(None if hardened else transform)
    if hardened:
        fixed, moving = demands["landmarks"]
        demands["landmarks"] = fixed, transform_points(np.linalg.inv(result.moving_to_fixed), moving)
    return result.judged(**demands, tolerance=tolerance)


def judge(transform: Node, checks: Checks, tolerance: float = 0.0) -> Registration:
    """`judged`, and stored."""
    result = judged(transform, checks, tolerance)
    checks.remember(transform)
    store_registration(transform, result)
    return result


def _points(node: Node, without: Node = None) -> Array:
    if node is None:
        return np.empty((0, 3))
    if not isinstance(node, slicer.vtkMRMLMarkupsNode):
        raise InputError("Targets and landmarks must be point lists.")
    return points_from_node(node, without=without)


@lru_cache(maxsize=128)
def _structure_points(node: Node, segment: str, _stamp: object) -> Array:
    """Remembered, since the result is judged again at every step of a dragged target."""
    points = points_over(segment_mask(node, segment))
    points.flags.writeable = False
    return points
