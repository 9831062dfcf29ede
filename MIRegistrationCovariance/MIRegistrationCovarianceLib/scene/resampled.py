"""Resampled copies of volumes, which say in their names when their alignment is unreliable or outdated."""

import json

import numpy as np
import slicer
from vtk import vtkImageData

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.transforms import UNRELIABLE_MARK
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node, add_node, referenced_nodes
from ImagePoseLib.scene.stored_results import same_matrix
from ImagePoseLib.scene.transforms import ancestors
from ImagePoseLib.scene.volumes import MODALITY, copy_look, image_from_array, set_image, volume_from_node
from MIRegistrationCovarianceLib.resampling import resample
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.apply_transform import INVERSE_ROLE
from MIRegistrationCovarianceLib.scene.display.fusion_colours import give_own_look
from MIRegistrationCovarianceLib.scene.jobs import FollowUp

RESAMPLED_ROLE, _OTHERS_ROLE = "resampled", "resampledOthers"
_ALIGNMENT = "ImagePose.ResampledWith"
_UNRELIABLE, _OUTDATED = f" ({UNRELIABLE_MARK})", " (earlier alignment)"
_NAMES = {"image": "Resampled volume", "labels": "Resampled labels", "dose": "Resampled dose"}


class ResamplingJob(FollowUp):
    """The moving volume, or `volume` of its space, on the fixed volume's grid.

    With `inverse`, the fixed volume, or `volume` of its space, goes onto the moving volume's own grid.
    """

    def __init__(
        self, transform: Node, output: Node = None, *, volume: Node = None, inverse: bool = False
    ) -> None:
        super().__init__(transform)
        own, other = ("fixed", "moving") if inverse else ("moving", "fixed")
        self._source = volume or getattr(self._inputs, own)
        if not isinstance(self._source, slicer.vtkMRMLScalarVolumeNode):
            raise InputError("Only a volume or a label map can be resampled. Other nodes can be moved.")
        if self._source is getattr(self._inputs, other):
            raise InputError(f"This is the {other} volume, which is on that grid already.")
        if output is self._source or output in self._inputs.nodes.values():
            raise InputError(f'The resampled volume would overwrite the input "{output.GetName()}".')
        if output is not None and not isinstance(output, slicer.vtkMRMLScalarVolumeNode):
            raise InputError("The resampled volume must be a scalar volume node.")
        self._output, self._kind, self._grid = output, _kind(self._source), self._volumes[other]
        self._is_main = self._source is self._inputs.moving
        carrier = transform.GetNodeReference(INVERSE_ROLE) if inverse else transform
        if self._source is getattr(self._inputs, own):
            self._volume = self._volumes[own]
        else:
            self._volume = volume_from_node(self._source, without=carrier)
        matrix = self._result.moving_to_fixed
        self._matrix = np.linalg.inv(matrix) if inverse else matrix
        # A copy on the moving volume's grid goes wherever that volume goes.
        self._parent = transform if inverse and transform in ancestors(self._inputs.moving) else None

    def compute(self, progress: Progress | None = None) -> vtkImageData:
        if progress:
            progress(0.5, "Resampling")
        return image_from_array(resample(self._volume, self._grid, self._matrix, kind=self._kind).array)

    def store(self, image: vtkImageData) -> Node:
        self._check_unchanged()
        source, transform = self._source, self._transform
        node = self._output or (transform.GetNodeReference(RESAMPLED_ROLE) if self._is_main else None)
        if node is None or node in self._inputs.nodes.values():
            class_name = "vtkMRMLLabelMapVolumeNode" if self._kind == "labels" else "vtkMRMLScalarVolumeNode"
            node = add_node(
                source.GetScene(), class_name, "Registered volume" if self._is_main else _NAMES[self._kind]
            )
        node.SetAndObserveTransformNodeID(self._parent and self._parent.GetID())
        node.SetVoxelValueQuantity(source.GetVoxelValueQuantity())
        node.SetVoxelValueUnits(source.GetVoxelValueUnits())
        node.SetAttribute(MODALITY, dicom_origin.modality(source) or None)
        copy_look(source, node)
        give_own_look(transform, source, node)
        set_image(node, image, self._grid.ijk_to_ras)
        node.SetAttribute(_ALIGNMENT, json.dumps(self._result.moving_to_fixed.tolist()))
        if self._is_main:
            transform.SetNodeReferenceID(RESAMPLED_ROLE, node.GetID())
        else:
            transform.AddNodeReferenceID(_OTHERS_ROLE, node.GetID())
        mark_resampled(transform, self._result)
        return node


def mark_resampled(transform: Node, result: Registration) -> None:
    """Bring the names of a result's resampled copies in line with its verdict."""
    for node in referenced_nodes(transform, RESAMPLED_ROLE) + referenced_nodes(transform, _OTHERS_ROLE):
        used, name = node.GetAttribute(_ALIGNMENT), node.GetName()
        if used is None or same_matrix(np.array(json.loads(used)), result.moving_to_fixed):
            mark = "" if result.verdict.reliable else _UNRELIABLE
        else:
            mark = _UNRELIABLE if name.endswith(_UNRELIABLE) else _OUTDATED
        node.SetName(name.removesuffix(_UNRELIABLE).removesuffix(_OUTDATED) + mark)


def _kind(node: Node) -> str:
    if isinstance(node, slicer.vtkMRMLLabelMapVolumeNode):
        return "labels"
    # The attribute is SlicerRT's.
    is_dose = dicom_origin.modality(node) == "RTDOSE" or node.GetAttribute("DicomRtImport.DoseVolume")
    return "dose" if is_dose else "image"
