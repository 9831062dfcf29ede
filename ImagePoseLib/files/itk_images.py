"""What is needed to hand files and volumes to SimpleITK, which loads only when it is used."""

import locale
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.voxel_data import storable
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

ITK_ERRORS = (RuntimeError, UnicodeError)  # the second, if ITK's message quotes a damaged file


def itk_name(path: Path) -> str:
    """The path in a form that SimpleITK can open. Call this in the process that opens it.

    SimpleITK passes names on as UTF-8, which Windows understands only under a UTF-8 locale. On any
    system it aborts the whole process on a name that is not Unicode, as old archives leave them.
    """
    name = str(path)
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise InputError("The path has letters in an old encoding. Rename the file or its folder.") from error
    if sys.platform == "win32" and not name.isascii():
        try:
            locale.setlocale(locale.LC_CTYPE, ".UTF-8")  # not LC_ALL, which would change the decimal mark
        except locale.Error as error:  # before Windows 10, version 1803
            raise InputError("This Windows cannot open such a path. Use only the letters A to Z.") from error
    return name


def ijk_to_ras(image: "sitk.Image") -> Array:
    """The matrix of an image's first three axes."""
    axes = image.GetDimension()
    kept = min(axes, 3)
    matrix = np.eye(4)
    matrix[:kept, :kept] = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing())[:kept, :kept]
    matrix[:kept, 3] = image.GetOrigin()[:kept]
    return LPS_TO_RAS @ matrix


def to_image(volume: Volume) -> "sitk.Image":
    """A SimpleITK copy of a volume, in LPS, with sheared and left-handed axes kept."""
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(storable(volume.array), isVector=False)
    matrix = LPS_TO_RAS @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((matrix[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(matrix[:3, 3].tolist())
    return image
