"""The expected error everywhere in the overlap, as a volume in millimetres."""

import numpy as np

from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Registration

ERROR_MAP_ROLE = "errorMap"
NOT_DETERMINED = -1.0  # a voxel's value where there is no estimate; it is not drawn
_VOXELS_ACROSS = 24  # as fine as the local shifts are measured; the views interpolate


def error_volume(result: Registration, kind: str) -> Volume:
    low, high = result.overlap_bounds
    spacing = np.maximum(high - low, 1e-3) / _VOXELS_ACROSS
    ijk_to_ras = np.diag([*spacing, 1.0])
    ijk_to_ras[:3, 3] = low + spacing / 2
    shape = (_VOXELS_ACROSS,) * 3
    errors = result.expected_error(
        transform_points(ijk_to_ras, np.indices(shape).reshape(3, -1)[::-1].T), kind
    )
    return Volume(np.nan_to_num(errors, posinf=NOT_DETERMINED).astype(np.float32).reshape(shape), ijk_to_ras)
