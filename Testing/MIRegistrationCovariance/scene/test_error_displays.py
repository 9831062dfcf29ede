from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from slicer.util import arrayFromModelPoints, arrayFromTableColumn
from vtk.util.numpy_support import vtk_to_numpy

from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.transforms import matrix_to_parent
from ImagePoseLib.scene.volumes import volume_from_node
from ImagePoseLib.statistics import RADIUS_95
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene.display import patterns
from MIRegistrationCovarianceLib.scene.display.ellipsoids import ellipsoid_mesh, round_magnification
from Testing.scene_fixtures import add_points, node_ids

TARGET = np.array([[31.0, -28.0, 14.0]])


@given(st.integers(0, 10_000), st.sampled_from([1, 20]))
def test_an_ellipsoid_is_the_magnified_95_percent_surface(seed, magnification):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(3, 3))
    covariance, centre = root @ root.T + 0.05 * np.eye(3), rng.normal(0, 50, (1, 3))
    mesh = ellipsoid_mesh(centre, covariance[None], magnification, np.ones(1))
    offsets = (vtk_to_numpy(mesh.GetPoints().GetData()) - centre) / magnification
    distances = np.sqrt(np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets))
    np.testing.assert_allclose(distances, RADIUS_95, rtol=1e-3)


@pytest.mark.parametrize(("wanted", "chosen"), [(0.01, 1), (np.nan, 1), (4.9, 2), (73, 50), (1e9, 10_000)])
def test_magnifications_are_round_and_never_shrink(wanted, chosen):
    assert round_magnification(wanted) == chosen


def test_a_target_s_ellipsoid_and_table_show_the_error_that_the_verdict_uses(scene, transform):
    targets = add_points(scene, TARGET)
    targets.SetNthControlPointLabel(0, "=1+1")
    result = layer.judge(transform, layer.Checks(targets))
    magnification = layer.draw_errors(transform, result)
    model, table = (transform.GetNodeReference(role) for role in ("targetEllipsoids", "targetTable"))
    reach = np.linalg.norm(arrayFromModelPoints(model) - TARGET, axis=1).max()
    assert reach / magnification == pytest.approx(result.error_95(TARGET)[0], rel=0.01)
    assert f"x{magnification:g}" in model.GetName()
    assert table.GetCellText(0, 0) == "'=1+1"
    np.testing.assert_allclose(arrayFromTableColumn(table, "95% error (mm)"), result.error_95(TARGET))


@pytest.mark.parametrize("kind", ["noise", "bound"])
def test_the_map_and_the_table_show_the_chosen_covariance(transform, registration, kind):
    layer.draw_errors(transform, registration, kind)
    errors = volume_from_node(transform.GetNodeReference("errorMap"))
    place = transform_points(errors.ijk_to_ras, [[3, 11, 20]])
    assert errors.array[20, 11, 3] == pytest.approx(registration.rms_error(place, kind)[0], rel=1e-5)
    deviations = arrayFromTableColumn(
        transform.GetNodeReference("parameterTable"), f"Standard deviation ({kind})"
    )
    np.testing.assert_allclose(deviations, registration.deviations(kind))


def test_drawing_again_reuses_the_nodes_and_removing_leaves_none(scene, transform):
    result = layer.judge(transform, layer.Checks(add_points(scene, TARGET)))
    before = node_ids(scene)
    layer.draw_errors(transform, result)
    drawn = node_ids(scene)
    layer.draw_errors(transform, result, "noise", 5)
    assert node_ids(scene) == drawn
    layer.draw_motion(transform, result)
    layer.remove_displays(transform)
    assert node_ids(scene) == before


def test_the_motion_plays_on_a_stand_in_that_is_never_saved(moving, transform, registration, reopen):
    layer.apply_result(transform)
    registered = volume_from_node(moving).ijk_to_ras
    motion = layer.draw_motion(transform, registration)
    np.testing.assert_allclose(volume_from_node(motion.picture).ijk_to_ras, registered, atol=1e-6)
    motion.browser.SetSelectedItemNumber(6)
    np.testing.assert_allclose(
        matrix_to_parent(motion.picture.GetParentTransformNode()),
        registration.least_certain_motion([1.959964 * motion.magnification])[0],
    )
    np.testing.assert_array_equal(volume_from_node(moving).ijk_to_ras, registered)
    again = reopen()
    assert again.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 2
    assert layer.why_withdrawn(again.GetFirstNodeByName("Moving to fixed")) is None


def colour_at_top(node):
    return node.GetDisplayNode().GetColorNode().GetColorTransferFunction().GetColor(255)


def test_the_fusion_s_colours_are_complementary_and_are_undone_even_after_reopening(
    fixed, moving, transform, reopen
):
    display, grey = moving.GetDisplayNode(), "vtkMRMLColorTableNodeGrey"
    display.SetAutoWindowLevel(False)
    display.SetWindowLevel(77, 33)
    layer.set_fusion_look(transform)
    np.testing.assert_allclose(np.add(colour_at_top(fixed), colour_at_top(moving)), 1)
    assert display.GetWindow() != 77
    job = layer.ResamplingJob(transform)
    copy = job.store(job.compute()).GetDisplayNode()
    again = reopen().GetFirstNodeByName("Moving to fixed")
    layer.remove_fusion_look(again)
    for each in (copy, again.GetNodeReference("moving").GetDisplayNode()):
        assert (each.GetColorNodeID(), each.GetWindow(), each.GetLevel()) == (grey, 77, 33)


def test_pet_is_a_hot_map_over_grey_ct_and_a_volume_s_own_colours_stay(fixed, moving, transform):
    fixed.SetAttribute("ImagePose.Modality", "CT")
    moving.SetAttribute("ImagePose.Modality", "PT")
    layer.set_fusion_look(transform)
    assert (fixed.GetDisplayNode().GetWindow(), colour_at_top(fixed)) == (400, (1, 1, 1))
    assert moving.GetDisplayNode().GetColorNode().GetColorTransferFunction().GetColor(85) == (1, 0, 0)
    moving.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    layer.set_fusion_look(transform)
    assert moving.GetDisplayNode().GetColorNodeID() == "vtkMRMLColorTableNodeIron"


def test_an_error_that_is_not_determined_gets_no_ellipsoid_and_no_colour(scene, transform, registration):
    undetermined = replace(registration.judged(targets=TARGET), largest_error=1e-6)
    layer.draw_errors(transform, undetermined)
    for role in ("targetEllipsoids", "gridEllipsoids"):
        assert transform.GetNodeReference(role).GetPolyData().GetNumberOfPoints() == 0
    errors = transform.GetNodeReference("errorMap")
    assert volume_from_node(errors).array.max() < errors.GetDisplayNode().GetLowerThreshold()


def test_patterns_show_each_slice_where_they_should():
    fixed, moving = np.full((2, 70, 100, 4), 255, np.uint8)
    fixed[..., :3], moving[:, :40, :3], moving[:, 40:, :3] = 10, 100, 200
    assert [patterns.added(fixed, moving, fade)[0, 0, 0] for fade in (0, 0.5, 1)] == [10, 110, 100]
    assert patterns.checkerboard(fixed, moving)[5, [5, 15, 45, 55], 0].tolist() == [10, 100, 10, 200]
    assert patterns.spyglass(fixed, moving, (80, 20))[20, [5, 80], 0].tolist() == [10, 200]
    drawn = np.flatnonzero((patterns.edges(fixed, moving, 1.5) != fixed).any(axis=(0, 2)))
    assert drawn.tolist() in ([39], [40])
