"""From the patches' positions to one plane a frame: a median filter, then least median of squares."""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import MAD_TO_DEVIATION

_TRIPLES = 120  # finds three good patches with probability 1 - 1e-7 when half are bad
_FRAMES_AT_ONCE = 64


def nan_median(values: Array, axis: int) -> Array:
    """`np.nanmedian`, several times faster and silent where all are NaN."""
    ordered = np.sort(values, axis=axis)
    count = np.sum(~np.isnan(ordered), axis=axis, keepdims=True)
    middle = (np.take_along_axis(ordered, index, axis) for index in ((count - 1) // 2, count // 2))
    return np.squeeze(sum(middle) / 2, axis)


def spans_a_plane(centres: Array) -> bool:
    """Whether there are enough (patches, 2) centres, and not in one line, to fit a plane robustly."""
    return (
        len(centres) >= thresholds.FEWEST_PATCHES
        and np.linalg.matrix_rank(centres - centres[0], tol=0.5) == 2
    )


def median_filter(positions: Array, cells: Array) -> Array:
    """The 3x3 median of (frames, patches) positions, for patches at (patches, 2) grid cells.

    A neighbour counts only with the one opposite, so a tilted plane is kept at the grid's edge.
    """
    count = len(cells)
    patch_at = np.full(cells.max(axis=0) + 3, count)
    patch_at[tuple(cells.T + 1)] = np.arange(count)
    neighbours = patch_at[tuple(cells.T[:, :, None] + np.indices((3, 3)).reshape(2, 1, 9))]
    neighbours[neighbours[:, ::-1] == count] = count
    return nan_median(np.pad(positions, ((0, 0), (0, 1)), constant_values=np.nan)[:, neighbours], axis=2)


def fit_planes(positions: Array, centres: Array) -> tuple[Array, Array]:
    """(frames, 3) of z = a + b x + c y at (patches, 2) centres, and which patches fit each plane.

    The plane through three patches with the least median of squares picks the inliers, which are then
    fitted by least squares (Rousseeuw and Leroy).
    """
    count = len(centres)
    design = np.column_stack([np.ones(count), centres])
    triples = np.random.default_rng(0).random((3 * _TRIPLES, count)).argsort(axis=1)[:, :3]
    areas = np.abs(np.linalg.det(design[triples]))
    triples = triples[areas > 0.05 * areas.max()][:_TRIPLES]
    through = design @ np.linalg.inv(design[triples])  # from three positions to the plane at every patch
    rank = min(count // 2 + 1, count - 1)
    inliers = np.empty(positions.shape, bool)
    for start in range(0, len(positions), _FRAMES_AT_ONCE):
        block = positions[start : start + _FRAMES_AT_ONCE]
        misses = np.abs(block - block[:, triples].transpose(1, 0, 2) @ through.transpose(0, 2, 1))
        medians = np.partition(misses, rank, axis=2)[..., rank]
        best = medians.argmin(axis=0), np.arange(len(block))
        deviation = MAD_TO_DEVIATION * (1 + 5 / max(count - 3, 1)) * medians[best]
        inliers[start : start + len(block)] = (
            misses[best] <= thresholds.INLIER_DEVIATIONS * deviation[:, None] + 1e-9
        )
    normal = np.einsum("fp,pa,pb->fab", inliers, design, design, optimize=True)
    return np.linalg.solve(normal, ((inliers * positions) @ design)[..., None])[..., 0], inliers
