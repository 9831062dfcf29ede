import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.colours import colour_legend, error_colours
from ImagePoseLib.scene.markups import labels_from_node, points_from_node
from ImagePoseLib.scene.nodes import owned_node, remove_owned
from ImagePoseLib.scene.plots import Series, draw_chart
from ImagePoseLib.scene.stored_results import checksum, store_text, stored_text
from ImagePoseLib.scene.tables import fill_table
from ImagePoseLib.scene.volumes import volume_from_node
from Testing.scene_fixtures import add_points, add_transform, add_volume, add_warp, node_ids

INNER = rigid_matrix([5, -3, 8], [0.3, 0.1, -0.2])
OUTER = rigid_matrix([-20, 4, 1], [-0.1, 0.5, 0.2])


@pytest.fixture
def a_volume():
    sheared = np.array([[0, 1.5, 0.3, 10], [-1, 0, 0, 20], [0, 0, -3, 30], [0, 0, 0, 1]])
    return Volume(np.arange(120, dtype=">i2").reshape(4, 5, 6), sheared)


@pytest.fixture
def an_owner(scene):
    return add_transform(scene, np.eye(4), name="Owner")


def test_a_sheared_big_endian_volume_comes_back_from_its_node(scene, a_volume):
    back = volume_from_node(add_volume(scene, a_volume))
    np.testing.assert_array_equal(back.array, a_volume.array)
    np.testing.assert_allclose(back.ijk_to_ras, a_volume.ijk_to_ras, atol=1e-12)
    assert not back.array.flags.writeable


def test_nested_parents_place_a_volume_and_one_can_be_left_out(scene, a_volume):
    node = add_volume(scene, a_volume)
    outer = add_transform(scene, OUTER, add_transform(scene, INNER, node))
    placed, partly = volume_from_node(node), volume_from_node(node, without=outer)
    np.testing.assert_allclose(placed.ijk_to_ras, OUTER @ INNER @ a_volume.ijk_to_ras, atol=1e-9)
    np.testing.assert_allclose(partly.ijk_to_ras, INNER @ a_volume.ijk_to_ras, atol=1e-9)


def test_geometry_on_the_image_itself_counts(scene):
    node = add_volume(scene, Volume(np.zeros((2, 3, 4)), np.eye(4)))
    node.GetImageData().SetSpacing(0.5, 2, 3)
    node.GetImageData().SetExtent(2, 5, 0, 2, 0, 1)
    np.testing.assert_allclose(volume_from_node(node).corners[[0, -1]], [[1, 0, 0], [2.5, 4, 3]])


def test_a_warped_or_empty_volume_is_refused(scene, a_volume):
    node = add_volume(scene, a_volume)
    add_warp(scene, add_transform(scene, INNER, node))
    with pytest.raises(InputError, match=r"Warp.*not linear"):
        volume_from_node(node)
    with pytest.raises(InputError, match="holds no image"):
        volume_from_node(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))


def test_voxels_outlive_their_node(scene, a_volume):
    node = add_volume(scene, a_volume)
    volume = volume_from_node(node)
    node.GetImageData().SetDimensions(50, 50, 50)
    node.GetImageData().AllocateScalars(4, 1)
    scene.RemoveNode(node)
    del node
    gc.collect()
    np.testing.assert_array_equal(volume.array, a_volume.array)


def test_only_placed_points_are_read(scene):
    node = add_points(scene, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], "P")
    node.UnsetNthControlPointPosition(1)
    add_transform(scene, INNER, node)
    np.testing.assert_allclose(points_from_node(node), transform_points(INNER, [[1, 2, 3], [7, 8, 9]]))
    assert labels_from_node(node) == [node.GetNthControlPointLabel(n) for n in (0, 2)]
    assert points_from_node(add_points(scene, [])).shape == (0, 3)


def test_stored_text_survives_renaming_and_reopening(an_owner, reopen):
    text = '{\n  "a": "<é & %20 \\" \'>;",\n  "b": [' + "1.5, " * 500 + "2]\n}\n"
    store_text(an_owner, "result", text, "Result").SetName("Renamed")
    assert stored_text(reopen().GetFirstNodeByName("Owner"), "result") == text


def test_redrawing_a_chart_reuses_its_nodes_and_removing_it_leaves_none(scene, an_owner):
    scene.GetSubjectHierarchyNode()
    before = node_ids(scene)
    series = [Series("a", [0, 1], [2, 3]), Series("b", [0, 1, 2], [1, 1, 1], line="none", marker="circle")]
    draw_chart(an_owner, "chart", "Title", "x", "y", series)
    drawn = node_ids(scene)
    chart = draw_chart(an_owner, "chart", "Title", "x", "y", series[1:])
    assert len(drawn - node_ids(scene)) == 2
    assert chart.GetNumberOfPlotSeriesNodes() == 1
    assert chart.GetPlotSeriesNode().GetTableNode().GetNumberOfRows() == 3
    remove_owned(an_owner, "chart")
    assert node_ids(scene) == before


def test_a_table_and_a_legend_survive_reopening(scene, an_owner, a_volume, reopen):
    fill_table(
        owned_node(an_owner, "table", "vtkMRMLTableNode", "Table"), {"Name": ["é", "b"], "mm": [1.5, 2]}
    )
    node = add_volume(scene, a_volume, "Map")
    node.GetDisplayNode().SetAndObserveColorNodeID(error_colours(an_owner).GetID())
    assert colour_legend(node, "first") is colour_legend(node, "mm")
    again = reopen()
    table = again.GetFirstNodeByName("Owner").GetNodeReference("table")
    assert [table.GetCellText(0, 0), table.GetCellText(0, 1)] == ["é", "1.5"]
    node = again.GetFirstNodeByName("Map")
    assert node.GetNthDisplayNode(1).GetTitleText() == "mm"
    assert node.GetDisplayNode().GetColorNode().GetColorTransferFunction().GetSize() == 5


@given(st.integers(1, 3000), st.data())
def test_editing_any_value_changes_the_checksum(length, data):
    array = np.random.default_rng(length).integers(0, 100, length).astype(np.int16)
    before = checksum(array)
    array[data.draw(st.integers(0, length - 1))] += 1
    assert checksum(array) != before
