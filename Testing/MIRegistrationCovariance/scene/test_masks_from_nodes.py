import numpy as np
import pytest
import slicer
import vtk

from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene import Inputs, RegistrationJob
from MIRegistrationCovarianceLib.scene.masks import mask_from_node
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing.scene_fixtures import add_transform, add_volume

TURN = rigid_matrix([5, -3, 8], [0.3, 0.1, -0.2])


def centres(volume):
    points = transform_points(volume.ijk_to_ras, np.argwhere(volume.array)[:, ::-1])
    return points[np.lexsort(points.round(3).T)]


def add_label_map(scene, volume):
    return add_volume(scene, volume, "Labels", "vtkMRMLLabelMapVolumeNode")


def add_segmentation(scene, volume):
    labels, node = add_label_map(scene, volume), scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Parts")
    assert slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
    scene.RemoveNode(labels)
    return node


def add_roi(scene, centre, size):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "Box")
    node.SetCenter(centre)
    node.SetSize(size)
    return node


@pytest.fixture
def two_labels():
    array = np.zeros((10, 12, 14), np.uint8)
    array[2:5, 3:9, 4:6], array[7, 1:3, 9:] = 1, 2
    return Volume(array, np.array([[0, 1.5, 0, 10], [-1, 0, 0, 20], [0, 0, 3, 30], [0, 0, 0, 1]]))


@pytest.mark.parametrize("add", [add_label_map, add_segmentation])
def test_a_mask_covers_its_labels_where_its_parent_puts_them(scene, two_labels, add):
    node = add(scene, two_labels)
    add_transform(scene, TURN, node)
    expected = Volume(two_labels.array, TURN @ two_labels.ijk_to_ras)
    np.testing.assert_allclose(centres(mask_from_node(node)), centres(expected), atol=1e-6)


def test_one_segment_is_chosen_by_id_or_name(scene, two_labels):
    node = add_segmentation(scene, two_labels)
    node.GetSegmentation().GetNthSegment(1).SetName("Liver")
    expected = centres(Volume(two_labels.array == 2, two_labels.ijk_to_ras))
    for segment in ("Liver", node.GetSegmentation().GetNthSegmentID(1)):
        np.testing.assert_allclose(centres(mask_from_node(node, segment)), expected, atol=1e-6)
    with pytest.raises(InputError, match='no segment "Spleen"'):
        mask_from_node(node, "Spleen")


def test_a_turned_roi_fills_its_box(scene):
    node = add_roi(scene, (1, 2, 3), (10, 20, 40))
    add_transform(scene, TURN, node)
    mask = mask_from_node(node)
    inside = transform_points(np.linalg.inv(TURN), centres(mask))
    np.testing.assert_allclose(inside.mean(axis=0), (1, 2, 3), atol=1e-6)
    np.testing.assert_allclose(np.ptp(inside, axis=0) + mask.spacing, (10, 20, 40))


def test_empty_masks_are_refused(scene, two_labels):
    with_segment = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    with_segment.GetSegmentation().AddEmptySegment()
    blank = [scene.AddNewNodeByClass(name) for name in ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsROINode")]
    for node in (add_label_map(scene, Volume(0 * two_labels.array, np.eye(4))), with_segment, *blank):
        with pytest.raises(InputError, match="is empty"):
            mask_from_node(node)


def test_masks_on_both_volumes_work_survive_reopening_and_withdraw_when_edited(
    scene, fixed, moving, pair, reopen
):
    box = add_roi(scene, (0, 0, 10), (150, 180, 100))
    head = add_segmentation(scene, Volume((pair[1].array > 100).astype(np.uint8), pair[1].ijk_to_ras))
    job = RegistrationJob(Inputs(fixed, moving, box, head))
    transform = job.store(job.compute())
    result = layer.current_registration(transform)
    assert rms_distance(result.moving_to_fixed, pair[2], result.overlap_points) < 0.3
    assert result.overlap_points[:, 2].min() > -42
    layer.apply_result(transform)
    assert head.GetParentTransformNode() is transform
    assert layer.why_withdrawn(reopen().GetFirstNodeByName("Moving to fixed")) is None
    box.SetSize(150, 180, 90)
    assert "fixed mask" in layer.why_withdrawn(transform)


def test_a_mask_drawn_on_the_registered_volume_covers_what_it_is_seen_to(scene, fixed, moving, transform):
    layer.apply_result(transform)
    box = add_roi(scene, (0, 0, 40), (200, 200, 60))
    seen = mask_from_node(box).corners
    job = RegistrationJob(Inputs(fixed, moving, moving_mask=box), output=transform)
    job.store(job.compute())
    assert layer.current_registration(transform).overlap_bounds[0, 2] == pytest.approx(10, abs=3)
    np.testing.assert_allclose(mask_from_node(box).corners, seen, atol=1)
    layer.take_off(transform)
    assert layer.why_withdrawn(transform) is None


def test_a_surface_becomes_a_mask_and_its_node_gains_no_labelmap(scene):
    sphere = vtk.vtkSphereSource()
    sphere.SetRadius(10)
    sphere.SetCenter(5, 6, 7)
    sphere.Update()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "Ball")
    np.testing.assert_allclose(mask_from_node(node, "Ball").centre, (5, 6, 7), atol=0.3)
    assert not node.GetSegmentation().ContainsRepresentation("Binary labelmap")
