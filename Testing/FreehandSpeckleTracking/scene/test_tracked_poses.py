import numpy as np
import pytest

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.files.poses import read_tracker, write_poses
from FreehandSpeckleTrackingLib.scene import adding_sweep, completed, load_poses, sweep_from_node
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


@pytest.mark.parametrize(
    ("name", "size", "table"), [("kidney", 0.3188, "poses_as_recorded"), ("knee", 0.05, "poses")]
)
def test_a_real_table_of_poses_is_matched_as_the_library_matches_it(scene, real_data, name, size, table):
    folder = real_data / "ultrasound" / name
    sweep = read_sweep(
        folder / ("pictures" if name == "knee" else "frames.nrrd"), spacing=size, start=195, stop=250
    )
    frames = completed(adding_sweep(scene, sweep, "Pictures"))
    found = sweep_from_node(frames, poses=load_poses(frames, folder / f"{table}.csv"))
    expected, poses = read_tracker(folder / f"{table}.csv", sweep)
    assert found.poses == pytest.approx(poses, nan_ok=True)
    assert np.array_equal(found.numbers, expected.numbers) and np.array_equal(found.times, expected.times)


@pytest.mark.parametrize("stack", [False, True])
def test_a_table_is_matched_by_the_pictures_own_numbers_even_after_a_save(scene, reopen, tmp_path, stack):
    sweep = (
        Sweep(FRAMES, PIXEL)
        if stack
        else Sweep(FRAMES, PIXEL, None, first_frame=7, numbered_from=7, skipped=(9, 10))
    )
    frames = (
        scene.AddNode(volume_node(FRAMES)) if stack else completed(adding_sweep(scene, sweep, "Pictures"))
    )
    write_poses(tmp_path / "poses.csv", sweep, POSES, np.zeros(6))
    poses, again = load_poses(frames, tmp_path / "poses.csv"), reopen()
    found = sweep_from_node(
        again.GetNodeByID(frames.GetID()), poses=again.GetNodeByID(poses.GetID()), start=1
    )
    assert found.poses == pytest.approx(POSES[1:], abs=1e-4)
    assert np.array_equal(found.numbers, sweep.numbers[1:])


def test_a_files_image_box_and_calibrated_pixel_size_outlive_a_save(scene, reopen):
    frames = completed(adding_sweep(scene, Sweep(FRAMES, (25.4 / 300,) * 2, box=(2, 1, 22, 17)), "DICOM"))
    frames = reopen().GetNodeByID(frames.GetID())
    assert sweep_from_node(frames).box == (2, 1, 22, 17)
    assert sweep_from_node(frames, upside_down=True).box == (2, 3, 22, 19)
    assert sweep_from_node(frames, box=(0, 0, 20, 20)).box == (0, 0, 20, 20)
    assert sweep_from_node(frames).spacing == pytest.approx((25.4 / 300,) * 2, rel=1e-4)
