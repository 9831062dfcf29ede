"""`read_sweep`: chooses the reader for a recording."""

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.files.plus import is_plus, plus_sweep
from FreehandSpeckleTrackingLib.files.request import Request, stated_spacing
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_spacing
from ImagePoseLib.files import itk_images
from ImagePoseLib.files.paths import PathLike, reading
from ImagePoseLib.rigid import as_affine


def read_sweep(
    path: PathLike,
    *,
    spacing: float | tuple[float, float] | None = None,
    start: int = 0,
    stop: int | None = None,
    transform: str | None = None,
    image_to_probe: ArrayLike | None = None,
) -> Sweep:
    request = Request(
        None if spacing is None else checked_spacing(spacing),
        start,
        stop,
        transform,
        None if image_to_probe is None else as_affine(image_to_probe, "The ImageToProbe matrix"),
    )
    with reading(path, folder_too=True) as source:
        header = itk_images.read_header(source)
        fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
        frames, sizes = itk_images.read_pixels(header), np.array(header.GetSpacing()[:2])
        if is_plus(fields):
            return plus_sweep(frames, sizes, fields, request)
        return Sweep(frames, request.spacing or stated_spacing(sizes)).part(start, stop)
