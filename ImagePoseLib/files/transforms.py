"""Linear ITK transform files.

A file holds the resampling transform: fixed to moving, in LPS. Slicer inverts it and turns it to
RAS on loading, which gives back `moving_to_fixed`; SimpleITK's `Resample` takes it as it is.
"""

import re

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.itk_images import ITK_ERRORS, itk_name
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.rigid import LPS_TO_RAS, as_affine


def write_transform(moving_to_fixed: Array, path: PathLike) -> None:
    """Write a .tfm file. ITK's own writer does not notice a full disk."""
    matrix = LPS_TO_RAS @ np.linalg.inv(moving_to_fixed) @ LPS_TO_RAS
    parameters = " ".join(repr(float(value)) for value in (*matrix[:3, :3].ravel(), *matrix[:3, 3]))
    write_text_atomically(
        path,
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n",
    )


def read_transform(path: PathLike) -> Array:
    """`moving_to_fixed` in RAS, from a .tfm, .txt, .h5 or .mat file as Slicer, ITK or ANTs save it."""
    with reading(path) as source:
        try:
            transform = sitk.ReadTransform(itk_name(source))
        except ITK_ERRORS as error:
            raise InputError("This is not an ITK transform file, or it is damaged.") from error
        if transform.GetDimension() != 3 or not transform.IsLinear():
            raise InputError("The transform must be linear and three-dimensional.")
        if source.suffix.lower() in (".tfm", ".txt") and not _is_whole(read_text(source), transform):
            raise InputError("The transform file is truncated or damaged.")
        origin, *ends = np.array([transform.TransformPoint(point) for point in np.eye(4, 3, -1).tolist()])
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([*(ends - origin), origin])
        return np.linalg.inv(as_affine(LPS_TO_RAS @ matrix @ LPS_TO_RAS, "The transform"))


def _is_whole(text: str, transform: sitk.Transform) -> bool:
    """ITK gives the identity, and no error, for a text file that is cut short."""
    stated = re.findall(r"^FixedParameters:(.*)", text, re.MULTILINE)
    parts = re.findall(r"^Transform: *(?!Composite)\S", text, re.MULTILINE)
    needed = min(3, len(transform.GetFixedParameters()))
    return len(stated) == len(parts) > 0 and len(stated[-1].split()) >= needed
