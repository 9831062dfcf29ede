import numpy as np
import pytest
import slicer

from FreehandSpeckleTrackingLib import read_sweep
from FreehandSpeckleTrackingLib import scene as nodes
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.scene.measuring import ownership
from FreehandSpeckleTrackingLib.scene.measuring.labels import LineLabels
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.markups import labels_from_node, points_from_node
from Testing.FreehandSpeckleTracking.scene.small_scans import reconstruct
from Testing.scene_fixtures import add_points, add_transform, add_volume

LINE = "vtkMRMLMarkupsLineNode"
FRAMES, PLACES = [5, 33], np.array([[4, 5, 0.0], [9, 8, 0]])  # two features, and their mm in those frames


@pytest.fixture
def result(frames, calibration):
    return nodes.SweepResult(reconstruct(frames, calibration))


def features(result, frames=FRAMES):
    poses = (result.to_world @ result.reconstruction.poses)[
        np.searchsorted(result.reconstruction.frames, frames)
    ]
    return transform_points(poses, PLACES[:, None])[:, 0]


def add_line(scene, ends):
    return add_points(scene, ends, "Jane Doe", LINE)


def add_segment(scene, result):
    labels = np.zeros((30, 40, 40), np.uint8)
    labels[10:25, 10:20, 10:20] = 1
    volume = Volume(labels, result.first_frame_to_world @ np.diag([0.2, 0.2, 0.2, 1]))
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    label_map = add_volume(scene, volume, class_name="vtkMRMLLabelMapVolumeNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(label_map, node)
    scene.RemoveNode(label_map)
    return node, node.GetSegmentation().GetNthSegmentID(0)


def by_ruler(scene, frames, length):
    return nodes.add_calibration(scene, nodes.CalibrationJob(frames, length=length).compute(), "Ruler")


@pytest.mark.parametrize(
    "options",
    [
        {"length": 6},
        {"direction": -1},
        {"start": 3, "stop": 37},
        {"placement": Placement("left", "anterior")},
    ],
)
def test_a_line_stays_on_its_anatomy_when_the_volume_is_made_again(
    scene, frames, calibration, result, options
):
    line, options = add_line(scene, features(result)), dict(options)
    nodes.measure_line(result, line)
    if "length" in options:
        calibration = by_ruler(scene, frames, options.pop("length"))
    again = nodes.SweepResult(reconstruct(frames, calibration, **options))
    assert points_from_node(line) == pytest.approx(features(again), abs=1e-3)
    assert nodes.measure_line(again, line).value == pytest.approx(
        np.linalg.norm(np.diff(features(again), axis=0))
    )


def test_a_line_that_cannot_follow_is_out_of_date_until_both_ends_are_placed(
    scene, reopen, frames, calibration, result
):
    line = add_line(scene, features(result))
    nodes.measure_line(result, line)
    volume = reconstruct(frames, calibration, start=10)
    for place in (reopen(), scene):
        again, line = nodes.SweepResult(place.GetNodeByID(volume.GetID())), place.GetNodeByID(line.GetID())
        for end, point in enumerate(features(again, [12, 30])):
            with pytest.raises(InputError, match="Out of date"):
                nodes.measure_line(again, line)
            line.SetNthControlPointPosition(end, point)
        assert not nodes.measure_line(again, line).touches_edge


def test_what_was_never_measured_is_out_of_date_too_but_is_not_moved(scene, frames, calibration, result):
    line, segment = add_line(scene, ends := features(result)), add_segment(scene, result)
    far = add_line(scene, ends + 500)
    again = nodes.SweepResult(reconstruct(frames, calibration, start=4))
    assert points_from_node(line) == pytest.approx(ends)
    assert not far.GetAttributeNames()
    for measure, drawn in ((nodes.measure_line, [line]), (nodes.measure_segment, segment)):
        with pytest.raises(InputError, match="Out of date"):
            measure(again, *drawn)


def test_a_segment_holds_only_while_the_frames_lie_where_they_did(scene, frames, calibration, result):
    segment = add_segment(scene, result)
    value = nodes.measure_segment(result, *segment).value
    for options, holds in (({"voxel_size": 0.4}, True), ({"start": 4}, False), ({}, True)):
        (row,) = nodes.readings_of(nodes.SweepResult(reconstruct(frames, calibration, **options)))
        assert row.measurement.value == value if holds else "Out of date" in row.remark


def test_measurements_do_not_hold_on_another_volume_and_hide_with_their_own(
    scene, frames, calibration, result
):
    line, segment = add_line(scene, features(result)), add_segment(scene, result)
    line.CreateDefaultDisplayNodes()
    nodes.measure_line(result, line)
    ownership.claim(result, segment[0])
    other = nodes.SweepResult(reconstruct(frames, calibration, start=4, output=None))
    for chosen in (other, result):
        ownership.show_only_those_of(scene, chosen.volume)
        assert line.GetDisplayVisibility() == (chosen is result)
    for deleted in (False, True):
        if deleted:
            ownership.mark_before_deleting(result)
            scene.RemoveNode(result.volume)
        for measure, drawn in ((nodes.measure_line, [line]), (nodes.measure_segment, segment)):
            with pytest.raises(InputError, match="Out of date"):
                measure(other, *drawn)


def test_a_line_drawn_while_the_volume_was_moved_does_not_hold_once_it_is_back(scene, result):
    motion = add_transform(scene, rigid_matrix([0, 0, 2], [0, 0, 0]), result.volume)
    line = add_line(scene, features(result) + np.array([0, 0, 2]))
    line.SetNthControlPointAssociatedNodeID(0, result.volume.GetID())
    ownership.claim_drawn(nodes.SweepResult(result.volume))
    scene.RemoveNode(motion)
    (row,) = nodes.readings_of(nodes.SweepResult(result.volume))
    assert "Out of date" in row.remark


def test_three_axes_give_an_ellipsoid_whose_error_is_that_of_its_axes(scene, result):
    ends = np.array([[[7, 7, 1], [7, 7, 7]], [[3, 7, 4], [11, 7, 4]], [[7, 4, 4], [7, 9, 4.0]]])
    axes = [add_line(scene, transform_points(result.first_frame_to_world, pair)) for pair in ends]
    found, along = nodes.measure_axes(result, axes), nodes.measure_line(result, axes[0])
    assert found.value == pytest.approx(np.pi / 6 * 6 * 8 * 5 / 1000)
    pose_error = (along.deviation / along.value) ** 2 - 0.01**2  # the other two axes lie within one frame
    assert found.deviation / found.value == pytest.approx(np.sqrt(pose_error + 0.02**2), rel=0.1)
    assert [row.name for row in nodes.readings_of(result)] == [
        "Length 1",
        "Length 2",
        "Length 3",
        "Ellipsoid 1",
    ]
    page = nodes.report_of(result)
    assert found.brief("mL") in page and "Jane Doe" not in page
    axes[2].SetNthControlPointPosition(1, transform_points(result.first_frame_to_world, [10, 9, 4]))
    with pytest.raises(InputError, match="right angles"):
        nodes.measure_axes(result, axes)


@pytest.mark.parametrize(
    ("value", "deviation", "text"),
    [
        (34.47, 7.4, "34 mm (20-49)"),
        (26.23, 0.6, "26.2 mm (25.1-27.4)"),
        (3.004, 0.031, "3.00 mm (2.94-3.06)"),
    ],
)
def test_a_label_has_the_digits_that_its_interval_supports(value, deviation, text):
    assert Measurement(value, deviation).brief("mm") == text


def test_labels_are_never_saved_and_the_line_keeps_its_own_length(scene, reopen):
    line, labels = add_line(scene, [[0, 0, 0], [0, 0, 6]]), LineLabels()
    line.CreateDefaultDisplayNodes()
    labels.show([(line, "6 mm (4-8)")])
    assert labels_from_node(labels.node) == ["6 mm (4-8)"]
    assert line.GetMeasurement("length").GetValue() == 6
    assert reopen().GetNumberOfNodesByClass("vtkMRMLMarkupsNode") == 1


def test_a_line_on_the_real_leg_holds_the_true_length_after_recalibrating(scene, real_data):
    long, short = (read_sweep(real_data / "ultrasound" / f"leg-{name}.igs.mha") for name in ("long", "short"))
    tracked, frames = (
        nodes.completed(nodes.adding_sweep(scene, sweep, "Leg")) for sweep in (long.part(0, 120), short)
    )
    poses = scene.GetFirstNodeByName("Leg-ImageToReference")
    first = nodes.add_calibration(scene, nodes.CalibrationJob(tracked, poses=poses).compute(), "Tracked")
    result, centre = nodes.SweepResult(reconstruct(frames, first)), [*short.region.outline.mean(axis=0), 0, 1]
    ends = (result.to_world @ result.reconstruction.poses @ centre)[[10, 60], :3]
    line, true = add_line(scene, ends), short.poses @ centre
    nodes.measure_line(result, line)
    ruler = by_ruler(scene, frames, np.linalg.norm(true[-1] - true[0]))
    again = nodes.SweepResult(reconstruct(frames, ruler))
    found, moved = nodes.measure_line(again, line), (again.reconstruction.poses @ centre)[[10, 60]]
    assert found.value == pytest.approx(np.linalg.norm(moved[1] - moved[0]), abs=0.5)
    assert found.interval[0] < np.linalg.norm(true[60] - true[10]) < found.interval[1]
