import numpy as np
import pytest
import SimpleITK as sitk

from ImagePoseLib import InputError, Volume
from ImagePoseLib.files.itk_images import to_image
from ImagePoseLib.files.transforms import read_transform, write_transform
from ImagePoseLib.rigid import rigid_matrix
from Testing.ImagePose.files.examples import a_volume

MOVING_TO_FIXED = rigid_matrix((12, -7, 30), (0.4, 0.2, -0.9)) @ np.diag([1.1, 0.9, 1, 1])


@pytest.fixture
def a_file(tmp_path):
    write_transform(MOVING_TO_FIXED, tmp_path / "déplacement 1.tfm")
    return str(tmp_path / "déplacement 1.tfm")


def test_simpleitk_resamples_the_moving_volume_onto_the_fixed_one(a_file):
    moving = a_volume()
    fixed = Volume(moving.array, MOVING_TO_FIXED @ moving.ijk_to_ras)
    moved = sitk.Resample(
        to_image(moving), to_image(fixed), sitk.ReadTransform(a_file), sitk.sitkNearestNeighbor
    )
    np.testing.assert_array_equal(sitk.GetArrayFromImage(moved), fixed.array)


def test_slicer_loads_moving_to_fixed_and_what_it_saves_is_read_back(a_file, tmp_path):
    slicer = pytest.importorskip("slicer")
    scene = slicer.vtkMRMLScene()
    node, storage = (
        scene.AddNode(slicer.vtkMRMLTransformNode()),
        scene.AddNode(slicer.vtkMRMLTransformStorageNode()),
    )
    storage.SetFileName(a_file)
    assert storage.ReadData(node)
    moved = node.GetTransformToParent().TransformDoublePoint(10, 20, 30)
    np.testing.assert_allclose(moved, MOVING_TO_FIXED[:3] @ (10, 20, 30, 1))
    for name in ("saved.h5", "saved.tfm", "saved.mat"):
        storage.SetFileName(str(tmp_path / name))
        assert storage.WriteData(node)
        np.testing.assert_allclose(read_transform(tmp_path / name), MOVING_TO_FIXED, atol=1e-9)


def test_a_centre_of_rotation_is_honoured(tmp_path):
    sitk.WriteTransform(sitk.Euler3DTransform((10, 0, 0), 0, 0, np.pi), str(tmp_path / "turn.tfm"))
    np.testing.assert_allclose(
        read_transform(tmp_path / "turn.tfm") @ (0, 0, 0, 1), (-20, 0, 0, 1), atol=1e-9
    )


def test_a_warp_is_refused(tmp_path):
    sitk.WriteTransform(sitk.BSplineTransform(3), str(tmp_path / "warp.tfm"))
    with pytest.raises(InputError, match="must be linear"):
        read_transform(tmp_path / "warp.tfm")


def test_a_file_cut_anywhere_is_refused(a_file, tmp_path):
    with open(a_file) as file:
        text = file.read().rstrip()
    for length in range(0, len(text), 3):
        (tmp_path / "cut.tfm").write_text(text[:length])
        with pytest.raises(InputError, match="damaged"):
            read_transform(tmp_path / "cut.tfm")
