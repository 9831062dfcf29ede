"""Transforms to and from other tools' files.

A file's transform joins two volumes as their own files place them. In the scene they may lie under other
transforms, or have been hardened, so the matrix is converted between the two placements.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files import nifti
from ImagePoseLib.files.dicom.spatial_registration import read_spatial_registration
from ImagePoseLib.files.paths import PathLike
from ImagePoseLib.files.transforms import read_transform, transform_format, write_transform
from ImagePoseLib.files.volumes import read_volume
from ImagePoseLib.rigid import nearest_orthonormal, transform_points
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.transforms import set_matrix_to_parent
from ImagePoseLib.scene.volumes import node_array, node_ijk_to_ras, source_file, volume_from_node
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.files.results import remark_on, write_dicom
from MIRegistrationCovarianceLib.scene import results
from MIRegistrationCovarianceLib.scene.fingerprints import right_handed

_FORMATS = {".dcm": "dicom", ".tfm": "itk", ".lta": "lta", ".mat": "fsl"}
_ROUNDING = 0.1  # voxels


@dataclass(frozen=True)
class _Origin:
    volume: Volume  # as its file has it
    to_world: Array  # from the file's RAS


def export_transform(transform: Node, path: PathLike) -> None:
    """Write a result as DICOM (.dcm), or for ITK (.tfm), FreeSurfer (.lta) or FSL (.mat)."""
    form = _FORMATS.get(Path(path).suffix.lower())
    if form is None:
        raise InputError(f"The name must end in one of {', '.join(_FORMATS)}.")
    result, inputs = results.current_registration(transform), results.inputs_of(transform)
    headers = [_required_headers(inputs.fixed), _required_headers(inputs.moving)] if form == "dicom" else []
    fixed = _origin(inputs.fixed, inputs.read("fixed", transform), form)
    moving = _origin(
        inputs.moving, results.as_recorded(transform, "moving", inputs.read("moving", transform)), form
    )
    matrix = np.linalg.solve(fixed.to_world, result.moving_to_fixed @ moving.to_world)
    if headers:
        write_dicom(result, matrix, path, *headers)
    else:
        write_transform(matrix, path, fixed.volume, moving.volume, remark=remark_on(result))


def import_transform(path: PathLike, fixed: Node, moving: Node) -> Node:
    """A world-to-world transform node that gives the file's alignment. It is not applied."""
    form = transform_format(path)
    earlier = results.latest_result(moving)
    origins = [_origin(fixed, volume_from_node(fixed), form)]
    origins.append(_origin(moving, volume_from_node(moving, without=earlier), form))
    if form == "dicom":
        matrix = read_spatial_registration(path, *map(dicom_origin.series_headers, (fixed, moving)))
    else:
        matrix = read_transform(path, *(origin.volume for origin in origins))
    node = add_node(fixed.GetScene(), "vtkMRMLLinearTransformNode", "Imported alignment")
    set_matrix_to_parent(node, origins[0].to_world @ matrix @ np.linalg.inv(origins[1].to_world))
    return node


def _required_headers(node: Node) -> Sequence[Any]:
    if headers := dicom_origin.series_headers(node):
        return headers
    if dicom_origin.is_from_dicom(node):
        raise InputError(
            f'The DICOM files of "{node.GetName()}" are not at hand. Load the series again, the same way.'
        )
    raise InputError(f'"{node.GetName()}" was not loaded from DICOM, so no DICOM object can refer to it.')


def _origin(node: Node, placed: Volume, form: str) -> _Origin:
    """From the node's DICOM series, else from its file, else from its own coordinates."""
    file = source_file(node)
    if form == "fsl" and not (file and file.name.lower().endswith(nifti.SUFFIXES)):
        raise InputError(f'An FSL matrix belongs to NIfTI files, and "{node.GetName()}" is not from one.')
    if form != "fsl" and dicom_origin.has_geometry(node):
        volume = Volume(node_array(node), dicom_origin.dicom_ijk_to_ras(node))
    elif file is not None:
        volume = read_volume(file)
        if volume.array.shape != placed.array.shape:
            raise InputError(f'"{node.GetName()}" no longer has the size of its file. Save it first.')
    else:
        volume = Volume(placed.array, node_ijk_to_ras(node))
    to_world = right_handed(placed)[1] @ np.linalg.inv(right_handed(volume)[1])
    return _Origin(volume, _without_rounding(to_world, volume))


def _without_rounding(matrix: Array, volume: Volume) -> Array:
    """Two readers place a series a little differently, which must not make a rigid result an affine one."""
    rigid = np.eye(4)
    rigid[:3, :3] = nearest_orthonormal(matrix[:3, :3])
    rigid[:3, 3] = transform_points(matrix, volume.centre) - rigid[:3, :3] @ volume.centre
    apart = np.linalg.norm(transform_points(matrix - rigid, volume.corners), axis=1).max()
    return rigid if apart < _ROUNDING * volume.spacing.min() else matrix
