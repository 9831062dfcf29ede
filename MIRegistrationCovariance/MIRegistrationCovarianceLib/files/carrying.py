"""`mi-register apply`: one file carried across a transform."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.points import Points, read_points, write_points
from ImagePoseLib.files.transforms import UNRELIABLE_MARK, is_marked_unreliable
from ImagePoseLib.files.volumes import write_volume
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.files.inputs import (
    Source,
    is_points_file,
    read_alignment,
    read_structure_set,
)
from MIRegistrationCovarianceLib.files.results import read_stored_alignment
from MIRegistrationCovarianceLib.resampling import kind_of, moved, resample

_METHODS = {
    "image": "as an image, trilinearly",
    "labels": "as labels, by the nearest voxel",
    "dose": "as a dose, trilinearly and 0 outside",
}


def carry(options: Namespace, path: Path) -> tuple[str, bool]:
    """Write the output to `path`. Returns what was done, and whether the transform is marked unreliable."""
    reference = options.reference and Source(options.reference, options.reference_index, "--reference-index")
    if is_points_file(options.input):
        points = read_points(options.input, options.coordinates)
        matrix, remark = _input_to_output(options, None, reference)
        write_points(Points(points.labels, transform_points(matrix, points.ras)), path, remark=remark)
        return f"Moved {len(points.labels)} points.", bool(remark)
    if not path.name.lower().endswith((".nrrd", ".nii", ".nii.gz", ".mha")):
        raise InputError("The output's name must end in .nrrd, .nii, .nii.gz or .mha.")
    if not (reference or options.header_only):
        raise InputError("Give --reference for the grid to resample onto, or --header-only.")
    source, volume, kind = _read_input(options)
    matrix, remark = _input_to_output(options, source, reference)
    if not reference:
        write_volume(moved(volume, matrix), path, description=remark)
        return "Changed the geometry and kept the voxels.", bool(remark)
    grid = reference.read()
    _require_overlap(moved(volume, matrix), grid)
    write_volume(resample(volume, grid, matrix, kind=kind), path, description=remark)
    return f"Resampled {_METHODS[kind]}.", bool(remark)


def _read_input(options: Namespace) -> tuple[Source | None, Volume, str]:
    role = "fixed" if options.inverse else "moving"
    drawn_on = _named(options, role)
    if structures := read_structure_set(options.input, options.structure, "--structure", drawn_on, role):
        return None, structures[0].mask(structures[1]), "labels"
    source = Source(options.input, options.index, "--index")
    volume = source.read()
    return source, volume, options.kind or kind_of(volume)


def _input_to_output(
    options: Namespace, source: Source | None, reference: Source | None
) -> tuple[Array, str]:
    """Unless the options name them, the input and the reference stand for the transform's two volumes."""
    fixed, moving = (source, reference) if options.inverse else (reference, source)
    fixed, moving = _named(options, "fixed") or fixed, _named(options, "moving") or moving
    if stored := read_stored_alignment(options.transform):
        matrix, reliable = stored
    else:
        matrix = read_alignment(
            options.transform, fixed, moving, lambda: [each.read() for each in (fixed, moving) if each]
        )
        reliable = not is_marked_unreliable(options.transform)
    return np.linalg.inv(matrix) if options.inverse else matrix, "" if reliable else UNRELIABLE_MARK


def _named(options: Namespace, role: str) -> Source | None:
    path = getattr(options, role)
    return path and Source(path, None, "missing here: give one volume of it")


def _require_overlap(volume: Volume, grid: Volume) -> None:
    corners = transform_points(np.linalg.inv(grid.ijk_to_ras), volume.corners)
    if (corners.max(axis=0) < -1).any() or (corners.min(axis=0) > grid.size).any():
        raise InputError("The moved input lies outside the reference. Is --inverse missing, or one too many?")
