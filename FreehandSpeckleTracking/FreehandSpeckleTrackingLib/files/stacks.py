"""Frames stacked in one NRRD, MetaImage or NIfTI file, with or without PLUS's or Slicer's fields."""

from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.files.nrrd import read_header_fields, read_nrrd, sequence_times
from FreehandSpeckleTrackingLib.files.plus import is_plus, plus_sweep
from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.sweep import Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files import itk_images, nifti
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES
from ImagePoseLib.runtime.limits import MAX_SWEEP_PIXELS

SUFFIXES = NRRD_SUFFIXES + METAIMAGE_SUFFIXES + nifti.SUFFIXES


@np.errstate(over="ignore", invalid="ignore")  # an absurd spacing counts as none
def read_stack(path: Path, request: Request) -> Sweep:
    if path.name.lower().endswith(nifti.SUFFIXES):
        fields, (values, ijk_to_ras) = {}, nifti.read_nifti(path, MAX_SWEEP_PIXELS)
    else:
        fields = read_header_fields(path)
        is_nrrd = path.suffix.lower() in NRRD_SUFFIXES
        values, ijk_to_ras = read_nrrd(path, fields) if is_nrrd else _read_metaimage(path, fields)
    if is_plus(fields):  # its own orientation field counts, and its axes' directions do not
        ijk_to_ras = np.diag([*np.linalg.norm(ijk_to_ras[:3, :3], axis=0), 1])
        return plus_sweep(*_as_frames(values, ijk_to_ras), fields, request)
    frames, spacing = _as_frames(values, ijk_to_ras)
    wanted = request.numbers(len(frames))
    times = sequence_times(fields, len(frames))
    return Sweep(
        frames[wanted.start : wanted.stop],
        request.spacing or stated_spacing(spacing),
        None if times is None else times[wanted.start : wanted.stop],
        first_frame=wanted.start,
        later_frames=len(frames) - wanted.stop,
    )


def _read_metaimage(path: Path, fields: dict[str, str]) -> tuple[Array, Array]:
    if fields.get("DimSize", "").split()[:2] == ["0", "0"]:
        raise InputError("The file holds transforms but no images.")
    header = itk_images.read_header(path)
    i, j, k, t = (*header.GetSize(), 1, 1)[:4]
    require_sweep_within_limits((k * t if min(i, j) > 1 else t, *header.GetSize()[:2]))
    values = itk_images.read_pixels(header).reshape(-1, k, j, i, header.GetNumberOfComponents())
    return values, itk_images.ijk_to_ras(header)


def _as_frames(values: Array, ijk_to_ras: Array) -> tuple[Array, Array]:
    """Frames and their (x, y) spacing from [t, k, j, i, component], turned as they would be from a node."""
    frame_axis = 2
    if len(values) > 1:
        if 1 not in values.shape[1:4]:
            raise InputError("Each item of the sequence is a 3D volume. A sweep needs 2D frames.")
        frame_axis = 2 - values.shape[1:4].index(1)
        values = values.swapaxes(0, 3 - frame_axis)
    axes = FrameAxes.find(
        values.shape[3:0:-1], [np.nan_to_num(ijk_to_ras, posinf=0, neginf=0)], frame_axis, False
    )
    return axes.frames(values[0]), np.linalg.norm(ijk_to_ras[:3, list(axes.order[:2])], axis=0)
