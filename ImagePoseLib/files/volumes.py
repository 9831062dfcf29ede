"""Volumes from NRRD, NIfTI, MetaImage and DICOM, and to the first three."""

from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files import itk_images, nifti
from ImagePoseLib.files.atomic_output import output_file
from ImagePoseLib.files.paths import PathLike, reading
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES, read_text_header
from ImagePoseLib.runtime.limits import MAX_INPUT_VOXELS, require_within
from ImagePoseLib.volume import Volume

_SPACING_FIELDS = ("spacedirections", "spacings", "elementspacing", "elementsize")
_MILLIMETRES = {"", "mm", "millimeter", "millimeters", "millimetre", "millimetres"}


def read_volume(path: PathLike) -> Volume:
    """Read a .nrrd, .nhdr, .nii, .nii.gz, .mha or .mhd file, or a DICOM series.

    Give a series as its folder, or as any one of its files if the folder holds several series.
    Oblique, sheared and left-handed axes are kept as they are; nothing is resampled.
    """
    with reading(path, folder_too=True) as source:
        name = source.name.lower() if source.is_file() else ""
        if name.endswith(nifti.SUFFIXES):
            values, ijk_to_ras = nifti.read_nifti(source, MAX_INPUT_VOXELS)
        elif name.endswith(NRRD_SUFFIXES + METAIMAGE_SUFFIXES):
            values, ijk_to_ras = _read_with_text_header(source)
        else:
            from ImagePoseLib.files.dicom.series import read_series

            return read_series(source)
        return Volume(one_value_a_voxel(values), ijk_to_ras)


def write_volume(volume: Volume, path: PathLike, *, overwrite: bool = True) -> None:
    """Write a .nrrd, .nii, .nii.gz or .mha file, whole or not at all."""
    name = Path(path).name.lower()
    if not name.endswith((".nrrd", ".mha", *nifti.SUFFIXES)):
        raise InputError(f"{path}: A volume's name must end in .nrrd, .nii, .nii.gz or .mha.")
    with output_file(path, overwrite=overwrite) as staged:
        if name.endswith(nifti.SUFFIXES):
            nifti.write_nifti(itk_images.storable(volume.array), volume.ijk_to_ras, staged)
        else:
            itk_images.write_image(itk_images.to_image(volume), staged)


def _read_with_text_header(path: Path) -> tuple[Array, Array]:
    header, fields = itk_images.read_header(path), read_text_header(path).fields
    require_within("voxels", header.GetSize(), MAX_INPUT_VOXELS, "Crop or resample the volume.")
    if not any(field in fields for field in _SPACING_FIELDS):
        raise InputError("The header states no voxel size. Set it in Slicer's Volumes module and save again.")
    units = fields.get("spaceunits", fields.get("units", "")).lower().split('"')[1::2][:3]
    if other_units := set(units) - _MILLIMETRES:
        raise InputError(f"The voxel size is in {min(other_units)[:20]!r}. Save the volume in mm.")
    i, j, k = (*header.GetSize(), 1)[:3]
    values = itk_images.read_pixels(header).reshape(-1, k, j, i, header.GetNumberOfComponents())
    return values, itk_images.ijk_to_ras(header)


def one_value_a_voxel(values: Array) -> Array:
    """[t, k, j, i, component] to [k, j, i], if that loses nothing: grey may be stored as RGB or RGBA."""
    count, components = values.shape[0], values.shape[-1]
    if count > 1:
        raise InputError(f"This is a 4D image of {count} volumes. Save the one that you want on its own.")
    first = values[0, ..., 0]
    compared = range(1, 3 if components == 4 and values.dtype == np.uint8 else components)
    if not all(np.array_equal(first, values[0, ..., component]) for component in compared):
        raise InputError(
            f"The image has {components} values a voxel (colour, vectors or a 4D series). "
            "Save one of them, or a grey version, as a scalar volume."
        )
    return np.ascontiguousarray(first)
