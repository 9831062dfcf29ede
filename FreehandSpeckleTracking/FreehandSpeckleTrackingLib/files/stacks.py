"""Frames stacked in one file of a volume format, with or without PLUS's or Slicer's fields."""

from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.files.nrrd import sequence_times, with_details
from FreehandSpeckleTrackingLib.files.plus import is_plus, plus_sweep
from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.sweep import Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.units import mm_per
from ImagePoseLib.files.volumes import open_image
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.limits import MAX_SWEEP_PIXELS, require_within


@np.errstate(over="ignore", invalid="ignore")  # an absurd spacing counts as none
def read_stack(path: Path, request: Request) -> Sweep:
    image = open_image(path)
    t, k, j, i, _ = image.shape
    require_within("pixel values", image.shape, MAX_SWEEP_PIXELS, "Split or crop the recording.")
    require_sweep_within_limits((k * t if min(i, j) > 1 else t,))
    # Older Slicer puts the frame axis first, which would make every frame a slow, scattered view.
    values, entries = image.rescale(np.ascontiguousarray(image.read())), image.entries
    scale = mm_per(image.unit)
    ijk_to_ras = LPS_TO_RAS if scale is None else image.ijk_to_ras * scale
    if is_plus(entries):  # its own orientation field counts, and its axes' directions do not
        ijk_to_ras = np.diag([*np.linalg.norm(ijk_to_ras[:3, :3], axis=0), 1])
        return with_details(plus_sweep(*_as_frames(values, ijk_to_ras), entries, request), entries)
    frames, spacing = _as_frames(values, ijk_to_ras)
    wanted = request.numbers(len(frames))
    times = sequence_times(entries, len(frames))
    sweep = Sweep(
        frames[wanted.start : wanted.stop],
        request.spacing or stated_spacing(spacing),
        None if times is None else times[wanted.start : wanted.stop],
        first_frame=wanted.start,
        later_frames=len(frames) - wanted.stop,
    )
    return with_details(sweep, entries)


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
