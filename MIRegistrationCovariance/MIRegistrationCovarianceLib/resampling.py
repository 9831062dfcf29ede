"""The moving volume on the fixed volume's grid."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ImagePoseLib.rigid import as_affine
from ImagePoseLib.threads import thread_map
from ImagePoseLib.volume import Volume

_SLICES_AT_ONCE = 8


def resample(moving: Volume, fixed: Volume, moving_to_fixed: ArrayLike) -> Volume:
    """Trilinear, as float32. Voxels that `moving` does not cover get its lowest finite value."""
    to_fixed = as_affine(moving_to_fixed, "moving_to_fixed") @ moving.ijk_to_ras
    kji = [2, 1, 0, 3]
    to_source = np.linalg.solve(to_fixed, fixed.ijk_to_ras)[np.ix_(kji, kji)]
    source = moving.array.astype(np.float32) if moving.array.dtype.char in "eg" else moving.array
    finite = np.isfinite(source) if source.dtype.kind == "f" else np.True_
    outside = float(source.min(where=finite, initial=source.flat[finite.argmax()]))
    output = np.empty(fixed.array.shape, np.float32)

    def fill(start: int) -> None:
        part = output[start : start + _SLICES_AT_ONCE]
        offset = to_source[:3, 3] + start * to_source[:3, 0]
        ndimage.affine_transform(source, to_source[:3, :3], offset, part.shape, part, 1, "nearest")
        # A voxel reaches half a step past its centre, which none of scipy's modes allows for.
        k, j, i = np.ogrid[: part.shape[0], : part.shape[1], : part.shape[2]]
        for row, shift, length in zip(to_source[:3, :3], offset, source.shape, strict=True):
            from_middle = (row[0] * k + row[1] * j + shift - (length - 1) / 2) + row[2] * i
            part[np.abs(from_middle) > length / 2] = outside

    for _ in thread_map(fill, range(0, len(output), _SLICES_AT_ONCE)):
        pass
    return Volume(output, fixed.ijk_to_ras)
