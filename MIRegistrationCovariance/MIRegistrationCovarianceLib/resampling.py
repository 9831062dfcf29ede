"""Carrying a volume across a transform: onto another volume's grid, or by its header alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine
from ImagePoseLib.volume import Volume

KINDS = ("image", "labels", "dose")

# Both were chosen by reasoning and checked on the real scans and masks of the tests.
_FEW_LABELS = 16  # no scan has so few grey levels
_FLAT_SHARE = 0.7  # of neighbouring non-zero voxels that are equal; noise keeps a scan far below it
_ROWS_SAMPLED = 4000


def resample(moving: Volume, fixed: Volume, moving_to_fixed: ArrayLike, *, kind: str = "image") -> Volume:
    """The moving volume on the fixed volume's grid.

    Parameters
    ----------
    moving, fixed : Volume
        Only the grid of `fixed` is used.
    moving_to_fixed : (4, 4) array
        In RAS mm. To go the other way, swap the volumes and give its inverse.
    kind : {"image", "labels", "dose"}
        An image is interpolated trilinearly, as float32, and gets its lowest finite value where it does
        not reach. A dose gets 0 there. Labels take the nearest voxel, keep their type, and get 0 there.

    Returns
    -------
    Volume

    Examples
    --------
    >>> registered = resample(moving, fixed, result.moving_to_fixed)
    >>> contours = resample(label_map, fixed, result.moving_to_fixed, kind="labels")
    """
    import SimpleITK as sitk  # slow to load, so a command loads it while it does other work

    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    to_source = np.linalg.solve(moved(moving, moving_to_fixed).ijk_to_ras, fixed.ijk_to_ras)
    native = np.dtype(np.uint8) if moving.array.dtype == bool else moving.array.dtype.newbyteorder("=")
    source = moving.array.astype(native if kind == "labels" else np.float32, copy=False)
    outside = source.min() if kind == "image" else 0
    if not np.isfinite(outside):
        outside = source.min(where=np.isfinite(source), initial=np.finfo(np.float32).max)
    # Both images keep unit geometry, so the transform is one between voxel indices.
    image = sitk.Resample(
        sitk.GetImageFromArray(source, isVector=False),
        fixed.size.tolist(),
        sitk.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist()),
        sitk.sitkNearestNeighbor if kind == "labels" else sitk.sitkLinear,
        defaultPixelValue=float(outside),
    )
    return Volume(sitk.GetArrayFromImage(image), fixed.ijk_to_ras, moving.modality)


def moved(volume: Volume, moving_to_fixed: ArrayLike) -> Volume:
    """The same voxels, with the transform taken into their geometry. Nothing is interpolated."""
    return replace(volume, ijk_to_ras=as_affine(moving_to_fixed, "moving_to_fixed") @ volume.ijk_to_ras)


def kind_of(volume: Volume) -> str:
    """The `kind` for `resample`: by DICOM's modality, or else labels if it is flat regions of integers."""
    if volume.modality:
        return "dose" if volume.modality == "RTDOSE" else "image"
    rows = volume.array.reshape(-1, volume.array.shape[-1])
    used = np.flatnonzero(rows.any(axis=1))
    rows = rows[used[:: len(used) // _ROWS_SAMPLED + 1]].astype(float)
    if not np.array_equal(rows, rows.round()) or rows.min(initial=0) < 0:
        return "image"
    if len(np.unique(rows)) <= _FEW_LABELS:
        return "labels"
    inside = (rows[:, 1:] > rows.min()) & (rows[:, :-1] > rows.min())
    equal = inside & (rows[:, 1:] == rows[:, :-1])
    return "labels" if equal.sum() > _FLAT_SHARE * inside.sum() else "image"
