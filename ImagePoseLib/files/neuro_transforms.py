"""FSL's FLIRT matrix and FreeSurfer's LTA. Both map the moving (source) volume to the fixed one."""

import re

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine, transform_points
from ImagePoseLib.volume import Volume

_VOX_TO_VOX, _RAS_TO_RAS = 0, 1
_DAMAGED_LTA = "The LTA file is truncated or damaged."


def fsl_text(moving_to_fixed: Array, fixed: Volume, moving: Volume) -> str:
    return _rows(_ras_to_fsl(fixed) @ moving_to_fixed @ np.linalg.inv(_ras_to_fsl(moving)))


def is_bare_matrix(text: str) -> bool:
    """Numbers and nothing else, as FSL writes them."""
    return re.fullmatch(r"[-+.\deE\s]+", text) is not None


def parse_fsl(text: str, fixed: Volume, moving: Volume) -> Array:
    try:
        matrix = np.array(text.split(), float).reshape(4, 4)
    except ValueError as error:
        raise InputError("An FSL matrix needs four rows of four numbers.") from error
    return np.linalg.solve(_ras_to_fsl(fixed), as_affine(matrix, "The FSL matrix") @ _ras_to_fsl(moving))


def lta_text(moving_to_fixed: Array, fixed: Volume, moving: Volume, remark: str = "") -> str:
    """RAS to RAS, with both geometries and neither file name."""
    return (
        f"# ImagePose {remark}".rstrip() + f"\ntype      = {_RAS_TO_RAS} # LINEAR_RAS_TO_RAS\nnxforms   = 1\n"
        f"mean      = 0.0000 0.0000 0.0000\nsigma     = 1.0000\n1 4 4\n{_rows(moving_to_fixed)}"
        f"src volume info\n{_geometry_text(moving, 'moving')}"
        f"dst volume info\n{_geometry_text(fixed, 'fixed')}"
    )


def parse_lta(text: str) -> Array:
    head, *geometries = re.split(r"(?:src|dst) volume info", re.sub(r"#.*", "", text))
    try:
        kind, count = (int(_field(head, name)[0]) for name in ("type", "nxforms"))
        if count != 1 or kind not in (_VOX_TO_VOX, _RAS_TO_RAS):
            raise InputError("The LTA must hold one RAS-to-RAS or voxel-to-voxel matrix. Use lta_convert.")
        matrix = np.array(re.split(r"^\s*1 +4 +4\s*$", head, flags=re.M)[1].split()[:16], float).reshape(4, 4)
        if kind == _VOX_TO_VOX:
            source, destination = map(_parse_geometry, geometries)
            matrix = destination @ matrix @ np.linalg.inv(source)
    except InputError:
        raise
    except (ValueError, IndexError) as error:
        raise InputError(_DAMAGED_LTA) from error
    return as_affine(matrix, "The LTA's matrix")


def _ras_to_fsl(volume: Volume) -> Array:
    """FSL counts millimetres along the voxel axes, with i reversed in a right-handed volume."""
    scaled = np.diag([*volume.spacing, 1.0])
    if np.linalg.det(volume.ijk_to_ras) > 0:
        scaled[0] = (-volume.spacing[0], 0, 0, (volume.size[0] - 1) * volume.spacing[0])
    return scaled @ np.linalg.inv(volume.ijk_to_ras)


def _geometry_text(volume: Volume, name: str) -> str:
    axes = (volume.ijk_to_ras[:3, :3] / volume.spacing).T
    vectors = {"voxelsize": volume.spacing, "xras": axes[0], "yras": axes[1], "zras": axes[2]}
    vectors["cras"] = transform_points(volume.ijk_to_ras, volume.size / 2)
    size = " ".join(map(str, volume.size))
    lines = "".join(f"{key} = {_rows(vector[None])}" for key, vector in vectors.items())
    return f"valid = 1  # volume info valid\nfilename = {name}\nvolume = {size}\n{lines}"


def _parse_geometry(text: str) -> Array:
    if _field(text, "valid")[0] != 1:
        raise InputError("The LTA is voxel to voxel, but does not describe its volumes.")
    matrix = np.eye(4)
    matrix[:3, :3] = np.column_stack([_field(text, f"{axis}ras") for axis in "xyz"]) * _field(
        text, "voxelsize"
    )
    matrix[:3, 3] = _field(text, "cras").reshape(3) - matrix[:3, :3] @ _field(text, "volume") / 2
    return matrix


def _field(text: str, name: str) -> Array:
    found = re.search(rf"^\s*{name}\s*=(.*)", text, re.M)
    if found is None:
        raise InputError(_DAMAGED_LTA)
    return np.array(found[1].split(), float)


def _rows(matrix: Array) -> str:
    return "".join(" ".join(f"{value + 0.0:.12f}" for value in row) + "\n" for row in matrix)
