import numpy as np
import pytest

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.scene import adding_sweep, completed, sweep_from_node
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from FreehandSpeckleTrackingLib.scene.tracked_poses import recorded_poses
from ImagePoseLib import InputError
from ImagePoseLib.rigid import LPS_TO_RAS, rigid_matrix
from Testing.FreehandSpeckleTracking.scene.nodes import (
    PIXEL,
    add_browser,
    add_frames,
    add_transforms,
    noise,
    volume_node,
)
from Testing.scene_fixtures import add_transform

FRAMES, TIMES = noise(), np.arange(6) / 20
PIXEL_TO_MM = np.diag([*PIXEL, 1, 1])


def poses_at(times):
    return rigid_matrix(np.outer(times, [1, 2, 30]) + 5, np.outer(times + 1, [0.2, 0.1, 0.3]))


POSES = poses_at(TIMES)


def test_plus_transforms_give_both_the_poses_and_the_pixel_size(scene):
    frames, poses = add_frames(scene, FRAMES, np.eye(4)), add_transforms(scene, POSES @ PIXEL_TO_MM)
    add_browser(scene, frames, poses)
    assert recorded_poses(Recording.of(frames)) is poses
    assert sweep_from_node(frames, poses=poses).poses == pytest.approx(POSES)
    assert sweep_from_node(frames).spacing == pytest.approx(PIXEL)
    with pytest.raises(InputError, match=r"belong to pixels of 0\.1 x 0\.15"):
        sweep_from_node(frames, poses=poses, spacing=0.3)


def test_a_hierarchy_of_fixed_and_tracked_transforms_is_followed(scene):
    image_to_probe = rigid_matrix([3, 40, 1], [0, 0, 1.5])
    frames = add_frames(scene, FRAMES, np.eye(4))
    probe = add_transforms(scene, POSES @ np.linalg.inv(image_to_probe), name="ProbeToTracker")
    browser = add_browser(scene, frames, probe)
    with pytest.raises(InputError, match="does not place the image itself"):
        sweep_from_node(frames, poses=probe)
    fixed = add_transform(scene, image_to_probe @ PIXEL_TO_MM, browser.GetProxyNode(frames))
    fixed.SetAndObserveTransformNodeID(browser.GetProxyNode(probe).GetID())
    browser.SetSelectedItemNumber(4)
    assert recorded_poses(Recording.of(frames)) is probe
    assert sweep_from_node(frames, poses=probe).poses == pytest.approx(POSES)


def test_frames_with_a_missing_or_invalid_pose_get_none(scene):
    matrices = POSES @ LPS_TO_RAS
    matrices[1] = np.eye(4)
    poses = add_transforms(scene, matrices[[0, 1, 2, 4, 5]], TIMES[[0, 1, 2, 4, 5]])
    found = sweep_from_node(add_frames(scene, FRAMES), poses=poses).poses
    assert np.isnan(found[[1, 3]]).all()
    assert found[[0, 2, 4, 5]] == pytest.approx(POSES[[0, 2, 4, 5]])


def test_a_tracker_with_its_own_clock_is_interpolated_but_not_extrapolated(scene):
    readings = np.arange(0.013, 0.3, 0.031)
    poses = add_transforms(scene, poses_at(readings) @ LPS_TO_RAS, readings)
    found = sweep_from_node(add_frames(scene, FRAMES), poses=poses).poses
    assert np.isnan(found[0]).all()
    assert found[1:] == pytest.approx(POSES[1:])


def test_poses_without_shared_times_pair_by_order_only_if_the_counts_agree(scene):
    stack = scene.AddNode(volume_node(FRAMES))
    found = sweep_from_node(stack, poses=add_transforms(scene, POSES @ LPS_TO_RAS), start=2).poses
    assert found == pytest.approx(POSES[2:])
    with pytest.raises(InputError, match="5 poses for 6 frames"):
        sweep_from_node(stack, poses=add_transforms(scene, POSES[:5]))
    with pytest.raises(InputError, match="must be a sequence of transforms"):
        sweep_from_node(stack, poses=add_frames(scene, FRAMES))


@pytest.mark.parametrize("times", [None, 170.1234 + TIMES])
def test_an_opened_sweeps_poses_still_pair_with_its_frames_after_a_save(scene, reopen, times):
    poses = POSES.copy()
    poses[2] = np.nan
    frames = completed(adding_sweep(scene, Sweep(FRAMES, PIXEL, times, poses), "Sweep"))
    frames = reopen().GetNodeByID(frames.GetID())
    found = sweep_from_node(frames, poses=recorded_poses(Recording.of(frames))).poses
    assert found == pytest.approx(poses, abs=1e-4, nan_ok=True)


def test_a_real_tracked_file_is_the_same_through_the_scene(scene, real_data):
    sweep = read_sweep(real_data / "ultrasound" / "leg-short.igs.mha")
    frames = completed(adding_sweep(scene, sweep, "Leg"))
    found = sweep_from_node(frames, poses=recorded_poses(Recording.of(frames)))
    assert np.array_equal(found.frames, sweep.frames)
    assert found.spacing == pytest.approx(sweep.spacing)
    assert found.times == pytest.approx(sweep.times)
    assert found.poses == pytest.approx(sweep.poses)
