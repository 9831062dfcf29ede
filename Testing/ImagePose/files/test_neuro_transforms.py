"""FSL and LTA files against nitransforms, whose matrices go from the fixed volume to the moving one."""

import numpy as np
import pytest

from ImagePoseLib import InputError
from ImagePoseLib.files.transforms import is_marked_unreliable, read_transform, write_transform
from ImagePoseLib.rigid import rigid_matrix
from Testing.ImagePose.files.examples import LEFT_HANDED, OBLIQUE, a_volume

MOVING_TO_FIXED = rigid_matrix((12, -7, 30), (0.4, 0.2, -0.9)) @ np.diag([1.1, 0.9, 1, 1])
OTHER = rigid_matrix((-5, 8, 1), (1.2, 0, 0.3))


@pytest.fixture(params=[(OBLIQUE, OBLIQUE), (OBLIQUE, LEFT_HANDED), (LEFT_HANDED, OBLIQUE)])
def volumes(request):
    return a_volume(request.param[0]), a_volume(OTHER @ request.param[1] * [2, 1, 1, 1], shape=(5, 7, 9))


def as_images(volumes):
    nibabel = pytest.importorskip("nibabel")
    fixed, moving = (nibabel.Nifti1Image(each.array.T, each.ijk_to_ras) for each in volumes)
    return {"reference": fixed, "moving": moving}


@pytest.mark.parametrize(("name", "form"), [("x.mat", "fsl"), ("x.lta", "fs")])
def test_nitransforms_reads_ours_and_we_read_its(volumes, tmp_path, name, form):
    linear, images, path = pytest.importorskip("nitransforms.linear"), as_images(volumes), tmp_path / name
    write_transform(MOVING_TO_FIXED, path, *volumes)
    theirs = linear.load(path, fmt=form, **images).matrix.reshape(4, 4)
    np.testing.assert_allclose(theirs @ MOVING_TO_FIXED, np.eye(4), atol=1e-4)
    path.unlink()
    affine = linear.Affine(np.linalg.inv(MOVING_TO_FIXED), reference=images["reference"])
    affine.to_filename(path, fmt=form, moving=images["moving"])
    np.testing.assert_allclose(read_transform(path, *volumes), MOVING_TO_FIXED, atol=1e-4)


def test_a_voxel_to_voxel_lta_and_our_geometries_are_read_as_nitransforms_reads_them(volumes, tmp_path):
    linear, (fixed, moving), path = pytest.importorskip("nitransforms.linear"), volumes, tmp_path / "x.lta"
    write_transform(np.linalg.solve(fixed.ijk_to_ras, MOVING_TO_FIXED @ moving.ijk_to_ras), path, *volumes)
    path.write_text(path.read_text().replace("= 1 # LINEAR_RAS_TO_RAS", "= 0"))
    np.testing.assert_allclose(read_transform(path), MOVING_TO_FIXED, atol=1e-6)
    np.testing.assert_allclose(linear.load(path, fmt="fs").matrix @ MOVING_TO_FIXED, np.eye(4), atol=1e-4)


@pytest.mark.parametrize("name", ["x.mat", "x.lta", "x.tfm"])
def test_a_remark_and_windows_line_ends_change_nothing(tmp_path, name):
    volumes, path = (a_volume(), a_volume(LEFT_HANDED)), tmp_path / name
    write_transform(MOVING_TO_FIXED, path, *volumes, remark="UNRELIABLE registration")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_allclose(read_transform(path, *volumes), MOVING_TO_FIXED, atol=1e-9)
    assert is_marked_unreliable(path) == (name != "x.mat")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.mat", "1 0 0 0\n0 1 0 0\n0 0 1 0\n", "four rows"),
        ("x.txt", "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n", "does not say its coordinates"),
        ("x.lta", "type = 1\nnxforms = 1\n1 4 4\n1 0 0 0\n", "truncated"),
        ("x.lta", "type = 21\nnxforms = 1\n", "lta_convert"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_transform(tmp_path / name, a_volume(), a_volume())
