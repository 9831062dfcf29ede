"""Putting a result on the moving volume, and taking it off again."""

from collections.abc import Iterable

import numpy as np

from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class, referenced_nodes, remove_node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, set_matrix_to_parent, world_matrix
from MIRegistrationCovarianceLib.scene.results import is_hardened

_FIXED_SIDE = ("fixed", "fixed_mask", "targets", "fixed_landmarks")
_MOVING_SIDE = ("moving", "moving_mask", "moving_landmarks")
_TAKEN_OFF_ROLE, _REPLACES_ROLE = "takenOff", "standsInFor"


def is_applied(transform: Node) -> bool:
    moving = transform.GetNodeReference("moving")
    return moving is not None and (transform in ancestors(moving) or is_hardened(transform))


def apply_result(transform: Node) -> None:
    """Move the moving volume, its mask and its landmarks, and whatever `take_off` released."""
    if not is_hardened(transform):
        carry(transform, _referenced(transform, (*_MOVING_SIDE, _TAKEN_OFF_ROLE)))
        transform.RemoveNodeReferenceIDs(_TAKEN_OFF_ROLE)


def carry(transform: Node, nodes: Iterable[Node], *, by: Node = None) -> None:
    """Put `transform` above each node's existing parents, leaving the fixed volume where it is.

    `by` is a child of `transform` to go in between.
    """
    staying = _staying(transform)
    for node in nodes:
        chain = [node, *ancestors(node)]
        if transform in chain or node in staying:
            continue
        top = [link for link in chain if link not in staying][-1]
        if top is not chain[-1]:
            top = _detach_from_shared_parent(top)
        top.SetAndObserveTransformNodeID((by or transform).GetID())


def pin(transform: Node, node: Node) -> None:
    """Make a node that was drawn on the registered volume follow it from now on, without moving it."""
    undo = add_node(node.GetScene(), "vtkMRMLLinearTransformNode", "Mask to moving volume")
    set_matrix_to_parent(undo, np.linalg.inv(matrix_to_parent(transform)))
    undo.SetAndObserveTransformNodeID(transform.GetID())
    carry(transform, [node], by=undo)


def take_off(transform: Node) -> None:
    """Return everything below the transform to where it was."""
    for child in _children(transform):
        shared = child.GetNodeReference(_REPLACES_ROLE)
        released = [child] if shared is None else _children(child)
        for node in released:
            node.SetAndObserveTransformNodeID(None if shared is None else shared.GetID())
            transform.AddNodeReferenceID(_TAKEN_OFF_ROLE, node.GetID())
        if shared is not None:
            remove_node(child)


def _staying(transform: Node) -> set[Node]:
    """The fixed volume's side, the volumes that other results have put in place, and all above them."""
    nodes, moving = _referenced(transform, _FIXED_SIDE), transform.GetNodeReference("moving")
    for other in nodes_of_class(transform.GetScene(), "vtkMRMLTransformNode"):
        placed = other.GetNodeReference("moving")
        if placed not in (None, moving) and other in ancestors(placed):
            nodes.append(placed)
    return {above for node in nodes for above in (node, *ancestors(node))}


def _detach_from_shared_parent(node: Node) -> Node:
    """A copy of the shared parents takes their place, so that the result can go above them."""
    shared = node.GetParentTransformNode()
    stand_in = add_node(node.GetScene(), "vtkMRMLLinearTransformNode", "Copy of shared parent")
    set_matrix_to_parent(stand_in, world_matrix(node))
    stand_in.SetNodeReferenceID(_REPLACES_ROLE, shared.GetID())
    node.SetAndObserveTransformNodeID(stand_in.GetID())
    return stand_in


def _referenced(transform: Node, roles: Iterable[str]) -> list[Node]:
    return [node for role in roles for node in referenced_nodes(transform, role)]


def _children(transform: Node) -> list[Node]:
    nodes = nodes_of_class(transform.GetScene(), "vtkMRMLTransformableNode")
    return [node for node in nodes if node.GetParentTransformNode() is transform]
