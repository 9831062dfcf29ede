import numpy as np
import pytest

from FreehandSpeckleTrackingLib import read_sweep
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.FreehandSpeckleTracking.files.recordings import (
    COLOUR,
    FRAMES,
    PIXELS_TO_MM,
    POSES,
    SPACING,
    TIMES,
    plus_fields,
    write_plus,
)

SUFFIXES = ["igs.mha", "igs.mhd", "igs.nrrd"]
MOUNT = rigid_matrix((12, 50, -1), (0, 0, -1.5))
PATIENT = rigid_matrix(np.outer(range(6), (1, 0, 2)), np.outer(range(6), (0.1, 0, 0)))
TRACKED = {"ProbeToTracker": PATIENT @ POSES @ np.linalg.inv(MOUNT), "ReferenceToTracker": PATIENT}
STORED = {
    "MF": FRAMES,
    "MFA": FRAMES,
    "UF": FRAMES[:, :, ::-1],
    "MN": FRAMES[:, ::-1],
    "UNA": FRAMES[:, ::-1, ::-1],
    "FM": FRAMES.swapaxes(1, 2),
    "NU": FRAMES[:, ::-1, ::-1].swapaxes(1, 2),
    "FU": FRAMES[:, :, ::-1].swapaxes(1, 2),
}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_gives_the_same_frames_and_poses(tmp_path, suffix, orientation):
    sweep = read_sweep(write_plus(tmp_path / f"épaule droite.{suffix}", STORED[orientation], orientation))
    assert np.array_equal(sweep.frames, FRAMES)
    assert np.allclose(sweep.spacing, SPACING) and np.allclose(sweep.poses, POSES)
    assert np.allclose(sweep.times, TIMES)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_colour_frames_are_read(tmp_path, suffix):
    assert np.array_equal(read_sweep(write_plus(tmp_path / f"a.{suffix}", COLOUR)).frames, COLOUR)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_invalid_frames_are_dropped_and_invalid_poses_are_nan(tmp_path, suffix):
    fields = plus_fields(ImageToReference=POSES @ PIXELS_TO_MM) | {
        "Seq_Frame0000_ImageStatus": "INVALID",
        "Seq_Frame0002_ImageStatus": "INVALID",
        "Seq_Frame0003_ImageToReferenceTransformStatus": "OUT_OF_VIEW",
        "Seq_Frame0004_ImageToReferenceTransform": "0 " * 16,
    }
    sweep = read_sweep(write_plus(tmp_path / f"a.{suffix}", fields=fields))
    assert sweep.numbers.tolist() == [1, 3, 4, 5]
    assert np.array_equal(sweep.frames, FRAMES[sweep.numbers])
    assert np.isnan(sweep.poses[1:3]).all() and np.allclose(sweep.poses[[0, 3]], POSES[[1, 5]])


def test_frames_past_the_last_pose_have_none(tmp_path):
    fields = plus_fields(4, ImageToReference=POSES @ PIXELS_TO_MM)
    poses = read_sweep(write_plus(tmp_path / "a.mha", fields=fields)).poses
    assert np.allclose(poses[:4], POSES[:4]) and np.isnan(poses[4:]).all()


def test_without_a_probe_calibration_there_is_no_pixel_size_and_no_pose(tmp_path):
    sweep = read_sweep(write_plus(tmp_path / "a.mha", fields=plus_fields(**TRACKED)))
    assert sweep.spacing is None and sweep.poses is None


def test_a_probe_calibration_gives_poses_that_follow_the_patient(tmp_path):
    matrix = MOUNT @ PIXELS_TO_MM
    bare = write_plus(tmp_path / "a.mha", fields=plus_fields(**TRACKED))
    whole = write_plus(tmp_path / "b.mha", fields=plus_fields(**TRACKED, ImageToProbe=[matrix] * 6))
    for sweep in (read_sweep(bare, image_to_probe=matrix), read_sweep(whole)):
        assert np.allclose(sweep.spacing, SPACING) and np.allclose(sweep.poses, POSES)
    assert np.allclose(read_sweep(whole, transform="ProbeToTracker").poses, PATIENT @ POSES)


@pytest.mark.parametrize("third", [0, -1, 0.1])
def test_the_third_column_of_a_pixel_transform_is_ignored(tmp_path, third):
    fields = plus_fields(ImageToTracker=POSES @ np.diag([*SPACING, third, 1]))
    assert np.allclose(read_sweep(write_plus(tmp_path / "a.mha", fields=fields)).poses, POSES)


def test_a_depth_change_is_named_and_can_be_cut_off(tmp_path):
    matrices = POSES @ PIXELS_TO_MM
    matrices[4:, :3, :2] *= 1.25
    path = write_plus(tmp_path / "a.mha", fields=plus_fields(ImageToReference=matrices))
    with pytest.raises(InputError, match="changes at frame 4"):
        read_sweep(path, start=1)
    assert np.allclose(read_sweep(path, start=4).spacing, np.multiply(SPACING, 1.25))


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"UltrasoundImageType": "RF_REAL"}, {}, "radio-frequency"),
        ({"UltrasoundImageOrientation": "XX"}, {}, "orientation 'XX'"),
        ({"Seq_Frame0009_Timestamp": 1}, {}, "describes frame 9"),
        ({"Seq_Frame0001_ProbeToTrackerTransform": "1 2 3"}, {}, "frame 1 is not 16 numbers"),
        ({"Seq_Frame0001_Timestamp": "noon"}, {}, "Timestamp"),
        ({f"Seq_Frame000{index}_ImageStatus": "INVALID" for index in range(6)}, {}, "marked invalid"),
        ({}, {"transform": "NeedleToTracker"}, "It has: ProbeToTracker, ReferenceToTracker"),
        ({}, {"transform": "ProbeToTracker"}, "Give the ImageToProbe matrix"),
        ({}, {"stop": 7}, "not within the recording's 0 to 5"),
    ],
)
def test_unusable_files_are_refused_with_their_cause(tmp_path, change, options, cause):
    with pytest.raises(InputError, match=cause):
        read_sweep(write_plus(tmp_path / "a.mha", fields=plus_fields(**TRACKED) | change), **options)


def test_a_real_tracked_sweep_has_its_known_pixel_size_and_length(real_data):
    sweep = read_sweep(real_data / "ultrasound" / "leg-short.igs.mha")
    centres = sweep.poses @ (25, 16, 0, 1)
    assert np.allclose(sweep.spacing, 0.10784)
    assert np.linalg.norm(centres[-1] - centres[0]) == pytest.approx(37, abs=1)


def test_a_real_file_without_a_calibration_is_not_given_1_mm_pixels(real_data):
    assert read_sweep(real_data / "ultrasound" / "BoneUltrasound_L14.igs.mha").spacing is None
