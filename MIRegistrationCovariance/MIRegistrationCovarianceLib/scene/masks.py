"""Segments, label maps and ROIs as mask volumes."""

import numpy as np
import slicer
from slicer.util import arrayFromVTKMatrix
from vtk import vtkMatrix4x4, vtkStringArray

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.scene.volumes import image_array, volume_from_node
from ImagePoseLib.volume import Volume

_BOX_CELLS = 32


def mask_from_node(node: Node, segment: str = "", *, without: Node = None) -> Volume:
    """`segment` is the ID or name of one segment of a segmentation; empty takes them all."""
    if isinstance(node, slicer.vtkMRMLVolumeNode):
        volume = volume_from_node(node, without=without)
        return _cropped(node, volume.array, volume.ijk_to_ras)
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        array, to_node = _segment_voxels(node, segment)
    elif isinstance(node, slicer.vtkMRMLMarkupsROINode):
        array, to_node = _box_voxels(node)
    else:
        raise InputError("A mask must be a segmentation, a label map or an ROI.")
    return _cropped(node, array, world_matrix(node, without=without) @ to_node)


def _segment_voxels(node: Node, segment: str) -> tuple[Array, Array]:
    segmentation = node.GetSegmentation()
    chosen = vtkStringArray()
    if segment:
        found = (
            segment if segmentation.GetSegment(segment) else segmentation.GetSegmentIdBySegmentName(segment)
        )
        if not found:
            raise InputError(f'The mask "{node.GetName()}" has no segment "{segment}".')
        chosen.InsertNextValue(found)
    image = slicer.vtkOrientedImageData()
    if segmentation.GetNumberOfSegments() and node.CreateBinaryLabelmapRepresentation():
        extent = segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS
        node.GenerateMergedLabelmapForAllSegments(image, extent, None, chosen)
    if image.IsEmpty():
        raise _empty(node)
    matrix = vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return image_array(image), arrayFromVTKMatrix(matrix) @ _shift(image.GetExtent()[::2])


def _box_voxels(node: Node) -> tuple[Array, Array]:
    size = np.array(node.GetSize())
    if node.GetNumberOfDefinedControlPoints() == 0 or size.min() <= 0:
        raise _empty(node)
    if node.GetInsideOut():
        raise InputError(f'The ROI "{node.GetName()}" is inside out. Use a segment to leave a part out.')
    to_box = np.diag([*size / _BOX_CELLS, 1]) @ _shift([(1 - _BOX_CELLS) / 2] * 3)
    return np.ones((_BOX_CELLS,) * 3, bool), arrayFromVTKMatrix(node.GetObjectToNodeMatrix()) @ to_box


def _cropped(node: Node, array: Array, ijk_to_ras: Array) -> Volume:
    """Cut to its content, since saving changes a segment's extent, with a border of one empty voxel."""
    footprint = np.asarray(array.any(axis=0))
    profiles = (array.any(axis=(1, 2)), footprint.any(axis=1), footprint.any(axis=0))
    used = [np.flatnonzero(profile) for profile in profiles]
    if not used[0].size:
        raise _empty(node)
    content = array[tuple(slice(indices[0], indices[-1] + 1) for indices in used)] != 0
    return Volume(np.pad(content, 1), ijk_to_ras @ _shift([int(indices[0]) - 1 for indices in used[::-1]]))


def _shift(offset: list[float]) -> Array:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def _empty(node: Node) -> InputError:
    return InputError(f'The mask "{node.GetName()}" is empty. Draw it, or choose no mask.')
