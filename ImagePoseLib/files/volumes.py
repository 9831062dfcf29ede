"""`read_volume` and `write_volume`, which choose the format by the file's name."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files import mgh, nifti
from ImagePoseLib.files.atomic_output import output_file
from ImagePoseLib.files.metaimage import open_metaimage, write_metaimage
from ImagePoseLib.files.nrrd import open_nrrd, write_nrrd
from ImagePoseLib.files.paths import PathLike, has_dicom_marker, reading
from ImagePoseLib.files.stored_image import StoredImage, chosen_index
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES
from ImagePoseLib.files.units import mm_per
from ImagePoseLib.runtime.limits import MAX_INPUT_VOXELS, require_within
from ImagePoseLib.volume import PositionError, Volume

_OPENERS = {
    NRRD_SUFFIXES: open_nrrd,
    METAIMAGE_SUFFIXES: open_metaimage,
    nifti.SUFFIXES: nifti.open_nifti,
    mgh.SUFFIXES: mgh.open_mgh,
}
IMAGE_SUFFIXES = tuple(suffix for suffixes in _OPENERS for suffix in suffixes)

_DESCRIPTION, _POSITION_ERROR = "ImagePose description", "ImagePose position error"  # NRRD entries


def read_volume(path: PathLike, *, index: int | None = None) -> Volume:
    """Read a volume from NRRD, NIfTI, Analyze, MetaImage, MGZ or DICOM.

    Oblique, sheared and left-handed axes are kept as they are. Only DICOM slices that are unevenly
    spaced are resampled.

    Parameters
    ----------
    path : str or path
        A file, or the folder of a DICOM series. If a folder holds several series, give any file of
        the one that you want.
    index : int, optional
        Which volume of a 4D file or series to read, counted from 0.

    Returns
    -------
    Volume
        With its voxel-to-RAS matrix in mm and, from DICOM, its modality and patient ID.

    Raises
    ------
    InputError
        If the file cannot be used. For several volumes and no `index`, the message lists them.

    Examples
    --------
    >>> t1 = read_volume("t1.nii.gz")
    >>> b800 = read_volume("diffusion_series", index=2)
    """
    with reading(path, folder_too=True) as source:
        if not is_image_file(source):
            from ImagePoseLib.files.dicom.series import read_series

            return read_series(source, index)
        image = open_image(source)
        require_within("voxels", image.shape[:4], MAX_INPUT_VOXELS, "Crop or resample the volume.")
        if not image.states_spacing:
            raise InputError(
                "The header states no voxel size. Set it in Slicer's Volumes module and save again."
            )
        if mm_per(image.unit) != 1:  # Slicer ignores the unit, so no transform would fit there
            raise InputError(f"The voxel size is in {image.unit[:20]!r}. Save the volume in mm.")
        values = image.rescale(_chosen_values(image, index))
        return Volume(values, image.ijk_to_ras, position_error=_position_error(image.entries))


def write_volume(
    volume: Volume,
    path: PathLike,
    *,
    overwrite: bool = True,
    description: str = "",
    entries: Mapping[str, str] | None = None,
) -> None:
    """Write a volume's voxels and geometry, whole or not at all.

    Parameters
    ----------
    volume : Volume
    path : str or path
        Its name ends in .nrrd, .nii, .nii.gz or .mha.
    overwrite : bool
        Whether a file of that name is replaced.
    description : str
        A remark for the header. NIfTI holds 79 ASCII characters of it.
    entries : mapping of str to str, optional
        Keys and values for the header of a .nrrd file, which alone also keeps the `position_error`.

    Examples
    --------
    >>> write_volume(read_volume("ct_series"), "ct.nrrd")
    """
    name = Path(path).name.lower()
    if not name.endswith((".nrrd", ".nii", ".nii.gz", ".mha")):
        raise InputError(f"{path}: A volume's name must end in .nrrd, .nii, .nii.gz or .mha.")
    if entries and not name.endswith(".nrrd"):
        raise InputError(f"{path}: Only a .nrrd file holds header entries.")
    with output_file(path, overwrite=overwrite) as staged:
        if name.endswith(".nrrd"):
            entries = {**(entries or {}), **_own_entries(volume, description)}
            write_nrrd(volume.array, volume.ijk_to_ras, staged, entries=entries)
        elif name.endswith(".mha"):
            write_metaimage(volume.array, volume.ijk_to_ras, staged, description)
        else:
            nifti.write_nifti(volume.array, volume.ijk_to_ras, staged, description)


def is_image_file(path: Path) -> bool:
    """Whether `open_image` reads it. Some scanners call their DICOM files .img too."""
    if not (path.is_file() and path.name.lower().endswith(IMAGE_SUFFIXES)):
        return False
    return path.suffix.lower() != ".img" or not has_dicom_marker(path)


def open_image(path: Path) -> StoredImage:
    """The header of a file whose name ends in one of `IMAGE_SUFFIXES`."""
    return next(opener for suffixes, opener in _OPENERS.items() if path.name.lower().endswith(suffixes))(path)


def one_value_a_voxel(values: Array) -> Array:
    """[1, k, j, i, component] to [k, j, i], if that loses nothing: grey may be stored as RGB or RGBA."""
    if not _is_grey(values[0]):
        raise InputError(
            f"The image has {values.shape[-1]} values a voxel (colour, vectors or a 4D series). "
            "Save one of them, or a grey version, as a scalar volume."
        )
    return np.ascontiguousarray(values[0, ..., 0])


def _own_entries(volume: Volume, description: str) -> dict[str, str]:
    entries = {_DESCRIPTION: description} if description else {}
    if (error := volume.position_error) is not None:
        entries[_POSITION_ERROR] = json.dumps({key: array.tolist() for key, array in vars(error).items()})
    return entries


def _position_error(entries: Mapping[str, str]) -> PositionError | None:
    try:
        return PositionError(**json.loads(entries[_POSITION_ERROR])) if _POSITION_ERROR in entries else None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f'The header entry "{_POSITION_ERROR}" is damaged.') from error


def _is_grey(values: Array) -> bool:
    components = values.shape[-1]
    compared = range(1, 3 if components == 4 and values.dtype == np.uint8 else components)
    return all(np.array_equal(values[..., 0], values[..., component]) for component in compared)


def _chosen_values(image: StoredImage, index: int | None) -> Array:
    count, components = image.shape[0], image.shape[-1]
    if count > 1 or components == 1:
        time = chosen_index(index, count, f"This is a 4D image of {count} volumes.")
        values = one_value_a_voxel(image.read()[time, None])
        return values.copy() if count > 1 else values  # a view would keep the other volumes in memory
    values = image.read()[0]
    if index is None and _is_grey(values):
        index = 0
    what = f"The image has {components} values a voxel (colour, vectors or a 4D series)."
    return values[..., chosen_index(index, components, what)].copy()
