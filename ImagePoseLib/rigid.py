"""4x4 matrix helpers. All take stacks of matrices too."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation, Slerp

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse


def as_affine(matrix: ArrayLike, what: str) -> Array:
    """A checked copy of an invertible 4x4 matrix."""
    affine = as_numbers(matrix, (4, 4), what)
    if not np.allclose(affine[3], (0, 0, 0, 1)):
        raise InputError(f"{what} must have 0 0 0 1 as its last row.")
    if np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{what} is not invertible.")
    return affine


def transform_points(matrix: Array, points: ArrayLike) -> Array:
    """Apply (..., 4, 4) matrices to (..., m, 3) points, or one matrix to one point."""
    moved = np.asarray(points) @ np.swapaxes(matrix[..., :3, :3], -1, -2)
    return moved + (matrix[:3, 3] if matrix.ndim == 2 else matrix[..., None, :3, 3])


def rigid_matrix(translation: ArrayLike, rotation_vector: ArrayLike) -> Array:
    """x -> R x + t from (..., 3) translations and rotation vectors in radians."""
    vectors = np.array(rotation_vector, dtype=float)
    matrix = np.zeros((*vectors.shape[:-1], 4, 4))
    rotations = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix()
    matrix[..., :3, :3] = rotations.reshape(*vectors.shape, 3)
    matrix[..., :3, 3] = translation
    matrix[..., 3, 3] = 1
    return matrix


def rotation_vector(matrix: Array) -> Array:
    """The (..., 3) rotation vectors, in radians, of rigid matrices."""
    rotations = np.array(matrix[..., :3, :3]).reshape(-1, 3, 3)
    return Rotation.from_matrix(rotations).as_rotvec().reshape(*matrix.shape[:-2], 3)


def nearest_orthonormal(linear: Array) -> Array:
    """The nearest matrices with orthonormal columns: rotations, if the (..., 3, 3) input does not mirror."""
    left, _, right = np.linalg.svd(linear, full_matrices=False)
    return left @ right


def cross_matrix(vectors: ArrayLike) -> Array:
    """The (..., 3, 3) matrices M with M w = v x w."""
    return np.cross(np.eye(3), np.asarray(vectors, dtype=float)[..., None, :])


def interpolate_poses(poses: Array) -> Array:
    """Rigid (n, 4, 4) poses with the NaN ones filled in from their neighbours. Two must be known."""
    known = np.flatnonzero(np.isfinite(poses).all(axis=(1, 2)))
    places = np.clip(np.arange(len(poses)), known[0], known[-1])
    turns = Slerp(known, Rotation.from_matrix(poses[known, :3, :3]))(places).as_rotvec()
    return rigid_matrix(
        np.stack([np.interp(places, known, axis) for axis in poses[known, :3, 3].T], axis=1), turns
    )
