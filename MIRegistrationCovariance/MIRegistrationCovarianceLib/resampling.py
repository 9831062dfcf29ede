"""Carrying a volume across a transform: onto another volume's grid, or by its header alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine
from ImagePoseLib.runtime.threads import thread_map
from ImagePoseLib.volume import Volume

KINDS = ("image", "labels", "dose")
# ITK is two to three times as fast as SciPy but takes 0.24 s to load, which it earns back at about this size.
ITK_FROM_VOXELS = 15_000_000
_SLAB = 8  # slices for a thread at a time

# Both were chosen by reasoning, and are checked on real scans in the tests.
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
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    to_source = np.linalg.solve(moved(moving, moving_to_fixed).ijk_to_ras, fixed.ijk_to_ras)
    whole = kind == "labels" and moving.array.dtype.kind in "biu"
    native = np.dtype(np.uint8) if moving.array.dtype == bool else moving.array.dtype.newbyteorder("=")
    source = moving.array.astype(native if whole else np.float32, copy=False)
    outside = source.min() if kind == "image" else 0
    if not np.isfinite(outside):
        outside = source.min(where=np.isfinite(source), initial=np.finfo(np.float32).max)
    interpolate = _with_itk if fixed.array.size > ITK_FROM_VOXELS else _with_scipy
    array = interpolate(source, to_source, fixed.array.shape, kind != "labels", float(outside))
    return Volume(array, fixed.ijk_to_ras, moving.modality)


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


def _with_itk(source: Array, to_source: Array, shape: tuple[int, ...], linear: bool, outside: float) -> Array:
    import SimpleITK as sitk

    # Both images keep unit geometry, so the transform is one between voxel indices.
    image = sitk.Resample(
        sitk.GetImageFromArray(source, isVector=False),
        shape[::-1],
        sitk.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist()),
        sitk.sitkLinear if linear else sitk.sitkNearestNeighbor,
        defaultPixelValue=outside,
    )
    return sitk.GetArrayFromImage(image)


def _with_scipy(
    source: Array, to_source: Array, shape: tuple[int, ...], linear: bool, outside: float
) -> Array:
    """As ITK does, this takes the source to reach half a voxel beyond its outermost centres."""
    matrix, offset = to_source[2::-1, 2::-1], to_source[2::-1, 3]  # in the arrays' order of axes
    padded, result = np.pad(source, 1, "edge"), np.empty(shape, source.dtype)
    # The stretch of each row that lies in the source, from where the row crosses the source's faces.
    starts = np.moveaxis(np.indices(shape[:2]), 0, -1) @ matrix[:, :2].T + offset
    faces = np.array([np.full(3, -0.5), np.subtract(source.shape, 0.5)])[:, None, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.sort((faces - starts) / matrix[:, 2], axis=0)
    first, last = crossings[0].max(axis=-1, keepdims=True), crossings[1].min(axis=-1, keepdims=True)
    columns = np.arange(shape[2])

    def fill(start: int) -> None:
        slab = slice(start, start + _SLAB)
        shift = offset + 1 + start * matrix[:, 0]
        ndimage.affine_transform(padded, matrix, shift, output=result[slab], order=int(linear))
        result[slab][(columns < first[slab]) | (columns > last[slab])] = outside

    list(thread_map(fill, range(0, shape[0], _SLAB)))
    return result
