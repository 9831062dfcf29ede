"""The moving volume on the fixed volume's grid."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ImagePoseLib.rigid import as_affine
from ImagePoseLib.volume import Volume


def resample(moving: Volume, fixed: Volume, moving_to_fixed: ArrayLike) -> Volume:
    """Trilinear, as float32. Voxels that `moving` does not cover get its lowest finite value."""
    to_fixed = as_affine(moving_to_fixed, "moving_to_fixed") @ moving.ijk_to_ras
    to_source = np.linalg.solve(to_fixed, fixed.ijk_to_ras)
    source = moving.array.astype(np.float32, copy=False)
    outside = source.min()
    if not np.isfinite(outside):
        outside = source.min(where=np.isfinite(source), initial=np.finfo(np.float32).max)
    # Both images keep unit geometry, so the transform is one between voxel indices.
    image = sitk.Resample(
        sitk.GetImageFromArray(source, isVector=False),
        fixed.size.tolist(),
        sitk.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist()),
        sitk.sitkLinear,
        defaultPixelValue=float(outside),
    )
    return Volume(sitk.GetArrayFromImage(image), fixed.ijk_to_ras)
