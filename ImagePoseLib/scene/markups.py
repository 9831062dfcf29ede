"""Markups' points as arrays."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import world_matrix


def placed_indices(node: Node) -> list[int]:
    """Leaves out the point that follows the mouse, and those that were skipped or unset."""
    indices = range(node.GetNumberOfControlPoints())
    return [n for n in indices if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]


def points_from_node(node: Node, *, without: Node = None) -> Array:
    """The (m, 3) placed points, where the node's parent transforms (but `without`) put them."""
    points = [tuple(node.GetNthControlPointPositionVector(n)) for n in placed_indices(node)]
    return transform_points(world_matrix(node, without=without), np.reshape(points, (-1, 3)))


def labels_from_node(node: Node) -> list[str]:
    """The labels of `points_from_node`."""
    return [node.GetNthControlPointLabel(n) for n in placed_indices(node)]
