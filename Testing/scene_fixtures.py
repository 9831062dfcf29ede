"""Real MRML scenes without the application. Import the fixtures into a conftest.py."""

import numpy as np
import pytest
import slicer
import vtk

from ImagePoseLib.scene.transforms import set_matrix_to_parent
from ImagePoseLib.scene.volumes import update_volume_node

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "VolumeRendering": "vtkSlicerVolumeRenderingLogic",
    "Volumes": "vtkSlicerVolumesLogic",
}


class Workspace:
    """A scene with the module logics that the application would attach."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "cache").mkdir(parents=True)
        self.scene = slicer.vtkMRMLScene()
        cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(folder / "cache"))
        files.SetCacheManager(cache)
        self.scene.SetCacheManager(cache)
        self.scene.SetDataIOManager(files)
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self.logics = {name: getattr(slicer, class_name)() for name, class_name in LOGICS.items()}
        for name, logic in self.logics.items():
            logic.SetMRMLApplicationLogic(self.application)
            self.application.SetModuleLogic(name, logic)
            logic.SetMRMLScene(self.scene)

    def save(self, path):
        assert self.scene.WriteToMRB(str(path))

    def load(self, path):
        assert self.scene.ReadFromMRB(str(path), True)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def scene(workspace):
    return workspace.scene


@pytest.fixture
def reopen(workspace, tmp_path):
    """Call it to save the scene as a bundle and load that into a new scene, which it returns."""
    opened = []

    def save_and_load():
        path = tmp_path / f"scene {len(opened)}.mrb"
        workspace.save(path)
        opened.append(Workspace(tmp_path / f"reopened {len(opened)}"))
        opened[-1].load(path)
        return opened[-1].scene

    return save_and_load


def add_volume(scene, volume, name="Volume", class_name="vtkMRMLScalarVolumeNode"):
    node = scene.AddNewNodeByClass(class_name, name)
    update_volume_node(node, volume)
    return node


def add_transform(scene, matrix, *children, name="Transform"):
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    set_matrix_to_parent(node, matrix)
    for child in children:
        child.SetAndObserveTransformNodeID(node.GetID())
    return node


def add_warp(scene, *children):
    """A transform that is not linear."""
    corners = np.array([[0, 0, 0], [50, 0, 0], [0, 50, 0], [0, 0, 50], [50, 50, 50.0]])
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for index, corner in enumerate(corners):
        source.InsertNextPoint(corner)
        target.InsertNextPoint(corner + 3 * (index == 4))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode", "Warp")
    node.SetAndObserveTransformToParent(spline)
    for child in children:
        child.SetAndObserveTransformNodeID(node.GetID())
    return node


def add_points(scene, points, name="Points", class_name="vtkMRMLMarkupsFiducialNode"):
    node = scene.AddNewNodeByClass(class_name, name)
    for point in points:
        node.AddControlPoint(*map(float, point))
    return node


def node_ids(scene):
    return {scene.GetNthNode(n).GetID() for n in range(scene.GetNumberOfNodes())}
