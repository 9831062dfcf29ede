"""Linear transform files: ITK's, FSL's, FreeSurfer's LTA and DICOM Spatial Registration.

An ITK file holds the resampling transform: fixed to moving, in LPS. Slicer inverts it and turns it to
RAS on loading, which gives back `moving_to_fixed`; SimpleITK's `Resample` takes it as it is.
"""

import re
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files import neuro_transforms
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_text, reading
from ImagePoseLib.rigid import LPS_TO_RAS, as_affine
from ImagePoseLib.volume import Volume

UNRELIABLE_MARK = "UNRELIABLE registration"  # in the files that are made from one

_HEAD_BYTES = 16_384


def write_transform(
    moving_to_fixed: Array,
    path: PathLike,
    fixed: Volume | None = None,
    moving: Volume | None = None,
    *,
    remark: str = "",
) -> None:
    """Write a transform in the format that the name's ending gives.

    Parameters
    ----------
    moving_to_fixed : (4, 4) array
        In RAS mm.
    path : path
        `.lta` for FreeSurfer, `.mat` for FSL, and otherwise ITK's text format (`.tfm`).
    fixed, moving : Volume, optional
        Needed for FSL and FreeSurfer, which record the volumes' grids.
    remark : str, optional
        One line of comment. FSL's format has no room for it.

    Examples
    --------
    >>> write_transform(result.moving_to_fixed, "moving_to_fixed.lta", fixed, moving)
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".lta", ".mat"):
        text = _itk_text(moving_to_fixed, remark)
    elif fixed is None or moving is None:
        raise InputError(f"{path}: This format needs both volumes. For an ITK file, end the name in .tfm.")
    elif suffix == ".lta":
        text = neuro_transforms.lta_text(moving_to_fixed, fixed, moving, remark)
    else:
        text = neuro_transforms.fsl_text(moving_to_fixed, fixed, moving)
    write_text_atomically(path, text)


def read_transform(path: PathLike, fixed: Volume | None = None, moving: Volume | None = None) -> Array:
    """Read a linear transform as Slicer, ITK, ANTs, FSL, FreeSurfer or a planning system save it.

    Parameters
    ----------
    path : path
        An ITK file (`.tfm`, `.txt`, `.h5`, `.mat`), an FSL matrix (`.mat`), an `.lta` or a DICOM Spatial
        Registration. `read_spatial_registration` also picks two series out of the last.
    fixed, moving : Volume, optional
        Needed for FSL: the very files that FLIRT had as reference and input.

    Returns
    -------
    (4, 4) array
        `moving_to_fixed`, in RAS mm.

    Examples
    --------
    >>> assess(fixed, moving, read_transform("flirt.mat", fixed, moving))
    """
    kind = transform_format(path)
    if kind == "dicom":
        from ImagePoseLib.files.dicom.spatial_registration import read_spatial_registration

        return read_spatial_registration(path)
    with reading(path) as source:
        if kind == "lta":
            return neuro_transforms.parse_lta(read_text(source))
        if kind == "itk":
            return _read_itk(source)
        if fixed is None or moving is None:
            raise InputError("An FSL matrix has no meaning without the two volumes that it was made for.")
        return neuro_transforms.parse_fsl(read_text(source), fixed, moving)


def transform_format(path: PathLike) -> str:
    """One of "dicom", "lta", "fsl" and "itk"."""
    with reading(path) as source:
        head, suffix = _head(source), source.suffix.lower()
        if head[128:132] == b"DICM" or suffix == ".dcm":
            return "dicom"
        if suffix == ".lta":
            return "lta"
        if not neuro_transforms.is_bare_matrix(head.decode("utf-8-sig", "replace")):
            return "itk"
        if suffix not in (".mat", ".fsl"):  # other tools write bare matrices too, in other coordinates
            raise InputError("A bare matrix does not say its coordinates. If FSL wrote it, name it .mat.")
        return "fsl"


def is_marked_unreliable(path: PathLike) -> bool:
    with reading(path) as source:
        return UNRELIABLE_MARK.encode() in _head(source)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _itk_text(moving_to_fixed: Array, remark: str) -> str:
    """ITK's own writer does not notice a full disk."""
    matrix = LPS_TO_RAS @ np.linalg.inv(moving_to_fixed) @ LPS_TO_RAS
    parameters = " ".join(repr(float(value)) for value in (*matrix[:3, :3].ravel(), *matrix[:3, 3]))
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n" + (f"# {remark}\n" if remark else "")
    )


def _read_itk(source: Path) -> Array:
    import SimpleITK as sitk  # slow to load, and most runs read no transform

    from ImagePoseLib.files.itk_images import ITK_ERRORS, itk_name

    try:
        transform = sitk.ReadTransform(itk_name(source))
    except ITK_ERRORS as error:
        raise InputError(
            "This is not an ITK transform file, nor an FSL, LTA or DICOM one, or it is damaged."
        ) from error
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError("The transform must be linear and three-dimensional.")
    is_text = source.suffix.lower() in (".tfm", ".txt")
    if is_text and not _is_whole(read_text(source), len(transform.GetFixedParameters())):
        raise InputError("The transform file is truncated or damaged.")
    origin, *ends = np.array([transform.TransformPoint(point) for point in np.eye(4, 3, -1).tolist()])
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*(ends - origin), origin])
    return np.linalg.inv(as_affine(LPS_TO_RAS @ matrix @ LPS_TO_RAS, "The transform"))


def _is_whole(text: str, fixed_parameters: int) -> bool:
    """ITK gives the identity, and no error, for a text file that is cut short."""
    stated = re.findall(r"^FixedParameters:(.*)", text, re.MULTILINE)
    parts = re.findall(r"^Transform: *(?!Composite)\S", text, re.MULTILINE)
    return len(stated) == len(parts) > 0 and len(stated[-1].split()) >= min(3, fixed_parameters)
