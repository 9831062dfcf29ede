"""Segments, label maps and ROIs as mask volumes."""

import numpy as np
import slicer
from slicer.util import arrayFromVTKMatrix

from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.segments import cropped_mask, index_shift, segment_mask
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.scene.volumes import volume_from_node
from ImagePoseLib.volume import Volume

_BOX_CELLS = 32


def mask_from_node(node: Node, segment: str = "", *, without: Node = None) -> Volume:
    """`segment` is the ID or name of one segment of a segmentation; empty takes them all."""
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        return segment_mask(node, segment, without=without)
    if isinstance(node, slicer.vtkMRMLVolumeNode):
        volume = volume_from_node(node, without=without)
    elif isinstance(node, slicer.vtkMRMLMarkupsROINode):
        volume = _box(node, without)
    else:
        raise InputError("A mask must be a segmentation, a label map or an ROI.")
    return cropped_mask(volume.array, volume.ijk_to_ras, f'The mask "{node.GetName()}"')


def add_box(volume: Node) -> Node:
    """An ROI around the middle half of a volume, for the user to drag to the anatomy that matters."""
    corners = volume_from_node(volume).corners
    box = add_node(volume.GetScene(), "vtkMRMLMarkupsROINode", "Box")
    box.CreateDefaultDisplayNodes()
    box.GetDisplayNode().SetFillVisibility(False)
    box.GetDisplayNode().SetPropertiesLabelVisibility(False)
    box.SetCenter(*corners.mean(axis=0))
    box.SetSize(*np.ptp(corners, axis=0) / 2)
    return box


def _box(node: Node, without: Node) -> Volume:
    size = np.array(node.GetSize())
    if node.GetNumberOfDefinedControlPoints() == 0 or size.min() <= 0:
        raise InputError(f'The mask "{node.GetName()}" is empty. Draw it first.')
    if node.GetInsideOut():
        raise InputError(f'The ROI "{node.GetName()}" is inside out. Use a segment to leave a part out.')
    to_box = np.diag([*size / _BOX_CELLS, 1]) @ index_shift([(1 - _BOX_CELLS) / 2] * 3)
    to_world = world_matrix(node, without=without) @ arrayFromVTKMatrix(node.GetObjectToNodeMatrix())
    return Volume(np.ones((_BOX_CELLS,) * 3, bool), to_world @ to_box)
