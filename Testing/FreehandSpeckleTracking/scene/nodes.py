"""Sweeps as Slicer's loaders leave them in a scene."""

import numpy as np
import slicer
from slicer.util import vtkMatrixFromArray

from ImagePoseLib.scene.transforms import set_matrix_to_parent
from ImagePoseLib.scene.volumes import image_from_array

PIXEL = (0.1, 0.15)
AS_DICOM = np.diag([-PIXEL[0], -PIXEL[1], 1, 1])
NO_PIXEL_SIZE = np.diag([-1.0, -1, 1, 1])


def noise(count=6, shape=(20, 24), dtype=np.uint8):
    return np.random.default_rng(0).integers(1, 255, (count, *shape)).astype(dtype)


def volume_node(voxels, ijk_to_ras=AS_DICOM, class_name="vtkMRMLScalarVolumeNode"):
    node = getattr(slicer, class_name)()
    node.SetIJKToRASMatrix(vtkMatrixFromArray(ijk_to_ras))
    node.SetAndObserveImageData(image_from_array(voxels))
    return node


def add_sequence(scene, items, values=None, *, name="Sweep", unit="s", text=False):
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("time" if unit else "frame")
    sequence.SetIndexUnit(unit)
    sequence.SetIndexType(sequence.TextIndex if text else sequence.NumericIndex)
    for number, item in enumerate(items):
        sequence.SetDataNodeAtValue(item, str(number / 20 if values is None else values[number]))
    return sequence


def add_frames(scene, frames, ijk_to_ras=AS_DICOM, class_name="vtkMRMLScalarVolumeNode", **options):
    return add_sequence(scene, [volume_node(one[None], ijk_to_ras, class_name) for one in frames], **options)


def add_transforms(scene, matrices, values=None, name="ImageToReference", **options):
    items = [slicer.vtkMRMLLinearTransformNode() for _ in matrices]
    for item, matrix in zip(items, matrices, strict=True):
        set_matrix_to_parent(item, matrix)
    return add_sequence(scene, items, values, name=name, **options)


def add_browser(scene, *sequences):
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", "Browser")
    for sequence in sequences:
        browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    browser.SetSelectedItemNumber(0)
    browser.Modified()
    return browser
