"""How far the errors of the poses may have bent and stretched a volume, for whatever is registered to it."""

import numpy as np

from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space
from FreehandSpeckleTrackingLib.uncertainty.propagation import PoseErrors, point_jacobian
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points

_PLANES = 9  # the errors change slowly along a sweep, and the work grows with this


def deformation(errors: PoseErrors, outline: Array, *, rigid_too: bool = False) -> tuple[Array, Array]:
    """(m, 3) points spread over the scan, and the (m, 3, 3) covariance of each one's error.

    The rigid motion that best explains all the errors is taken out, since a registration undoes it.
    `rigid_too` keeps it, for one sweep among several.
    """
    travel = np.r_[0, np.linalg.norm(np.diff(errors.centres, axis=0), axis=1).cumsum()]
    frames = np.unique(np.searchsorted(travel, np.linspace(0, travel[-1], _PLANES)))
    low, high = outline.min(axis=0), outline.max(axis=0)
    shares = np.array([(1, 1), (1, 5), (5, 1), (5, 5), (3, 3)]) / 6
    points = transform_points(errors.poses[frames], in_space(low + shares * (high - low)))
    weights = np.zeros((len(errors.poses), 6, len(frames), 6))
    weights[frames, :, np.arange(len(frames))] = np.eye(6)
    twists = errors.covariance_of(weights.reshape(len(weights), 6, -1))
    jacobians = point_jacobian(points).reshape(len(frames), -1, 6)
    effect = np.einsum("fpt,fg->fpgt", jacobians, np.eye(len(frames))).reshape(points.size, -1)
    if not rigid_too:
        rigid = jacobians.reshape(-1, 6)
        effect -= rigid @ np.linalg.lstsq(rigid, effect, rcond=None)[0]
    effect = effect.reshape(-1, 3, len(twists))
    return points.reshape(-1, 3), effect @ twists @ effect.transpose(0, 2, 1)
