"""Volume nodes to `Volume` and back."""

import json
from pathlib import Path

import numpy as np
from slicer.util import arrayFromVTKMatrix, vtkMatrixFromArray
from vtk import vtkImageData, vtkMatrix4x4
from vtk.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.volume import PositionError, Volume

MODALITY, _POSITION_ERROR = "ImagePose.Modality", "ImagePose.PositionError"  # node attributes


def image_array(image: vtkImageData) -> Array:
    """A read-only view, [k, j, i] or [k, j, i, component], that stays valid if the image is deleted."""
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    array = values.reshape(image.GetDimensions()[::-1] + values.shape[1:])
    array.flags.writeable = False
    return array


def node_array(node: Node) -> Array:
    """`image_array` of a volume node."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None or image.GetNumberOfPoints() == 0:
        raise InputError(f'The volume "{node.GetName()}" holds no image.')
    return image_array(image)


def node_ijk_to_ras(node: Node) -> Array:
    """From `node_array`'s indices to the node's own RAS. Some loaders put geometry on the image."""
    matrix = vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    image = node.GetImageData()
    first_voxel = np.eye(4)
    first_voxel[:3, 3] = image.GetExtent()[::2]
    return arrayFromVTKMatrix(matrix) @ arrayFromVTKMatrix(image.GetIndexToPhysicalMatrix()) @ first_voxel


def volume_from_node(node: Node, *, without: Node = None) -> Volume:
    """The node's voxels, not copied, where its parent transforms (but `without`) put them."""
    array = node_array(node)
    if array.ndim == 4:
        from ImagePoseLib.files.volumes import one_value_a_voxel

        try:
            array = one_value_a_voxel(array[None])
        except InputError as error:
            raise InputError(f'"{node.GetName()}": {error}') from error
    stored = node.GetAttribute(_POSITION_ERROR)
    return Volume(
        array,
        world_matrix(node, without=without) @ node_ijk_to_ras(node),
        node.GetAttribute(MODALITY) or "",
        position_error=PositionError(**json.loads(stored)) if stored else None,
    )


def set_position_error(node: Node, error: PositionError | None) -> None:
    arrays = None if error is None else {key: array.tolist() for key, array in vars(error).items()}
    node.SetAttribute(_POSITION_ERROR, arrays and json.dumps(arrays))


def source_file(node: Node) -> Path | None:
    """The file that the node was loaded from or saved to, if it is still there."""
    storage = node.GetStorageNode()
    path = Path(storage.GetFileName() or "") if storage else None
    return path if path and path.is_file() else None


def position_error_in_file(node: Node) -> PositionError | None:
    """That of the .nrrd file which the node came from, since Slicer's reader drops it."""
    from ImagePoseLib.files.volumes import open_image, read_volume

    path = source_file(node)
    if path is None or path.suffix.lower() != ".nrrd":
        return None
    try:
        image = open_image(path)
    except InputError:  # Slicer reads kinds of NRRD that we neither read nor write
        return None
    is_ours = any(key.startswith("ImagePose") for key in image.entries)
    same_size = tuple(image.shape[1:4]) == node_array(node).shape
    return read_volume(path).position_error if is_ours and same_size else None


def image_from_array(array: Array) -> vtkImageData:
    """A copy of [k, j, i] or [k, j, i, component]. It touches no node, so any thread may make it."""
    kind = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    image = vtkImageData()
    image.SetDimensions(array.shape[2::-1])
    image.AllocateScalars(get_vtk_array_type(kind), array.shape[3] if array.ndim == 4 else 1)
    vtk_to_numpy(image.GetPointData().GetScalars()).reshape(array.shape)[...] = array
    return image


def set_image(node: Node, image: vtkImageData, ijk_to_ras: Array) -> None:
    """Give the node voxels, their geometry and a display node. Its parent is left alone."""
    modifying = node.StartModify()
    node.SetIJKToRASMatrix(vtkMatrixFromArray(ijk_to_ras))
    node.SetAndObserveImageData(image)
    node.EndModify(modifying)
    if node.GetScene() is not None:
        node.CreateDefaultDisplayNodes()


def update_volume_node(node: Node, volume: Volume) -> None:
    """`set_image` with a copy of the volume's voxels. The node keeps its modality and position error."""
    set_image(node, image_from_array(volume.array), volume.ijk_to_ras)
    node.SetAttribute(MODALITY, volume.modality or None)
    set_position_error(node, volume.position_error)


def copy_look(source: Node, node: Node) -> None:
    """The same window, level and colours. Call it before `set_image`, to save a pass over the voxels."""
    node.CreateDefaultDisplayNodes()
    theirs, display = source.GetDisplayNode(), node.GetDisplayNode()
    if theirs is None or theirs.GetClassName() != display.GetClassName():
        return
    display.SetAndObserveColorNodeID(theirs.GetColorNodeID())
    if display.IsA("vtkMRMLScalarVolumeDisplayNode"):  # a label map has no window
        display.SetAutoWindowLevel(False)
        display.SetWindowLevel(theirs.GetWindow(), theirs.GetLevel())
