"""Putting a result on the moving volume, and taking it off again."""

from collections.abc import Iterable

import numpy as np
import slicer

from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class, owned_node, referenced_nodes, remove_node
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, set_matrix_to_parent, world_matrix
from MIRegistrationCovarianceLib.scene.results import current_registration, is_hardened, stored_registration

_FIXED_SIDE = ("fixed", "fixed_mask", "targets", "structures", "fixed_landmarks")
_MOVING_SIDE = ("moving", "moving_mask", "moving_landmarks")
INVERSE_ROLE = "inverse"
_TAKEN_OFF_ROLE, _REPLACES_ROLE = "takenOff", "standsInFor"


def is_applied(transform: Node) -> bool:
    moving = transform.GetNodeReference("moving")
    return moving is not None and (transform in ancestors(moving) or is_hardened(transform))


def apply_result(transform: Node) -> None:
    """Move the moving volume, its mask and its landmarks, and whatever `take_off` released."""
    if not is_hardened(transform):
        carry(transform, _referenced(transform, (*_MOVING_SIDE, _TAKEN_OFF_ROLE)))
        transform.RemoveNodeReferenceIDs(_TAKEN_OFF_ROLE)


def apply_correction(transform: Node) -> None:
    """Move the alignment to the best fit that its assessment found. It must then be assessed again."""
    result = current_registration(transform)
    if result.correction is None or not result.best_fit_reliable:
        raise InputError("This result has no correction to apply.")
    if is_hardened(transform):
        raise InputError("The transform is hardened. Assess the volumes again first.")
    apply_result(transform)
    set_matrix_to_parent(transform, result.correction @ result.moving_to_fixed)


def show_handles(transform: Node, shown: bool) -> None:
    """Slicer's own handles for moving and turning, in the middle of the overlap. Showing them applies it."""
    if shown:
        apply_result(transform)
        middle = stored_registration(transform).overlap_bounds.mean(axis=0)
        transform.SetCenterOfTransformation(
            *transform_points(np.linalg.inv(matrix_to_parent(transform)), middle)
        )
    transform.CreateDefaultDisplayNodes()
    display = transform.GetDisplayNode()
    display.SetEditorScalingEnabled(False)
    display.SetEditorScalingSliceEnabled(False)
    display.SetEditorSliceIntersectionVisibility(True)
    display.SetEditorVisibility(shown)


def apply_to(transform: Node, node: Node, *, inverse: bool = False) -> None:
    """Carry any node from the moving volume's space to the fixed one's or, with `inverse`, back."""
    if not isinstance(node, slicer.vtkMRMLTransformableNode) or node is transform:
        raise InputError("Choose a volume, segmentation, model, markup or another transform to move.")
    if node in _staying(transform):
        raise InputError(
            f'"{node.GetName()}" is on the fixed side of a registration, and must stay. Move a copy of it.'
        )
    if not inverse:
        if transform.GetNodeReference(INVERSE_ROLE) in ancestors(node):
            raise InputError(f'"{node.GetName()}" is under the inverse. Take that off in the Data module.')
        carry(transform, [node])
    elif node in _referenced(transform, _MOVING_SIDE) or transform in ancestors(node):
        raise InputError(f'"{node.GetName()}" is on the moving side already. Untick Applied to put it back.')
    else:
        back = owned_node(transform, INVERSE_ROLE, "vtkMRMLLinearTransformNode", "Fixed to moving")
        update_inverse(transform)
        if back not in ancestors(node):
            carry(transform, [node], by=back)


def update_inverse(transform: Node) -> None:
    if back := transform.GetNodeReference(INVERSE_ROLE):
        set_matrix_to_parent(back, np.linalg.inv(matrix_to_parent(transform)))


def carry(transform: Node, nodes: Iterable[Node], *, by: Node = None) -> None:
    """Put `transform` above each node's existing parents, leaving the fixed volume where it is.

    `by` is a child of `transform` to go in between, or its inverse to go in its place.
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
