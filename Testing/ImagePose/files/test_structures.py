import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ImagePoseLib import InputError, read_volume
from ImagePoseLib.files.dicom.structures import read_structures
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import resample
from Testing.ImagePose.files.examples import a_volume
from Testing.ImagePose.files.radiotherapy import a_series, ball, circle, save_structures
from Testing.ImagePose.files.test_spatial_registration import tool


def measured(path, *names):
    """The mask's volume in mm³ and its centroid."""
    structures = read_structures(path)
    mask = structures.mask(structures.chosen(names))
    centroid = transform_points(mask.ijk_to_ras, np.argwhere(mask.array).mean(axis=0)[::-1])
    return mask.array.sum() * mask.spacing.prod(), centroid


@given(st.integers(0, 1000))
def test_a_ball_on_oblique_slices_keeps_its_volume_and_centre(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    pose = rigid_matrix(rng.normal(0, 100, 3), rng.normal(0, 1, 3))
    contours = [transform_points(pose, line) for line in ball((0, 0, 0), 12, 3)]
    volume, centroid = measured(save_structures({"GTV": contours}, tmp_path_factory.mktemp("set")))
    assert volume == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.02)
    np.testing.assert_allclose(centroid, pose[:3, 3], atol=0.1)


@pytest.mark.parametrize(
    ("heights", "radii", "length"),
    [([0, 2, 4], [10, 5], 6), ([0, 2, 4, 30, 32], [10], 10), ([0, 2, 4, 10, 16, 22], [10], 24)],
    ids=["a hole", "two parts", "two slice spacings"],
)
def test_a_tube_keeps_its_volume(tmp_path, heights, radii, length):
    contours = [circle((0, 0, height), radius) for height in heights for radius in radii]
    area = np.pi * (radii[0] ** 2 - sum(np.square(radii[1:])))
    assert measured(save_structures({"Tube": contours}, tmp_path))[0] == pytest.approx(
        area * length, rel=0.01
    )


def test_structures_are_chosen_by_name_and_held_to_their_frame(tmp_path):
    drawn = {"Rückenmark": ball((30, 0, 0), 6), "Body": ball((0, 0, 0), 50), "Iso": [[[1, 2, 3]]], "None": []}
    path = save_structures(drawn, tmp_path)
    np.testing.assert_allclose(measured(path, "rückenmark")[1], (30, 0, 0), atol=0.1)
    assert measured(path)[0] == measured(path, "Body")[0]
    structures = read_structures(path)
    np.testing.assert_array_equal(structures.chosen(["Iso"])[0].points, [[1, 2, 3]])
    with pytest.raises(InputError, match=r'no contours named "None".* Rückenmark, Body, Iso'):
        structures.chosen(["None"])
    with pytest.raises(InputError, match="encloses nothing"):
        measured(path, "Iso")
    structures.require_frame(a_series(a_volume(), 1), "fixed")
    with pytest.raises(InputError, match="not drawn on the fixed series"):
        structures.require_frame(a_series(a_volume(), 2), "fixed")


def test_a_file_cut_among_its_contours_is_refused(tmp_path):
    content = save_structures({"A": ball((0, 0, 0), 4), "B": ball((9, 0, 0), 4)}, tmp_path).read_bytes()
    for length in range(len(content) - 10, 0, -211):
        (tmp_path / "cut.dcm").write_bytes(content[:length])
        with pytest.raises(InputError):
            read_structures(tmp_path / "cut.dcm")


def test_a_real_tumour_matches_the_mask_that_plastimatch_draws(real_data, tmp_path):
    folder = real_data / "registration" / "sarcoma" / "dicom-002" / "CT"
    path = folder / "mask" / "RS.dcm"
    where = ["--referenced-ct", folder / "image", "--output-prefix", tmp_path, "--prefix-format", "nrrd"]
    tool("plastimatch", "convert", "--input", path, *where)
    theirs, structures = read_volume(tmp_path / "GTV_Mass_CT.nrrd"), read_structures(path)
    ours = resample(structures.mask(structures.chosen()), theirs, np.eye(4), kind="labels").array > 0
    assert 2 * (ours & (theirs.array > 0)).sum() / (ours.sum() + (theirs.array > 0).sum()) > 0.98
