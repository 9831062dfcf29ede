"""A DICOM series as a volume.

The third axis runs from the first slice's position to the last one's, so a gantry tilt becomes a
shear. SimpleITK's series reader takes the slice normal instead, which misplaces tilted scans.
"""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import is_dicom
from ImagePoseLib.files.dicom.slices import ImageFile, read_image_file
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.limits import MAX_INPUT_VOXELS, require_within
from ImagePoseLib.volume import Volume

_MOST_FILES = 50_000
_POSITION_ROUNDING = 0.11  # mm; some scanners write positions with one decimal
_FORMATS = "Give a .nrrd, .nhdr, .nii, .nii.gz, .mha or .mhd file, or a folder of DICOM files."


def read_series(source: Path) -> Volume:
    """The one series under a folder, or the series that a file belongs to."""
    files = _series_in(source) if source.is_dir() else _series_of(source)
    files = list({file.instance: file for file in files}.values())  # a file may be there twice
    files = [file for file in files if not file.is_localizer] or files
    if problem := next((file.problem for file in files if file.problem), ""):
        raise InputError(problem)
    slices = [each for file in files for each in file.slices]
    require_within("voxels", (len(slices), *files[0].shape), MAX_INPUT_VOXELS, "Export fewer slices.")
    axes = slices[0].axes
    if any(file.shape != files[0].shape for file in files) or not np.allclose(
        [each.axes for each in slices], axes, rtol=0, atol=1e-3 * np.abs(axes).max()
    ):
        raise InputError(
            "The slices differ in size, pixel spacing or orientation, so they are not one volume."
        )
    normal = np.cross(*axes) / np.linalg.norm(np.cross(*axes))
    positions = np.array([each.position for each in slices])
    order = np.argsort(positions @ normal)
    step = _even_step(positions[order], normal) if len(slices) > 1 else normal * slices[0].thickness
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3] = np.column_stack([*axes, step, positions[order[0]]])
    return Volume(_stacked(files, np.argsort(order)), LPS_TO_RAS @ ijk_to_lps)


def _series_in(folder: Path) -> list[ImageFile]:
    series = defaultdict(list)
    for file in _image_files(folder, "**/*"):
        series[file.series].append(file)
    if not series:
        raise InputError(f"The folder holds no DICOM images. {_FORMATS}")
    scans = [files for files in series.values() if not all(file.is_localizer for file in files)]
    if len(scans) > 1:
        examples = "; ".join(
            f"{files[0].path.relative_to(folder)} ({files[0].label}, {len(files)} files)"
            for files in scans[:8]
        )
        raise InputError(
            f"The folder holds {len(scans)} series. Give a file of the one you want: {examples}."
        )
    return (scans or list(series.values()))[0]


def _series_of(path: Path) -> list[ImageFile]:
    chosen = read_image_file(path) if is_dicom(path) else None
    if chosen is None:
        raise InputError(f"This is not a volume in a known format. {_FORMATS}")
    if len(chosen.slices) > 1:
        return [chosen]
    return [file for file in _image_files(path.parent, "*") if file.series == chosen.series] or [chosen]


def _image_files(folder: Path, pattern: str) -> list[ImageFile]:
    paths = sorted(islice(folder.glob(pattern), _MOST_FILES + 1))
    if len(paths) > _MOST_FILES:
        raise InputError(f"The folder holds more than {_MOST_FILES:,} files. Give the folder of one series.")
    # "._" files are macOS's notes on a copied file.
    visible = [path for path in paths if path.is_file() and not path.name.startswith(".")]
    marked = {path for path in visible if path.suffix.lower() == ".dcm" or is_dicom(path)}
    # A copy that failed at once has no marker, but is still named like the other slices.
    patterns = {re.sub(r"\d+", "0", str(path)) for path in marked}
    files = (read_image_file(path) for path in visible if re.sub(r"\d+", "0", str(path)) in patterns)
    return [file for file in files if file is not None]


def _even_step(positions: Array, normal: Array) -> Array:
    gaps = np.diff(positions @ normal)
    if gaps.min() < 1e-3:
        raise InputError(
            "Several images lie at one position: this is a 4D series (times, echoes or b-values). "
            "Load it in Slicer and save the volume that you want as .nrrd."
        )
    step = (positions[-1] - positions[0]) / len(gaps)
    strays = np.linalg.norm(positions - positions[0] - np.outer(np.arange(len(positions)), step), axis=1)
    if strays.max() > min(_POSITION_ROUNDING, 0.2 * gaps.mean()):
        raise InputError(
            f"The slices are unevenly spaced (gaps of {gaps.min():.3g} to {gaps.max():.3g} mm; up to "
            f"{strays.max():.2g} mm off a regular grid). Files may be missing. If not, load the series in "
            "Slicer, harden its acquisition transform and save it as .nrrd."
        )
    return step


def _stacked(files: list[ImageFile], places: Array) -> Array:
    """Rescaled values, in the smallest type that holds them exactly. Slice n goes to `places[n]`."""
    array = np.empty((len(places), *files[0].shape), np.int16)
    remaining = iter(places)
    for file in files:
        for each, stored in zip(file.slices, file.read_pixels(), strict=True):
            values, needed = each.rescaled(stored)
            if not np.can_cast(needed, array.dtype):
                array = array.astype(needed)
            array[next(remaining)] = values
    return array
