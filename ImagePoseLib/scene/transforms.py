"""Linear transform nodes as 4x4 arrays."""

import numpy as np
from slicer.util import arrayFromVTKMatrix, vtkMatrixFromArray
from vtk import vtkMatrix4x4

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node


def ancestors(node: Node) -> list[Node]:
    """The transforms above a node, nearest first."""
    parent = node.GetParentTransformNode()
    return [] if parent is None else [parent, *ancestors(parent)]


def matrix_to_parent(transform: Node) -> Array:
    if not transform.IsLinear():
        raise InputError(
            f'The transform "{transform.GetName()}" is not linear. '
            "Harden it on the data (Data module, right-click the grid icon) or remove it."
        )
    matrix = vtkMatrix4x4()
    transform.GetMatrixTransformToParent(matrix)
    return arrayFromVTKMatrix(matrix)


def set_matrix_to_parent(transform: Node, matrix: Array) -> None:
    transform.SetMatrixTransformToParent(vtkMatrixFromArray(np.asarray(matrix, dtype=float)))


def world_matrix(node: Node, *, without: Node = None) -> Array:
    """From a node's own coordinates to the world, through all its parents but `without`."""
    matrix = np.eye(4)
    for parent in ancestors(node):
        if parent is not without:
            matrix = matrix_to_parent(parent) @ matrix
    return matrix
