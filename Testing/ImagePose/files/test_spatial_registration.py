import shutil
import subprocess
from contextlib import suppress

import numpy as np
import pydicom
import pytest

from ImagePoseLib import InputError, Volume, read_volume, write_volume
from ImagePoseLib.files.dicom.spatial_registration import (
    read_spatial_registration,
    write_spatial_registration,
)
from ImagePoseLib.files.transforms import read_transform, write_transform
from ImagePoseLib.rigid import rigid_matrix
from Testing.ImagePose.files.examples import a_volume, save_series
from Testing.ImagePose.files.radiotherapy import a_series

MOVING_TO_FIXED = rigid_matrix((12, -7, 30), (0.4, 0.2, -0.9))
KINDS = {"two frames": {}, "two studies": {"study": 2}, "one frame": {"frame": 1}}


def write(folder, kind, matrix=MOVING_TO_FIXED):
    fixed, moving = a_series(a_volume(), 1), a_series(a_volume(), 2, **KINDS[kind])
    fixed[0].StudyID, fixed[0].PatientName = "S1", "Müller^Jörg"
    write_spatial_registration(matrix, folder / "registration.dcm", fixed, moving)
    return folder / "registration.dcm", fixed, moving


def tool(name, *arguments, cwd=None):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    finished = subprocess.run(
        [name, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=120
    )
    return finished.stdout + finished.stderr


@pytest.mark.parametrize("scales", [(1, 1, 1), (1.1, 0.9, 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_dciodvfy_finds_no_error(tmp_path, kind, scales):
    said = tool("dciodvfy", write(tmp_path, kind, MOVING_TO_FIXED @ np.diag([*scales, 1]))[0])
    assert "SpatialRegistration" in said
    assert "Error" not in said


@pytest.mark.parametrize("kind", KINDS)
def test_plastimatch_writes_the_same_matrix_for_the_transform_that_it_applies_rightly(tmp_path, kind):
    """plastimatch writes these objects but cannot read one, so the check goes through its own."""
    moving = a_volume(dtype="f4")
    write_volume(moving, tmp_path / "moving.mha")
    write_volume(Volume(0 * moving.array, MOVING_TO_FIXED @ moving.ijk_to_ras), tmp_path / "fixed.mha")
    write_transform(MOVING_TO_FIXED, tmp_path / "x.tfm")
    ours, *series = write(tmp_path, kind)
    save_series(series[0], tmp_path / "f")
    save_series(series[1], tmp_path / "m")
    for line in (
        "warp --interpolation nn --input moving.mha --fixed fixed.mha --xf x.tfm --output-img out.mha",
        "xf-convert --input x.tfm --fixed-rcs f --moving-rcs m --output-dicom theirs",
    ):
        tool("plastimatch", *line.split(), cwd=tmp_path)
    np.testing.assert_array_equal(read_volume(tmp_path / "out.mha").array, moving.array)
    (theirs,) = (tmp_path / "theirs").iterdir()
    np.testing.assert_allclose(stored_matrices(ours), stored_matrices(theirs), atol=1e-5)
    np.testing.assert_allclose(read_spatial_registration(theirs, *series), MOVING_TO_FIXED, atol=1e-5)


def stored_matrices(path):
    items = pydicom.dcmread(path).RegistrationSequence
    steps = [item.MatrixRegistrationSequence[0].MatrixSequence[0] for item in items]
    return [step.FrameOfReferenceTransformationMatrix for step in steps]


@pytest.mark.parametrize("kind", KINDS)
def test_the_series_decide_the_direction(tmp_path, kind):
    path, fixed, moving = write(tmp_path, kind)
    for headers in ((), (fixed,), ((), moving), (fixed, moving)):
        np.testing.assert_allclose(read_spatial_registration(path, *headers), MOVING_TO_FIXED, atol=1e-9)
    back = read_spatial_registration(path, moving, fixed)
    np.testing.assert_allclose(back @ MOVING_TO_FIXED, np.eye(4), atol=1e-9)
    with pytest.raises(InputError, match="does not refer to the moving series"):
        read_spatial_registration(path, fixed, a_series(a_volume(), 3))
    dataset = pydicom.dcmread(path)
    assert (dataset.PatientName, dataset.StudyInstanceUID) == ("Müller^Jörg", fixed[0].StudyInstanceUID)
    listed = [len(item.ReferencedImageSequence) for item in dataset.RegistrationSequence]
    assert listed == [len(fixed), len(moving)]


def test_a_shared_frame_is_never_given_two_positions(tmp_path):
    items = pydicom.dcmread(write(tmp_path, "one frame")[0]).RegistrationSequence
    assert ["FrameOfReferenceUID" in item for item in items] == [True, False]


def test_another_series_in_the_moving_frame_follows_it(tmp_path):
    path, fixed, _ = write(tmp_path, "two frames")
    found = read_spatial_registration(path, fixed, a_series(a_volume(), 3, frame=2))
    np.testing.assert_allclose(found, MOVING_TO_FIXED, atol=1e-9)


def test_a_chain_of_matrices_in_a_lone_item_is_applied_in_order(tmp_path):
    dataset = pydicom.dcmread(write(tmp_path, "two frames")[0])
    shift = dataset.RegistrationSequence.pop(0).MatrixRegistrationSequence[0].MatrixSequence[0]
    shift.FrameOfReferenceTransformationMatrix[3] = 5  # to the left
    dataset.RegistrationSequence[0].MatrixRegistrationSequence[0].MatrixSequence.append(shift)
    dataset.save_as(tmp_path / "other")
    expected = rigid_matrix((-5, 0, 0), (0, 0, 0)) @ MOVING_TO_FIXED
    np.testing.assert_allclose(read_transform(tmp_path / "other"), expected, atol=1e-9)


def test_a_file_cut_anywhere_never_gives_another_matrix(tmp_path):
    content = write(tmp_path, "two frames")[0].read_bytes()
    for length in range(len(content) - 1, len(content) // 2, -13):
        (tmp_path / "cut.dcm").write_bytes(content[:length])
        with suppress(InputError):
            np.testing.assert_allclose(read_transform(tmp_path / "cut.dcm"), MOVING_TO_FIXED, atol=1e-9)
