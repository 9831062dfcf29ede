"""A simulated head in two MR contrasts, with its true motion."""

import numpy as np
from scipy import ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.volume import Volume

# Air, scalp, skull, fluid, grey matter, white matter, lesion.
_T1 = np.array([0, 820, 90, 170, 480, 700, 330], np.float32)
_T2 = np.array([0, 380, 60, 950, 520, 340, 800], np.float32)
_FIELD_OF_VIEW = np.array([168.0, 204.0, 156.0])
_NOISE = 14.0
_FOLD_SIZE = 12.0  # mm


def sample_pair(seed: int = 0) -> tuple[Volume, Volume, Array]:
    """A T1-like fixed volume, a T2-like moving one with thicker slices, and the true `moving_to_fixed`."""
    rng = np.random.default_rng(seed)
    folds = ndimage.zoom(rng.standard_normal((21, 21, 21)).astype(np.float32), 3, order=3)
    truth = rigid_matrix((9.0, -12.0, 6.0), np.radians((7.0, -5.0, 11.0)))
    fixed = _scan(folds, _T1, np.array([1.5, 1.5, 1.5]), np.eye(4), rng)
    moving = _scan(folds, _T2, np.array([1.6, 1.6, 3.0]), truth, rng)
    return fixed, moving, truth


def _scan(folds: Array, contrast: Array, spacing: Array, to_head: Array, rng: np.random.Generator) -> Volume:
    size = np.round(_FIELD_OF_VIEW / spacing).astype(int)
    ijk_to_ras = np.diag([*spacing, 1.0])
    ijk_to_ras[:3, 3] = -(size - 1) / 2 * spacing
    voxels = np.indices(size[::-1]).reshape(3, -1)[::-1].T
    depths = round(spacing[2] / spacing[0])  # a thick slice averages the tissue through it
    signal = np.zeros(len(voxels), np.float32)
    for depth in (np.arange(depths) + 0.5) / depths - 0.5:
        points = transform_points(to_head @ ijk_to_ras, voxels + np.array([0, 0, depth]))
        signal += _head(np.ascontiguousarray(points.T, np.float32), folds, contrast) / depths
    real, imaginary = _NOISE * rng.standard_normal((2, len(signal)), np.float32)
    return Volume(np.hypot(signal + real, imaginary).round().astype(np.int16).reshape(size[::-1]), ijk_to_ras)


def _head(points: Array, folds: Array, contrast: Array) -> Array:
    """Tissues painted from the outside in, each with a soft edge."""
    air, scalp, skull, fluid, grey, white, lesion = contrast
    right, anterior, superior = points

    def depth_in(centre: tuple[float, ...], radii: tuple[float, ...], across: Array = right) -> Array:
        axes = zip((across, anterior, superior), centre, radii, strict=True)
        return (1 - np.sqrt(sum(((axis - at) / radius) ** 2 for axis, at, radius in axes))) * min(radii)

    depth = depth_in((0, 0, 0), (68, 85, 63), right * (1 + anterior / 900))
    brain = depth > 8
    fold = np.zeros_like(depth)
    fold[brain] = ndimage.map_coordinates(folds, points[:, brain] * (3 / _FOLD_SIZE) + 31, order=1)
    from_sulcus = np.minimum(5 * np.abs(fold) + np.maximum(depth - 28, 0) / 3, np.abs(right) + 0.4)
    cortex = np.minimum(depth - 12, from_sulcus - 0.7)
    sides = np.abs(right) + anterior / 8
    layers = [
        (depth, scalp),
        (depth - 5, skull),
        (depth - 10, fluid),
        (cortex, grey),
        (cortex - 2.5, white),
        (depth_in((19, 4, -8), (9, 15, 9), sides), grey),
        (depth_in((9, -2, 6), (6, 27, 9), sides), fluid),
        (depth_in((31, -28, 14), (9, 11, 8)), lesion),
    ]
    signal = np.full_like(depth, air)
    for inside, value in layers:
        signal += (value - signal) * np.clip(inside / 2 + 0.5, 0, 1)
    return signal
