"""The parameters of x -> c + R S (x - c) + t: mm, a rotation vector in degrees, and scale factors."""

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import nearest_orthonormal, transform_points

NAMES = ("tx", "ty", "tz", "rx", "ry", "rz", "sx", "sy", "sz")
UNITS = ("mm",) * 3 + ("degrees",) * 3 + ("",) * 3
GROUPS = {"translation": slice(0, 3), "rotation": slice(3, 6), "scaling": slice(6, 9)}


def to_matrix(parameters: Array, centre: Array) -> Array:
    """(..., 4, 4) matrices from (..., 6 or 9) parameters."""
    linear = Rotation.from_rotvec(np.radians(parameters[..., 3:6])).as_matrix()
    if parameters.shape[-1] == 9:
        linear = linear * parameters[..., None, 6:]
    matrix = np.zeros((*parameters.shape[:-1], 4, 4))
    matrix[..., :3, :3] = linear
    matrix[..., :3, 3] = centre - linear @ centre + parameters[..., :3]
    matrix[..., 3, 3] = 1
    return matrix


def from_matrix(matrix: Array, centre: Array, dof: int) -> Array:
    """The parameters of the nearest such matrix that takes `centre` to the same place."""
    scales = np.linalg.norm(matrix[:3, :3], axis=0)
    rotation = np.degrees(Rotation.from_matrix(nearest_orthonormal(matrix[:3, :3] / scales)).as_rotvec())
    return np.concatenate([transform_points(matrix, centre) - centre, rotation, scales])[:dof]


def nearest_equivalent(parameters: Array, reference: Array) -> Array:
    """The same transform, with a turn near 180° written the same way round as in `reference`."""
    turn = parameters[3:6]
    other_way = np.concatenate(
        [parameters[:3], turn * (1 - 360 / (np.linalg.norm(turn) + 1e-30)), parameters[6:]]
    )
    return other_way if turn @ reference[3:6] < -(90**2) else parameters


def matrix_derivatives(parameters: Array, centre: Array) -> Array:
    """(dof, 4, 4): the matrix's derivative by each parameter."""
    step = 1e-4
    steps = step * np.eye(len(parameters))
    return (to_matrix(parameters + steps, centre) - to_matrix(parameters - steps, centre)) / (2 * step)


def point_jacobians(derivatives: Array, points: Array) -> Array:
    """(m, 3, dof): how the images of (m, 3) points move, given a matrix's (dof, 4, 4) derivatives."""
    return transform_points(derivatives, points).transpose(1, 2, 0)


def rms_distance(first: Array, second: Array, points: Array) -> Array:
    """RMS distance between where two matrices, or stacks of them, take the points."""
    return np.sqrt(np.square(transform_points(first - second, points)).sum(axis=-1).mean(axis=-1))
