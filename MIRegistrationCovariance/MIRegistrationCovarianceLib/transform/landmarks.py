"""A starting transform from pairs of landmarks."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from MIRegistrationCovarianceLib.transform.parameters import nearest_allowed_rotation

# Points whose spread across a line is under this share of their spread along it cannot fix the turn about
# that line. Set by judgement: at this share, picking errors of 1% of the length turn the start by 10°.
_LEAST_BREADTH = 0.05


def start_from_landmarks(fixed_points: ArrayLike, moving_points: ArrayLike, dof: int = 6) -> Array:
    """The rigid transform that best lays each moving landmark on its fixed partner, by least squares.

    Parameters
    ----------
    fixed_points, moving_points : (m, 3) array_like
        Matching RAS points in mm, each in its own volume's space. One pair gives a shift. Points along one
        line give the smallest turn that lines them up.
    dof : {3, 4, 6, 9}
        The registration's model. With 3 the start only shifts, and with 4 it turns only about the A axis.

    Returns
    -------
    moving_to_fixed : (4, 4) ndarray
        For the `initial` of `register`.

    Examples
    --------
    >>> start_from_landmarks([[10, 0, 0]], [[4, 0, 0]])[:3, 3].tolist()
    [6.0, 0.0, 0.0]
    """
    fixed = as_numbers(fixed_points, (None, 3), "The fixed landmarks")
    moving = as_numbers(moving_points, (None, 3), "The moving landmarks")
    if len(fixed) != len(moving):
        raise InputError(f"Landmarks come in pairs, but {len(fixed)} are fixed and {len(moving)} moving.")
    if not len(fixed):
        raise InputError("A start from landmarks needs at least one pair of points.")
    covariance = (fixed - fixed.mean(axis=0)).T @ (moving - moving.mean(axis=0))
    matrix = np.eye(4)
    # The best turn about one axis follows from the cross-covariance as it does from a rotation.
    matrix[:3, :3] = _best_rotation(covariance) if dof >= 6 else nearest_allowed_rotation(covariance, dof)
    matrix[:3, 3] = fixed.mean(axis=0) - matrix[:3, :3] @ moving.mean(axis=0)
    return matrix


def _best_rotation(covariance: Array) -> Array:
    """Kabsch's solution, which never mirrors."""
    left, spreads, right = np.linalg.svd(covariance)
    if not spreads[0]:
        return np.eye(3)
    if spreads[1] < _LEAST_BREADTH**2 * spreads[0]:
        return Rotation.align_vectors(left[:, :1].T, right[:1])[0].as_matrix()
    return (left * (1, 1, np.linalg.det(left @ right))) @ right
