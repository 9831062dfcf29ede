"""An RTSTRUCT as a segmentation."""

from typing import Any

import numpy as np

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.structures import read_structures
from ImagePoseLib.files.paths import PathLike
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.segments import add_segment
from ImagePoseLib.scene.volumes import node_ijk_to_ras
from MIRegistrationCovarianceLib.resampling import moved


def add_structures(scene: Any, path: PathLike, volume: Node = None, role: str = "fixed") -> Node:
    """One segment for each structure that encloses something, lying on `volume` wherever that has gone."""
    structures, to_node = read_structures(path), np.eye(4)
    if volume is not None and dicom_origin.has_geometry(volume):
        structures.require_frame(dicom_origin.series_headers(volume), role)
        to_node = node_ijk_to_ras(volume) @ np.linalg.inv(dicom_origin.dicom_ijk_to_ras(volume))
    masks = {each: moved(structures.mask([each]), to_node) for each in structures.structures if each.outlines}
    if not masks:
        raise InputError("The structure set has no closed contours.")
    node = add_node(scene, "vtkMRMLSegmentationNode", "Structures")
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)  # outlines, which leave the fusion visible
    for structure, mask in masks.items():
        add_segment(node, structure.name, structure.colour, mask)
    node.SetAndObserveTransformNodeID(volume and volume.GetTransformNodeID())
    return node
