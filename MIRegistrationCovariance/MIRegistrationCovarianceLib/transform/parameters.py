"""The parameters of x -> c + R S (x - c) + t: mm, a rotation vector in degrees, and scale factors."""

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import nearest_orthonormal, transform_points

NAMES = ("tx", "ty", "tz", "rx", "ry", "rz", "sx", "sy", "sz")
UNITS = ("mm",) * 3 + ("degrees",) * 3 + ("",) * 3
GROUPS = {"translation": slice(0, 3), "rotation": slice(3, 6), "scaling": slice(6, 9)}
# Which of the nine each model fits. A couch turns about the patient's anterior axis, y.
FITTED = {3: [0, 1, 2], 4: [0, 1, 2, 4], 6: [0, 1, 2, 3, 4, 5], 9: list(range(9))}
_IDENTITY = np.repeat([0.0, 0.0, 1.0], 3)


def names(dof: int) -> tuple[str, ...]:
    return tuple(NAMES[index] for index in FITTED[dof])


def units(dof: int) -> tuple[str, ...]:
    return tuple(UNITS[index] for index in FITTED[dof])


def all_nine(parameters: Array) -> Array:
    """(..., 9) parameters from (..., dof) ones. Those that are not fitted leave the volume as it is."""
    nine = np.tile(_IDENTITY, (*parameters.shape[:-1], 1))
    nine[..., FITTED[parameters.shape[-1]]] = parameters
    return nine


def to_matrix(parameters: Array, centre: Array) -> Array:
    """(..., 4, 4) matrices from (..., dof) parameters."""
    nine = all_nine(parameters)
    linear = Rotation.from_rotvec(np.radians(nine[..., 3:6])).as_matrix() * nine[..., None, 6:]
    matrix = np.zeros((*parameters.shape[:-1], 4, 4))
    matrix[..., :3, :3] = linear
    matrix[..., :3, 3] = centre - linear @ centre + nine[..., :3]
    matrix[..., 3, 3] = 1
    return matrix


def from_matrix(matrix: Array, centre: Array, dof: int) -> Array:
    """The parameters of the nearest such matrix that takes `centre` to the same place."""
    scales = np.linalg.norm(matrix[:3, :3], axis=0)
    rotation = nearest_allowed_rotation(nearest_orthonormal(matrix[:3, :3] / scales), dof)
    turn = np.degrees(Rotation.from_matrix(rotation).as_rotvec())
    return np.concatenate([transform_points(matrix, centre) - centre, turn, scales])[FITTED[dof]]


def nearest_allowed_rotation(rotations: Array, dof: int) -> Array:
    """The nearest (..., 3, 3) rotations that a model with `dof` parameters can make."""
    if dof >= 6:
        return rotations
    turns = np.zeros(rotations.shape[:-1])
    if dof == 4:
        sine = rotations[..., 0, 2] - rotations[..., 2, 0]
        turns[..., 1] = np.arctan2(sine, rotations[..., 0, 0] + rotations[..., 2, 2])
    return Rotation.from_rotvec(turns).as_matrix()


def nearest_equivalent(parameters: Array, reference: Array) -> Array:
    """The same transform, with a turn near 180° written the same way round as in `reference`."""
    nine = all_nine(parameters)
    if nine[3:6] @ all_nine(reference)[3:6] < -(90**2):
        nine[3:6] *= 1 - 360 / np.linalg.norm(nine[3:6])
    return nine[FITTED[len(parameters)]]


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
