"""Lines and segments drawn on a reconstruction, read with the error that its poses give them."""

import numpy as np
import slicer
from slicer.util import arrayFromVTKMatrix
from vtk import vtkMatrix4x4

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import ancestors, world_matrix
from ImagePoseLib.scene.volumes import image_array
from ImagePoseLib.volume import Volume


def line_ends(line: Node) -> Array:
    """(2, 3), in the world."""
    points = points_from_node(line)
    if len(points) != 2:
        raise InputError("Place both ends of the line.")
    return points


def segments_stamp(segmentation: Node) -> object:
    """Cheap, and differs whenever a segment may have been edited, renamed or moved."""
    segments = segmentation.GetSegmentation()
    each = [segments.GetSegment(segment) for segment in segments.GetSegmentIDs()]
    images = [segment.GetRepresentation("Binary labelmap") for segment in each]
    times = [image and image.GetMTime() for image in images]
    moves = [parent.GetTransformToParent().GetMTime() for parent in ancestors(segmentation)]
    return [segment.GetName() for segment in each], times, moves


def segment_mask(segmentation: Node, segment: str) -> Volume:
    """A copy of one segment, given by its ID or name, in the world."""
    segments = segmentation.GetSegmentation()
    found = segment if segments.GetSegment(segment) else segments.GetSegmentIdBySegmentName(segment)
    if not found:
        raise InputError(f'There is no segment "{segment}".')
    if not segments.ContainsRepresentation("Binary labelmap"):
        raise InputError("The segment is only a surface. Open it in Segment Editor first.")
    image = slicer.vtkOrientedImageData()
    segmentation.GetBinaryLabelmapRepresentation(found, image)
    if image.IsEmpty() or image.GetPointData().GetScalars() is None or not image_array(image).any():
        raise InputError("The segment is empty.")
    matrix, first_voxel = vtkMatrix4x4(), np.eye(4)
    image.GetImageToWorldMatrix(matrix)
    first_voxel[:3, 3] = image.GetExtent()[::2]
    return Volume(image_array(image), world_matrix(segmentation) @ arrayFromVTKMatrix(matrix) @ first_voxel)
