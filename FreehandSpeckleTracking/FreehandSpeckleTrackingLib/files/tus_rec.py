"""Scans of the TUS-REC challenge: HDF5 files of `frames` and `tforms`, through the optional h5py."""

from pathlib import Path
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.files.transform_chains import image_poses
from FreehandSpeckleTrackingLib.sweep import Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.companions import tus_rec_files
from ImagePoseLib.files.paths import read_text
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.runtime.lazy import optional_module

SUFFIXES = (".h5",)

_NO_CALIBRATION = (
    "The data set's calib_matrix.csv, which holds the pixel size, is not in or above this folder."
)


def read_tus_rec(path: Path, request: Request) -> Sweep:
    """The pixel size and the images' poses need the data set's calibration, or the user's."""
    h5py = optional_module("h5py", "TUS-REC's .h5 files")
    calibration, apart = tus_rec_files(path)
    try:
        with h5py.File(path, "r") as scan, h5py.File(apart or path, "r") as tracked:
            stored = _dataset(h5py, scan, "frames")
            if stored is None or stored.ndim < 3:
                raise InputError('The file has no array "frames" of images, as a TUS-REC scan has.')
            count, wanted = len(stored), request.numbers(len(stored))
            require_sweep_within_limits((len(wanted), *stored.shape[1:]))
            frames, transforms = stored[wanted.start : wanted.stop], {}
            if (to_tracker := _dataset(h5py, tracked, "tforms")) is not None:
                if to_tracker.shape != (count, 4, 4):
                    raise InputError(f'"tforms" must hold a 4 x 4 matrix for each of the {count} frames.')
                part = to_tracker[wanted.start : wanted.stop]
                transforms["Probe", "Tracker"] = as_numbers(part, (None, 4, 4), '"tforms"', finite=False)
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError("The file is truncated or damaged, or is not HDF5.") from error
    if calibration is not None and request.image_to_probe is None:
        transforms["Image", "Probe"] = np.tile(read_calibration(calibration), (len(wanted), 1, 1))
    spacing, poses = image_poses(transforms, request, list(wanted))
    return Sweep(
        frames,
        request.spacing or spacing,
        poses=poses,
        first_frame=wanted.start,
        later_frames=count - wanted.stop,
        spacing_doubt="" if calibration else _NO_CALIBRATION,
    )


def read_calibration(path: Path) -> Array:
    """From pixel indices to the probe marker's mm. The file has a scaling, and then a rigid matrix."""
    rows = [line.strip(" ,").split(",") for line in read_text(path).splitlines()]
    try:
        scaling, rigid = np.array([row for row in rows if len(row) == 4], float).reshape(2, 4, 4)
    except ValueError as error:
        raise InputError("The data set's calib_matrix.csv must hold two 4 x 4 matrices.") from error
    return rigid @ scaling @ rigid_matrix((1, 1, 0), (0, 0, 0))  # the challenge counts pixels from 1


def _dataset(h5py: Any, file: Any, name: str) -> Any:
    """None unless the file itself holds it: HDF5 can also point to other files."""
    found = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    return found if isinstance(found, h5py.Dataset) and not (found.is_virtual or found.external) else None
