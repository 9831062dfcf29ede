"""A DICOM series as a volume."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import pydicom

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom
from ImagePoseLib.files.dicom.slices import ImageFile, read_image_file
from ImagePoseLib.files.dicom.stacking import Plane, find_grid, split_volumes
from ImagePoseLib.files.paths import PathLike, is_dicom, reading
from ImagePoseLib.files.stored_image import chosen_index
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.limits import MAX_FOLDER_FILES, MAX_INPUT_VOXELS, require_within
from ImagePoseLib.volume import Volume

_MOST_SERIES_LISTED = 8
_FORMATS = "Give a NRRD, NIfTI, Analyze, MetaImage or MGZ file, or a folder of DICOM files."


def read_series(source: Path, index: int | None = None) -> Volume:
    """Volume `index` of the one series under a folder, or of the series that a file belongs to."""
    planes = _chosen_planes(source, index)
    first = planes[0].file
    with parsing_dicom():
        grid = find_grid(planes)
        modality, patient_id = (
            str(first.dataset.get(key) or "").strip() for key in ("Modality", "PatientID")
        )
    count = len(planes) if grid.sources is None else max(len(planes), len(grid.sources))
    require_within("voxels", (count, *first.shape), MAX_INPUT_VOXELS, "Export fewer slices.")
    array = _stacked(planes) if grid.sources is None else _interpolated(_stacked(planes), grid.sources)
    return Volume(array, LPS_TO_RAS @ grid.ijk_to_lps, modality, patient_id)


def read_headers(path: PathLike, index: int | None = None) -> list[pydicom.Dataset]:
    """The header of each file of the volume that `read_volume` gives, in slice order and without pixels.

    They hold the patient's identifiers. pydicom parses values on first use, so use them inside
    `parsing_dicom`.
    """
    with reading(path, folder_too=True) as source:
        if source.is_file() and not is_dicom(source):
            raise InputError("This is not DICOM.")
        datasets = [
            file.dataset for file in dict.fromkeys(each.file for each in _chosen_planes(source, index))
        ]
    for dataset in datasets:
        del dataset.PixelData
    return datasets


def _chosen_planes(source: Path, index: int | None) -> list[Plane]:
    volumes, labels = _volumes(_series_in(source)) if source.is_dir() else _volumes_with(source, index)
    what = f"This is a 4D series of {len(volumes)} volumes."
    return volumes[chosen_index(index, len(volumes), what, labels)]


def _volumes(files: list[ImageFile]) -> tuple[list[list[Plane]], list[str]]:
    files = list({file.instance: file for file in files}.values())  # a file may be there twice
    files = [file for file in files if not file.is_localizer] or files
    if problem := next((file.problem for file in files if file.problem), ""):
        raise InputError(problem)
    with parsing_dicom():
        return split_volumes(files)


def _volumes_with(path: Path, index: int | None) -> tuple[list[list[Plane]], list[str]]:
    """A file that holds a whole volume is itself a choice, unless an index chooses from its series."""
    chosen = read_image_file(path) if is_dicom(path) else None
    if chosen is None:
        raise InputError(f"This is not a volume in a known format. {_FORMATS}")
    if len(chosen.slices) > 1:
        volumes, labels = _volumes([chosen])
        if index is None or len(volumes) > 1:
            return volumes, labels
    return _volumes(
        [file for file in _image_files(path.parent, "*") if file.series == chosen.series] or [chosen]
    )


def _series_in(folder: Path) -> list[ImageFile]:
    series = defaultdict(list)
    for file in _image_files(folder, "**/*"):
        series[file.series].append(file)
    if not series:
        raise InputError(f"The folder holds no DICOM images. {_FORMATS}")
    scans = [files for files in series.values() if not all(file.is_localizer for file in files)]
    scans = [files for files in scans if not files[0].is_derived_map] or scans
    if len(scans) > 1:
        start = f"The folder holds {len(scans)} series. Give a file of the one you want:"
        listed = [
            (files[0], f"{files[0].label}, {len(files)} files") for files in scans[:_MOST_SERIES_LISTED]
        ]
        named = "; ".join(f"{file.path.relative_to(folder)} ({words})" for file, words in listed)
        unnamed = "; ".join(words for _, words in listed)
        raise InputError(f"{start} {named}.", without_names=f"{start} {unnamed}.")
    return (scans or list(series.values()))[0]


def _image_files(folder: Path, pattern: str) -> list[ImageFile]:
    paths = sorted(islice(folder.glob(pattern), MAX_FOLDER_FILES + 1))
    if len(paths) > MAX_FOLDER_FILES:
        raise InputError(
            f"The folder holds more than {MAX_FOLDER_FILES:,} files. Give the folder of one series."
        )
    # "._" files are macOS's notes on a copied file.
    visible = [path for path in paths if path.is_file() and not path.name.startswith(".")]
    marked = {path for path in visible if path.suffix.lower() == ".dcm" or is_dicom(path)}
    # A copy that failed at once has no marker, but is still named like the other slices.
    patterns = {re.sub(r"\d+", "0", str(path)) for path in marked}
    files = (read_image_file(path) for path in visible if re.sub(r"\d+", "0", str(path)) in patterns)
    return [file for file in files if file is not None]


def _stacked(planes: list[Plane]) -> Array:
    """Rescaled values, in the smallest type that holds them exactly."""
    places = defaultdict(list)
    for k, plane in enumerate(planes):
        places[plane.file].append(k)
    array = np.empty((len(planes), *planes[0].file.shape), np.int16)
    for file, of_file in places.items():
        stored = file.read_pixels()
        for k in of_file:
            values, needed = planes[k].slice.rescaled(stored[planes[k].frame])
            if not np.can_cast(needed, array.dtype):
                array = array.astype(needed)
            array[k] = values
    return array


def _interpolated(slices: Array, sources: Array) -> Array:
    """Linearly, at fractional slice numbers. The type stays."""
    array = np.empty((len(sources), *slices.shape[1:]), slices.dtype)
    for k, source in enumerate(sources):
        below = min(int(source), len(slices) - 2)
        values = (below + 1 - source) * slices[below] + (source - below) * slices[below + 1]
        array[k] = np.rint(values) if array.dtype.kind == "i" else values
    return array
