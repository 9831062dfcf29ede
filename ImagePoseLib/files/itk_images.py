"""NRRD and MetaImage through SimpleITK, with its silent failures made loud."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.volume import Volume


def read_header(path: Path) -> sitk.ImageFileReader:
    """A reader that knows the image's size, geometry and metadata and has allocated nothing."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise InputError("The file is damaged, or is not an image in a known format.") from error
    return reader


def read_pixels(header: sitk.ImageFileReader) -> Array:
    """The pixels, slowest axis first and components last."""
    try:
        return sitk.GetArrayFromImage(header.Execute())
    except RuntimeError as error:
        raise InputError("The image data are truncated, damaged or missing.") from error


def ijk_to_ras(image: sitk.ImageFileReader | sitk.Image) -> Array:
    """The matrix of an image's first three axes."""
    axes = image.GetDimension()
    kept = min(axes, 3)
    matrix = np.eye(4)
    matrix[:kept, :kept] = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing())[:kept, :kept]
    matrix[:kept, 3] = image.GetOrigin()[:kept]
    return LPS_TO_RAS @ matrix


def to_image(volume: Volume) -> sitk.Image:
    """A SimpleITK copy of a volume, in LPS, with sheared and left-handed axes kept."""
    native = np.uint8 if volume.array.dtype == bool else volume.array.dtype.newbyteorder("=")
    voxels = volume.array.astype(np.float32 if native == np.float16 else native, copy=False)
    image = sitk.GetImageFromArray(voxels, isVector=False)
    matrix = LPS_TO_RAS @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((matrix[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(matrix[:3, 3].tolist())
    return image
