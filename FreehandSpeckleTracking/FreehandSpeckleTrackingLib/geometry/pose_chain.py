"""Poses as a chain of steps.

A step is (tx, ty, tz, rx, ry, rz) in mm and radians: the next frame's shift at a pivot and its turn
about it, along the axes of the frame that it leaves. rx is tilt, ry is yaw and rz is roll in the plane.
"""

from itertools import accumulate

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix, rotation_vector, transform_points

IN_PLANE = [0, 1, 5]
OUT_OF_PLANE = [2, 3, 4]


def in_space(points_xy: Array) -> Array:
    """(..., 2) frame mm as (..., 3)."""
    return np.concatenate([points_xy, np.zeros_like(points_xy[..., :1])], axis=-1)


def pivot_of(outline: Array) -> Array:
    """The middle of an image region, in 3D frame mm."""
    return in_space((outline.min(axis=0) + outline.max(axis=0)) / 2)


def chain_steps(steps: Array, pivot: Array) -> Array:
    """(n, 4, 4) poses from (n - 1, 6) steps; the first is the identity."""
    moves = rigid_matrix(steps[:, :3], steps[:, 3:]) if len(steps) else np.empty((0, 4, 4))
    moves[:, :3, 3] += pivot - moves[:, :3, :3] @ pivot
    return np.array(list(accumulate(moves, np.matmul, initial=np.eye(4))))


def steps_between(first: Array, second: Array, pivot: Array) -> Array:
    """The (m, 6) steps from each of the poses `first` to its partner in `second`."""
    moves = np.linalg.solve(first, second)
    return np.hstack([transform_points(moves, pivot[None])[:, 0] - pivot, rotation_vector(moves)])


def elevation_basis(points_xy: Array, pivot: Array) -> Array:
    """(q, 3): how far each point leaves the plane per unit of (tz, tilt, yaw)."""
    x, y = (points_xy - pivot[:2]).T
    return np.stack([np.ones_like(x), y, -x], axis=1)


def slide_basis(points_xy: Array, pivot: Array) -> Array:
    """(q, 2, 3): the (x, y) by which each point moves in the plane per unit of (tx, ty, roll)."""
    one, y, minus_x = elevation_basis(points_xy, pivot).T
    return np.array([[one, 0 * one, -y], [0 * one, one, -minus_x]]).transpose(2, 0, 1)


def join_parts(in_plane: Array, out_of_plane: Array) -> Array:
    """(m, 6) steps from their (tx, ty, roll) and (tz, tilt, yaw)."""
    steps = np.empty((len(in_plane), 6))
    steps[:, IN_PLANE], steps[:, OUT_OF_PLANE] = in_plane, out_of_plane
    return steps
