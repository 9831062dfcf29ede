"""Tracked systems fold the pixel size into each frame's transform; this takes the two apart."""

from collections.abc import Sequence

import numpy as np

from FreehandSpeckleTrackingLib.errors import depth_change
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import nearest_orthonormal

_SAME_SIZE = 0.01  # relative
_MOST_SKEW = np.sin(np.radians(5))


def split_pixel_transforms(
    matrices: Array, numbers: Sequence[int] | None = None
) -> tuple[tuple[float, float] | None, Array]:
    """The (x, y) pixel size and rigid poses in (n, 4, 4) transforms of pixel indices, NaN where invalid.

    The size is None if the transforms do not scale. Their third column is arbitrary and is ignored.
    `numbers` name the frames in messages.
    """
    poses = np.full(matrices.shape, np.nan)
    sizes = np.linalg.norm(matrices[:, :3, :2], axis=1)
    known = np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2)) & (sizes > 0).all(axis=1))
    if not len(known):
        return None, poses
    sizes = sizes[known]
    changed = (np.abs(sizes / sizes[0] - 1) > _SAME_SIZE).any(axis=1)
    if changed.any():
        index = known[changed][0]
        raise depth_change(index if numbers is None else numbers[index])
    axes = matrices[known, :3, :2] / sizes[:, None]
    if np.abs((axes[..., 0] * axes[..., 1]).sum(axis=1)).max() > _MOST_SKEW:
        raise InputError(
            "The image's axes are not at right angles in its transform. Check the probe calibration."
        )
    axes = nearest_orthonormal(axes)
    poses[known] = np.eye(4)
    poses[known, :3, :2] = axes
    poses[known, :3, 2] = np.cross(axes[..., 0], axes[..., 1])
    poses[known, :3, 3] = matrices[known, :3, 3]
    x, y = np.median(sizes, axis=0)
    return (None if np.allclose((x, y), 1, atol=_SAME_SIZE) else (float(x), float(y))), poses
