import numpy as np
import pytest

from ImagePoseLib import Volume, read_volume, write_volume
from ImagePoseLib.files.dicom.spatial_registration import write_spatial_registration
from ImagePoseLib.files.points import read_points
from ImagePoseLib.files.transforms import write_transform
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib.cli import main
from MIRegistrationCovarianceLib.resampling import kind_of
from Testing.ImagePose.files.examples import LEFT_HANDED, a_volume, assert_same, save_series
from Testing.ImagePose.files.radiotherapy import a_series, ball, save_structures

MATRIX = rigid_matrix((12, -7, 30), (0.4, 0.2, -0.9))
MOVING = a_volume()
FIXED = Volume(MOVING.array, MATRIX @ MOVING.ijk_to_ras)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(FIXED, "fixed.nii")
    write_volume(MOVING, "moving.nii")
    for name in ("x.tfm", "x.mat", "x.lta"):
        write_transform(MATRIX, name, FIXED, MOVING)
    series = a_series(FIXED, 1), a_series(MOVING, 2)
    write_spatial_registration(MATRIX, "x.dcm", *series)
    save_series(series[0], tmp_path / "fixed")
    save_series(series[1], tmp_path / "moving")


def apply(*arguments, output="out.nrrd"):
    assert main(["apply", *map(str, arguments), "-o", output, "--overwrite"]) == 0
    return (read_volume if output.endswith((".nrrd", ".nii")) else read_points)(output)


@pytest.mark.parametrize("transform", ["x.tfm", "x.mat", "x.lta", "x.dcm"])
def test_every_format_carries_a_volume_there_and_back(transform):
    there = apply(transform, "moving.nii", "--reference", "fixed.nii", output="out.nii")
    back = apply(transform, "fixed.nii", "--reference", "moving.nii", "--inverse")
    for found, expected in ((there, FIXED), (back, MOVING)):
        np.testing.assert_allclose(found.array, expected.array, atol=0.01)
        np.testing.assert_allclose(found.ijk_to_ras, expected.ijk_to_ras, atol=1e-4)
    assert_same(apply(transform, "moving.nii", "--header-only", "--fixed", "fixed.nii"), FIXED)


def test_a_dicom_object_takes_a_series_to_the_other_s_frame_whichever_it_is():
    assert_same(apply("x.dcm", "fixed", "--header-only"), MOVING)
    assert_same(apply("x.dcm", "moving", "--header-only"), FIXED)


def test_labels_are_never_mixed_and_a_dose_is_zero_outside(capsys):
    labels = np.where(np.indices(MOVING.array.shape)[2] < 5, 3, 200).astype("u1")
    write_volume(Volume(labels, MOVING.ijk_to_ras), "labels.nrrd")
    write_volume(Volume(labels + np.float32(0.5), MOVING.ijk_to_ras), "dose.nrrd")
    write_volume(Volume(FIXED.array, FIXED.ijk_to_ras @ rigid_matrix((3.3, 0, 0), (0, 0, 0))), "grid.nrrd")
    carried = apply("x.tfm", "labels.nrrd", "--reference", "grid.nrrd").array
    assert (carried.dtype, set(carried.flat)) == (np.uint8, {0, 3, 200})
    assert "as labels" in capsys.readouterr().out
    dose = apply("x.tfm", "dose.nrrd", "--reference", "grid.nrrd", "--kind", "dose").array
    np.testing.assert_allclose(dose[2, 4, [0, 1, 2, 11]], [3.5, 3.5 + 0.3 * 197, 200.5, 0], atol=0.01)


@pytest.mark.parametrize("output", ["out.csv", "out.mrk.json"])
def test_points_keep_their_labels(tmp_path, output):
    (tmp_path / "in.csv").write_text("name;l;p;s\nTip;1,5;2;3\n")
    points = apply("x.tfm", "in.csv", output=output)
    assert points.labels == ("Tip",)
    np.testing.assert_allclose(points.ras, transform_points(MATRIX, [[-1.5, -2, 3]]))
    np.testing.assert_allclose(apply("x.tfm", output, "--inverse", output="back.csv").ras, [[-1.5, -2, 3]])


def test_a_structure_becomes_a_label_map(tmp_path):
    path = save_structures({"A": ball((0, 0, 0), 8), "B": ball((40, 0, 0), 8)}, tmp_path, frame=2)
    mask = apply("x.dcm", path, "--structure", "B", "--header-only")
    centre = transform_points(mask.ijk_to_ras, np.argwhere(mask.array).mean(axis=0)[::-1])
    np.testing.assert_allclose(centre, transform_points(MATRIX, (40, 0, 0)), atol=0.1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("x.tfm moving.nii -o out.nii", "Give --reference"),
        ("x.tfm moving.nii --header-only -o out.txt", "error: The output's name"),
        ("x.mat moving.nii --header-only -o out.nii", "--fixed and --moving"),
        ("x.tfm moving.nii --header-only -o moving.nii --overwrite", "is an input"),
        ("x.tfm moving.nii --reference fixed.nii --inverse -o out.nii", "outside the reference"),
    ],
)
def test_what_cannot_be_meant_is_refused(capsys, arguments, cause):
    assert main(["apply", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err


def test_an_atlas_is_taken_for_labels_and_no_real_scan_is(real_data):
    atlas = np.kron(a_volume().array, np.ones((6, 6, 6), "i2"))
    assert kind_of(Volume(atlas, LEFT_HANDED)) == "labels"
    for name in (
        "heads/a_b0.nii.gz",
        "heads/b_echo1.nii.gz",
        "sarcoma/003_t1.nii.gz",
        "sarcoma/003_pet.nii.gz",
    ):
        assert kind_of(read_volume(real_data / "registration" / name)) == "image"
