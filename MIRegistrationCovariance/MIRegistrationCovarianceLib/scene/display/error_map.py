"""The expected error everywhere in the overlap, as a volume in millimetres."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Registration

ERROR_MAP_ROLE = "errorMap"
_VOXELS_ACROSS = 24  # the error is smooth, and the views interpolate


def shown_covariance(result: Registration, points: Array, kind: str) -> Array:
    """(m, 3, 3) mm². The total includes the local misfit, so the displays agree with the verdict."""
    misfit = result.local_misfit**2 / 3 if kind == "total" else 0.0
    return result.target_covariance(points, kind) + misfit * np.eye(3)


def expected_error(result: Registration, points: Array, kind: str = "total") -> Array:
    """(m,) RMS mm."""
    return np.sqrt(np.trace(shown_covariance(result, points, kind), axis1=1, axis2=2))


def error_volume(result: Registration, kind: str) -> Volume:
    low, high = result.overlap_bounds
    spacing = np.maximum(high - low, 1e-3) / _VOXELS_ACROSS
    ijk_to_ras = np.diag([*spacing, 1.0])
    ijk_to_ras[:3, 3] = low + spacing / 2
    shape = (_VOXELS_ACROSS,) * 3
    points = transform_points(ijk_to_ras, np.indices(shape).reshape(3, -1)[::-1].T)
    return Volume(expected_error(result, points, kind).astype(np.float32).reshape(shape), ijk_to_ras)
