"""Targets, landmark pairs and a tolerance, read from markups. Changing them needs no new registration."""

from typing import Any

import numpy as np
import slicer

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import Node
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.results import is_hardened, store_registration, stored_registration

POINT_ROLES = ("targets", "fixed_landmarks", "moving_landmarks")


def read_points(
    targets: Node, landmarks: tuple[Node, Node] | None, *, without: Node = None
) -> dict[str, Any]:
    """The `targets` and `landmarks` arguments of `register`. `without` applies to the moving landmarks."""
    fixed, moving = landmarks or (None, None)
    if fixed is not None and fixed is moving:
        raise InputError("The fixed and the moving landmarks are the same list. Choose two lists.")
    pairs = (_points(fixed), _points(moving, without))
    return {"targets": _points(targets), "landmarks": pairs}


def judge(
    transform: Node,
    targets: Node = None,
    landmarks: tuple[Node, Node] | None = None,
    tolerance: float = 0.0,
    *,
    allow_unpaired: bool = False,
) -> Registration:
    """Hold the stored result to these demands in place of its earlier ones, and store it again.

    `allow_unpaired` leaves out the last landmarks of the longer list, whose partners are yet to be placed.
    """
    result, hardened = stored_registration(transform), is_hardened(transform)
    points = read_points(targets, landmarks, without=None if hardened else transform)
    fixed, moving = points["landmarks"]
    if hardened:
        moving = transform_points(np.linalg.inv(result.moving_to_fixed), moving)
    count = min(len(fixed), len(moving)) if allow_unpaired else None
    pairs = (fixed[:count], moving[:count])
    result = result.judged(targets=points["targets"], landmarks=pairs, tolerance=tolerance)
    refer_to_points(transform, targets, landmarks)
    store_registration(transform, result)
    return result


def refer_to_points(transform: Node, targets: Node, landmarks: tuple[Node, Node] | None) -> None:
    for role, node in zip(POINT_ROLES, (targets, *(landmarks or (None, None))), strict=True):
        if transform.GetNodeReference(role) is not node:
            transform.SetNodeReferenceID(role, node.GetID() if node else None)


def _points(node: Node, without: Node = None) -> Array:
    if node is None:
        return np.empty((0, 3))
    if not isinstance(node, slicer.vtkMRMLMarkupsNode):
        raise InputError("Targets and landmarks must be point lists.")
    return points_from_node(node, without=without)
