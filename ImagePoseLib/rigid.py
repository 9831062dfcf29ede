"""4x4 matrix helpers. All take stacks of matrices too.

Rotations are written out here, since importing SciPy's takes longer than a registration.
"""

import numpy as np
from numpy.typing import ArrayLike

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
    vectors = np.asarray(rotation_vector, dtype=float)
    angles, cross = np.linalg.norm(vectors, axis=-1)[..., None, None], cross_matrix(vectors)
    matrix = np.zeros((*vectors.shape[:-1], 4, 4))
    # Rodrigues' formula, with sinc so that it holds at zero.
    halves = np.sinc(angles / (2 * np.pi))
    matrix[..., :3, :3] = np.eye(3) + np.sinc(angles / np.pi) * cross + halves**2 / 2 * (cross @ cross)
    matrix[..., :3, 3] = translation
    matrix[..., 3, 3] = 1
    return matrix


def rotation_vector(matrix: Array) -> Array:
    """The (..., 3) rotation vectors, in radians, of rigid matrices."""
    rotation = np.asarray(matrix[..., :3, :3], dtype=float)
    trace = np.trace(rotation, axis1=-2, axis2=-1)[..., None, None]
    # This is 4 q qᵀ for the quaternion q. Its largest row gives q accurately at any angle.
    outer = np.empty((*rotation.shape[:-2], 4, 4))
    outer[..., :3, :3] = rotation + np.swapaxes(rotation, -1, -2) + (1 - trace) * np.eye(3)
    skew = rotation[..., [2, 0, 1], [1, 2, 0]] - rotation[..., [1, 2, 0], [2, 0, 1]]
    outer[..., 3, :3] = outer[..., :3, 3] = skew
    outer[..., 3:, 3:] = 1 + trace
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    quaternion = np.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
    quaternion /= np.copysign(np.linalg.norm(quaternion, axis=-1, keepdims=True), quaternion[..., 3:])
    half = np.arctan2(np.linalg.norm(quaternion[..., :3], axis=-1, keepdims=True), quaternion[..., 3:])
    return 2 * quaternion[..., :3] / np.sinc(half / np.pi)


def nearest_orthonormal(linear: Array) -> Array:
    """The nearest matrices with orthonormal columns: rotations, if the (..., 3, 3) input does not mirror."""
    left, _, right = np.linalg.svd(linear, full_matrices=False)
    return left @ right


def cross_matrix(vectors: ArrayLike) -> Array:
    """The (..., 3, 3) matrices M with M w = v x w."""
    return np.cross(np.eye(3), np.asarray(vectors, dtype=float)[..., None, :])


def poses_at(times: ArrayLike, poses: Array, pose_times: ArrayLike, longest_gap: float = np.inf) -> Array:
    """(n, 4, 4) poses interpolated at `times`, from those at the ascending `pose_times`.

    NaN poses are passed over. The result is NaN before the first pose, after the last, and between two that
    are more than `longest_gap` apart. The matrices may scale, if they all do so alike.
    """
    known = np.isfinite(poses).all(axis=(1, 2))
    wanted, recorded, poses = np.asarray(times, float), np.asarray(pose_times, float)[known], poses[known]
    found = np.full((len(wanted), 4, 4), np.nan)
    if not len(poses):
        return found
    places = np.interp(wanted, recorded, np.arange(len(recorded)), left=np.nan, right=np.nan)
    inside = np.flatnonzero(np.isfinite(places))
    before, after = np.floor(places[inside]).astype(int), np.ceil(places[inside]).astype(int)
    start, end, share = poses[before], poses[after], (places[inside] - before)[:, None]
    turns = rotation_vector(nearest_orthonormal(end[:, :3, :3] @ np.linalg.pinv(start[:, :3, :3])))
    turns[before == after] = 0
    start[:, :3, :3] = rigid_matrix(0, share * turns)[:, :3, :3] @ start[:, :3, :3]
    start[:, :3, 3] += share * (end - start)[:, :3, 3]
    bridged = recorded[after] - recorded[before] <= longest_gap
    found[inside[bridged]] = start[bridged]
    return found


def interpolate_poses(poses: Array) -> Array:
    """(n, 4, 4) poses with the NaN ones filled in from their neighbours. One must be known."""
    indices = np.arange(len(poses))
    known = indices[np.isfinite(poses).all(axis=(1, 2))]
    return poses_at(indices.clip(known[0], known[-1]), poses, indices)
