"""Segments as mask volumes."""

import numpy as np
import slicer
from numpy.typing import ArrayLike
from slicer.util import arrayFromVTKMatrix, vtkMatrixFromArray
from vtk import vtkMatrix4x4, vtkStringArray

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.scene.volumes import image_array, image_from_array
from ImagePoseLib.volume import Volume

_LABELMAP = "Binary labelmap"


def segment_id(node: Node, segment: str) -> str:
    """The ID of the segment that has this ID or name."""
    segments = node.GetSegmentation()
    found = segment if segments.GetSegment(segment) else segments.GetSegmentIdBySegmentName(segment)
    if not found:
        raise InputError(f'"{node.GetName()}" has no segment "{segment}".')
    return found


def segment_mask(node: Node, segment: str = "", *, without: Node = None) -> Volume:
    """A copy of one segment, given by its ID or name, or of all of them. The node is left as it is.

    The mask lies where the node's parent transforms (but `without`) put it.
    """
    source, segments, chosen = node, node.GetSegmentation(), vtkStringArray()
    if segment:
        chosen.InsertNextValue(segment_id(node, segment))
    if not segments.ContainsRepresentation(_LABELMAP):  # surfaces or contours, converted on a copy
        source = slicer.vtkMRMLSegmentationNode()
        source.GetSegmentation().DeepCopy(segments)
    image = slicer.vtkOrientedImageData()
    if segments.GetNumberOfSegments() and source.GetSegmentation().CreateRepresentation(_LABELMAP):
        extent = segments.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS
        source.GenerateMergedLabelmapForAllSegments(image, extent, None, chosen)
    array = np.zeros((1, 1, 1), bool) if image.IsEmpty() else image_array(image)
    matrix = vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    to_node = arrayFromVTKMatrix(matrix) @ index_shift(image.GetExtent()[::2])
    what = "The segment" if segment else "The segmentation"
    name = segments.GetSegment(chosen.GetValue(0)).GetName() if segment else node.GetName()
    return cropped_mask(array, world_matrix(node, without=without) @ to_node, f'{what} "{name}"')


def cropped_mask(array: Array, ijk_to_ras: Array, what: str) -> Volume:
    """Cut to its content, since saving changes a segment's extent, with a border of one empty voxel."""
    footprint = np.asarray(array.any(axis=0))
    profiles = (array.any(axis=(1, 2)), footprint.any(axis=1), footprint.any(axis=0))
    used = [np.flatnonzero(profile) for profile in profiles]
    if not used[0].size:
        raise InputError(f"{what} is empty. Draw it first.")
    content = array[tuple(slice(indices[0], indices[-1] + 1) for indices in used)] != 0
    first = [int(indices[0]) - 1 for indices in used[::-1]]
    return Volume(np.pad(content, 1), ijk_to_ras @ index_shift(first))


def index_shift(offset: ArrayLike) -> Array:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def add_segment(node: Node, name: str, colour: tuple[float, ...], mask: Volume) -> None:
    """Masks of one segmentation should lie on one lattice, or saving the scene resamples them."""
    image = slicer.vtkOrientedImageData()
    image.ShallowCopy(image_from_array(mask.array))
    image.SetImageToWorldMatrix(vtkMatrixFromArray(mask.ijk_to_ras))
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(*colour)
    segment.AddRepresentation(_LABELMAP, image)
    node.GetSegmentation().AddSegment(segment)


def segment_stamp(node: Node, segment: str) -> object:
    """Quick to get, and different whenever the segment with this ID may have been edited or moved."""
    segments = node.GetSegmentation()
    source = segments.GetSegment(segment).GetRepresentation(segments.GetSourceRepresentationName())
    return source and source.GetMTime(), world_matrix(node).tobytes()
