from dataclasses import replace

import numpy as np
import pytest
import slicer

from FreehandSpeckleTrackingLib import compound
from FreehandSpeckleTrackingLib import scene as nodes
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.scene.playback import BROWSER, MOVING_POSE, POSES, playing_frame
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import recorded_poses
from ImagePoseLib import Cancelled, InputError
from ImagePoseLib.rigid import LPS_TO_RAS, rigid_matrix
from ImagePoseLib.scene.transforms import set_matrix_to_parent
from ImagePoseLib.scene.volumes import node_array, volume_from_node
from Testing.FreehandSpeckleTracking.scene.nodes import NO_PIXEL_SIZE, add_browser, add_frames, volume_node
from Testing.FreehandSpeckleTracking.scene.small_scans import reconstruct
from Testing.scene_fixtures import add_transform, node_ids

MOTION = rigid_matrix([10, -20, 30], [0.3, 0.2, -0.5])


def test_the_volume_is_the_librarys_and_lies_on_the_first_frame(frames, calibration, sweep, path):
    volume, expected = reconstruct(frames, calibration), compound(sweep, path.poses)
    assert np.array_equal(node_array(volume), expected.array)
    assert volume_from_node(volume).ijk_to_ras == pytest.approx(LPS_TO_RAS @ expected.ijk_to_ras)
    assert nodes.SweepResult(volume).trajectory.poses == pytest.approx(path.poses)
    assert volume.GetName().startswith("Unoriented")


def test_a_parent_transform_carries_the_result_with_it(scene, frames, calibration):
    plain = volume_from_node(reconstruct(frames, calibration))
    add_transform(scene, MOTION, Recording.of(frames).shown_node)
    moved = volume_from_node(reconstruct(frames, calibration))
    assert moved.ijk_to_ras == pytest.approx(MOTION @ plain.ijk_to_ras)


def test_a_placement_turns_the_volume_to_the_patient(frames, calibration):
    volume = reconstruct(frames, calibration, placement=Placement("left", "anterior"), direction=1)
    result = nodes.SweepResult(volume)
    assert result.first_frame_to_world[:3, 1] == pytest.approx([1, 0, 0])  # the beam runs left to right
    assert result.first_frame_to_world[:3, 0] == pytest.approx([0, -1, 0])
    assert "oriented" not in volume.GetName()


@pytest.mark.parametrize("kind", ["sequence", "no pixel size", "text index", "stack", "upside down"])
def test_playing_moves_each_frame_to_its_pose_even_after_a_save(scene, reopen, calibration, sweep, kind):
    matrix, options = LPS_TO_RAS @ np.diag([*sweep.spacing, 1, 1]), {"start": 3}
    if kind == "stack":
        node = scene.AddNode(volume_node(sweep.frames, matrix))
    elif kind == "no pixel size":
        node, options["spacing"] = add_frames(scene, sweep.frames, NO_PIXEL_SIZE), sweep.spacing
    elif kind == "upside down":
        node, options["upside_down"] = add_frames(scene, sweep.frames[:, ::-1], matrix), True
    else:
        text = {"values": [f"view {99 - n}" for n in range(40)], "unit": "", "text": True}
        node = add_frames(scene, sweep.frames, matrix, **(text if kind == "text index" else {}))
    made = reconstruct(node, calibration, **options)
    for volume in (made, reopen().GetNodeByID(made.GetID())):
        result = nodes.SweepResult(volume)
        volume.GetNodeReference(BROWSER).SetSelectedItemNumber(20)
        frame, pixel_to_world, _size = playing_frame(volume, kind == "upside down")
        expected = result.first_frame_to_world @ result.trajectory.poses[20] @ np.diag([*sweep.spacing, 1, 1])
        assert pixel_to_world[:, [0, 1, 3]] == pytest.approx(expected[:, [0, 1, 3]], abs=1e-3)
        assert np.array_equal(node_array(frame)[0, :: -1 if kind == "upside down" else 1], sweep.frames[23])
        assert result.why_withdrawn() is None


def test_the_users_sequence_is_untouched_even_if_its_browser_saves_changes(scene, calibration, sweep):
    frames = add_frames(scene, sweep.frames, LPS_TO_RAS @ np.diag([*sweep.spacing, 1, 1]))
    browser = add_browser(scene, frames)
    browser.SetSaveChanges(frames, True)
    browser.SetSelectedItemNumber(7)
    volume = reconstruct(browser, calibration)
    assert browser.GetSelectedItemNumber() == 7
    assert browser.GetNumberOfSynchronizedSequenceNodes(True) == 1
    assert browser.GetProxyNode(frames).GetParentTransformNode() is None
    for player in (browser, volume.GetNodeReference(BROWSER)):
        for number in (3, 30):
            player.SetSelectedItemNumber(number)
    assert np.array_equal(nodes.sweep_from_node(frames).frames, sweep.frames)
    assert nodes.SweepResult(volume).why_withdrawn() is None


def test_running_again_reuses_the_outputs_and_removing_them_leaves_nothing(scene, frames, calibration):
    before = node_ids(scene)
    volume = reconstruct(frames, calibration)
    made = node_ids(scene)
    assert reconstruct(frames, calibration, stop=30, direction=-1) is volume
    assert node_ids(scene) == made
    assert volume.GetNodeReference(POSES).GetNumberOfDataNodes() == 30
    assert not any("Jane" in scene.GetNodeByID(new).GetName() for new in made - before)
    nodes.remove_result(volume)
    assert node_ids(scene) - before == {volume.GetID(), volume.GetDisplayNodeID()}


def test_a_cancel_a_refusal_and_bad_input_leave_the_scene_as_it_was(scene, frames, calibration, sweep):
    def cancel(fraction, _message):
        if fraction > 0.3:
            raise Cancelled

    still = replace(sweep, frames=sweep.frames[[0] * 40])
    still = nodes.completed(nodes.adding_sweep(scene, still, "Still"))
    stack = scene.AddNode(volume_node(sweep.frames))
    before = node_ids(scene)
    with pytest.raises(Cancelled):
        nodes.ReconstructionJob(frames, calibration, direction=1).compute(cancel)
    for arguments, options, message in [
        ((still, calibration), {}, "mov"),
        ((frames, None), {}, "no calibration"),
        ((frames, calibration), {"direction": None}, "which way"),
        ((frames, calibration), {"spacing": 0.3}, "calibration"),
        ((frames, calibration), {"stop": 99}, "not within"),
        ((frames, calibration), {"voxel_size": 0.001}, "limit"),
        ((stack, calibration), {"output": stack}, "also the input"),
    ]:
        with pytest.raises(InputError, match=message):
            reconstruct(*arguments, **options)
    assert node_ids(scene) == before


def test_edits_withdraw_the_result_until_they_are_undone(scene, frames, calibration):
    volume = reconstruct(frames, calibration)
    result, item = nodes.SweepResult(volume), frames.GetNthDataNode(17)

    def edit_a_pixel():
        slicer.util.arrayFromVolume(item)[0, 5, 5] ^= 1
        slicer.util.arrayFromVolumeModified(item)

    edit_a_pixel()
    assert "frames were edited" in result.why_withdrawn()
    edit_a_pixel()
    assert result.why_withdrawn() is None
    for node, message in [
        (volume, "volume was moved"),
        (Recording.of(frames).shown_node, "sweep was moved"),
        (volume.GetNodeReference(MOVING_POSE), "poses were edited"),
    ]:
        add_transform(scene, MOTION, node)
        assert message in result.why_withdrawn()
        node.SetAndObserveTransformNodeID(None)
        assert result.why_withdrawn() is None
    set_matrix_to_parent(volume.GetNodeReference(POSES).GetNthDataNode(9), MOTION)
    assert "poses were edited" in result.why_withdrawn()


def test_a_tracker_is_used_only_when_asked_for_and_editing_it_withdraws(scene, calibration, true_sweep, path):
    frames = nodes.completed(nodes.adding_sweep(scene, true_sweep, "Tracked"))
    tracker = recorded_poses(Recording.of(frames))
    assert nodes.SweepResult(reconstruct(frames, calibration)).trajectory.poses == pytest.approx(path.poses)
    errors = {"tracker_position_error": 0.02, "tracker_angle_error": 0.02}
    turned = nodes.SweepResult(
        reconstruct(frames, calibration, tracker=tracker, orientations_only=True, **errors)
    )
    placed = nodes.SweepResult(reconstruct(frames, calibration, tracker=tracker, **errors))
    assert placed.trajectory.frame_error[-1] < turned.trajectory.frame_error[-1]
    assert turned.trajectory.profile()["tilt"][1][-1] < path.profile()["tilt"][1][-1]
    assert placed.to_world @ placed.trajectory.poses[-1] == pytest.approx(true_sweep.poses[-1], abs=0.1)
    set_matrix_to_parent(tracker.GetNthDataNode(9), MOTION)
    assert "tracker's poses were edited" in placed.why_withdrawn()


@pytest.mark.parametrize("route", ["poses", "length"])
def test_a_sweep_in_the_scene_calibrates_its_own_reconstruction(scene, true_sweep, route):
    frames = nodes.completed(nodes.adding_sweep(scene, true_sweep, "Tracked"))
    centre = [*true_sweep.region.outline.mean(axis=0), 0, 1]
    length = np.linalg.norm((true_sweep.poses[-1] - true_sweep.poses[0]) @ centre)
    known = {"poses": recorded_poses(Recording.of(frames)), "length": length}[route]
    calibration = nodes.add_calibration(
        scene, nodes.CalibrationJob(frames, **{route: known}).compute(), "New"
    )
    assert nodes.calibration_from_node(calibration).route == route
    result = nodes.SweepResult(reconstruct(frames, calibration))
    assert result.trajectory.length.value == pytest.approx(length, rel=0.08)


def test_tracked_sweeps_join_with_no_calibration_and_editing_either_withdraws(scene, reopen, true_sweep):
    true_sweep = replace(true_sweep, poses=MOTION @ true_sweep.poses)
    first, second = (
        nodes.completed(nodes.adding_sweep(scene, true_sweep.part(*ends), "Part"))
        for ends in ((0, 22), (18, 40))
    )
    poses, other_poses = (recorded_poses(Recording.of(node)) for node in (first, second))
    options = {"direction": None, "tracker": poses, "tracker_position_error": 0.1}
    volume = reconstruct(first, None, joined=[(second, other_poses)], **options)
    for node in (volume, reopen().GetNodeByID(volume.GetID())):
        result = nodes.SweepResult(node)
        assert result.why_withdrawn() is None and result.verdict.reliable
        assert result.to_world @ result.reconstruction.joined[0].poses[-1] == pytest.approx(
            true_sweep.poses[-1]
        )
        assert not result.distance((true_sweep.poses[[2, 37]] @ [8, 7, 0, 1])[:, :3]).touches_edge
    set_matrix_to_parent(other_poses.GetNthDataNode(9), MOTION)
    assert "tracker's poses were edited" in nodes.SweepResult(volume).why_withdrawn()
    turned = nodes.SweepResult(reconstruct(first, None, placement=Placement("left", "anterior"), **options))
    assert turned.first_frame_to_world[:3, 1] == pytest.approx([1, 0, 0])
