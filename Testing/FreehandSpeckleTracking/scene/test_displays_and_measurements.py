from dataclasses import replace

import numpy as np
import pytest
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from FreehandSpeckleTrackingLib import scene as nodes
from FreehandSpeckleTrackingLib.scene.outlines import OUTLINES
from FreehandSpeckleTrackingLib.scene.patch_map import REJECTED, USED, draw_patch_map, patch_labels
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.volumes import volume_from_node
from Testing.FreehandSpeckleTracking.scene.small_scans import reconstruct
from Testing.scene_fixtures import add_points, add_transform, add_volume

MOTION = rigid_matrix([10, -20, 30], [0.3, 0.2, -0.5])


@pytest.fixture
def result(scene, frames, calibration):
    add_transform(scene, MOTION, Recording.of(frames).shown_node)
    return nodes.SweepResult(reconstruct(frames, calibration))


def column(series, name):
    return vtk_to_numpy(series.GetTableNode().GetTable().GetColumnByName(name))


def test_a_line_reads_as_the_library_measures_it(scene, result, path):
    ends = np.array([[4, 5, 1.0], [8, 7, 6.0]])
    line = add_points(scene, ends, class_name="vtkMRMLMarkupsLineNode")
    add_transform(scene, result.first_frame_to_world, line)
    found, expected = nodes.measure_line(result, line), path.distance(*ends)
    assert found.interval == pytest.approx(expected.interval)
    assert not found.touches_edge
    line.RemoveNthControlPoint(1)
    with pytest.raises(InputError, match="both ends"):
        nodes.measure_line(result, line)


def test_a_segment_reads_in_millilitres_and_is_flagged_at_the_edge(scene, result, path):
    labels, ijk_to_frame = np.zeros((60, 40, 40), np.uint8), np.diag([0.2, 0.2, 0.2, 1])
    labels[10:25, 10:20, 10:20], labels[25:, 25:35, 25:35] = 1, 2
    volume = Volume(labels, result.first_frame_to_world @ ijk_to_frame)
    segments = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(
        add_volume(scene, volume, class_name="vtkMRMLLabelMapVolumeNode"), segments
    )
    names = segments.GetSegmentation().GetSegmentIDs()
    inside, beyond = (nodes.measure_segment(result, segments, name) for name in names)
    assert inside.value == pytest.approx(3 * 2 * 2 / 1000)
    assert inside.interval == pytest.approx(path.volume_of(Volume(labels == 1, ijk_to_frame)).interval)
    assert (inside.touches_edge, beyond.touches_edge) == (False, True)
    with pytest.raises(InputError, match="empty"):
        nodes.measure_segment(result, segments, segments.GetSegmentation().AddEmptySegment())
    with pytest.raises(InputError, match="no segment"):
        nodes.measure_segment(result, segments, "Cyst")


def test_the_outlines_run_from_the_first_frame_to_the_last_with_growing_error(result, path):
    mesh = result.volume.GetNodeReference(OUTLINES).GetPolyData()
    points, errors = vtk_to_numpy(mesh.GetPoints().GetData()), vtk_to_numpy(mesh.GetPointData().GetScalars())
    last = transform_points(result.first_frame_to_world @ path.poses[-1], [*path.outline[-1], 0])
    assert points[-1] == pytest.approx(last)
    assert errors[0] == pytest.approx(0, abs=1e-6)
    assert errors[-1] == pytest.approx(np.sqrt(np.trace(path.point_covariance(-1, path.outline[-1])[0])))


@pytest.mark.parametrize("motion", nodes.MOTIONS)
def test_each_motion_is_plotted_inside_its_band(result, path, motion):
    chart = nodes.draw_motion(result.volume, result.reconstruction, motion)
    values, deviations = path.profile()[motion]
    band = column(chart.GetNthPlotSeriesNode(0), "y")
    assert column(chart.GetNthPlotSeriesNode(1), "y") == pytest.approx(values)
    assert band[: len(values)] == pytest.approx(values + 1.959964 * deviations)
    assert band[::-1][: len(values)] == pytest.approx(values - 1.959964 * deviations)


def test_a_calibrations_curves_are_plotted_over_its_measurements(calibration, probe):
    chart, curve = nodes.draw_decorrelation(calibration, probe), probe.curves()[0]
    assert column(chart.GetNthPlotSeriesNode(0), "y") == pytest.approx(curve.correlation)
    assert column(chart.GetNthPlotSeriesNode(1), "y") == pytest.approx(
        curve.measured_correlation, nan_ok=True
    )


def test_the_patch_map_marks_the_place_of_the_rejected_patches(result, path):
    use = np.ones_like(path.patch_use)
    use[20:, 0] = 0
    labels = patch_labels(replace(path, patch_use=use), MOTION)
    labels = volume_from_node(draw_patch_map(result.volume, labels))

    def label_at(frame, patch):
        to_ijk = np.linalg.inv(labels.ijk_to_ras) @ MOTION @ path.poses[frame]
        i, j, k = np.rint(transform_points(to_ijk, [*path.patch_centres[patch], 0])).astype(int)
        return labels.array[k, j, i]

    assert [label_at(30, 0), label_at(10, 0), label_at(30, -1)] == [REJECTED, USED, USED]
