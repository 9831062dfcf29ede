import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from FreehandSpeckleTrackingLib import Sweep
from FreehandSpeckleTrackingLib.files.poses import read_image_to_probe, read_poses, write_poses
from ImagePoseLib import InputError
from ImagePoseLib.files.transforms import write_transform
from ImagePoseLib.rigid import rigid_matrix
from Testing.FreehandSpeckleTracking.files.recordings import (
    FRAMES,
    PIXELS_TO_MM,
    POSES,
    SPACING,
    plus_fields,
    write_plus,
)

SWEEP = Sweep(FRAMES, SPACING)
MOUNT = rigid_matrix((12, 50, -1), (0, 0, -1.5))
MATRIX = (MOUNT @ PIXELS_TO_MM).round(6)


def table(path, poses=POSES, header="x,y,z,qx,qy,qz,qw"):
    rows = np.c_[poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()][
        :, -header.count(",") - 1 :
    ]
    np.savetxt(path, rows, "%.8f", ",", header=header, comments="")
    return path


def test_written_poses_read_back_with_their_gaps(tmp_path):
    poses = POSES.copy()
    poses[2] = np.nan
    write_poses(tmp_path / "a.csv", SWEEP, poses, np.zeros(6))
    assert np.allclose(read_poses(tmp_path / "a.csv", SWEEP), poses, atol=1e-6, equal_nan=True)


def test_a_spreadsheet_of_quaternions_follows_the_range_of_frames(tmp_path):
    path = table(tmp_path / "a.csv")
    path.write_text("Tracker log\n" + path.read_text().replace(",", ";").replace(".", ","), "utf-8-sig")
    assert np.allclose(read_poses(path, SWEEP.part(2, 5)), POSES[2:5])


def test_a_table_without_positions_gives_orientations(tmp_path):
    assert np.allclose(read_poses(table(tmp_path / "a.csv", header="qx,qy,qz,qw"), SWEEP), POSES[:, :3, :3])


def test_a_marker_s_poses_become_the_image_s(tmp_path):
    marker = POSES @ np.linalg.inv(MOUNT)
    sequence = write_plus(
        tmp_path / "a.seq.mha", FRAMES[:, :0, :0], fields=plus_fields(ProbeToTracker=marker)
    )
    for path in (table(tmp_path / "a.csv", marker), sequence):
        assert np.allclose(read_poses(path, SWEEP, image_to_probe=MATRIX), POSES, atol=1e-4)
    with pytest.raises(InputError, match="Give the ImageToProbe matrix"):
        read_poses(sequence, SWEEP)


def test_fewer_or_more_poses_than_frames_are_refused(tmp_path):
    write_poses(tmp_path / "numbered.csv", SWEEP.part(0, 4), POSES[:4], np.zeros(4))
    causes = {
        table(tmp_path / "few.csv", POSES[:5]): "5 poses for 6 frames",
        table(tmp_path / "many.csv", np.r_[POSES, POSES]): "12 poses for 6 frames",
        write_plus(tmp_path / "a.mha", fields=plus_fields(4, ImageToTracker=POSES)): "4 poses for 6 frames",
        tmp_path / "numbered.csv": "end at frame 3",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_poses(path, SWEEP)


def as_text(cell, line="\n", rows=4):
    return line.join(cell.join(map(str, row)) for row in MATRIX[:rows])


@pytest.mark.parametrize(
    "text",
    [
        as_text(" "),
        as_text("\t", "\r\n", rows=3),
        as_text(","),
        as_text(";").replace(".", ","),
        "# ImageToProbe\n" + str(MATRIX.tolist()),
        f"<PlusConfiguration><CoordinateDefinitions>"
        f'<Transform From="Image" To="Probe" Matrix="{as_text(" ")}"/>'
        "</CoordinateDefinitions></PlusConfiguration>",
    ],
)
def test_a_probe_calibration_is_read_as_people_type_it(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8-sig")
    assert np.allclose(read_image_to_probe(tmp_path / "a.txt"), MATRIX)


def test_a_probe_calibration_is_read_from_a_slicer_transform(tmp_path):
    write_transform(MATRIX, tmp_path / "a.tfm")
    assert np.allclose(read_image_to_probe(tmp_path / "a.tfm"), MATRIX)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3", "12 or 16 numbers"),
        (" ".join(map(str, MATRIX.T.ravel())), "last row"),
        ("<a/>", "no Transform"),
    ],
)
def test_a_wrong_probe_calibration_is_refused(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_image_to_probe(tmp_path / "a.txt")


def test_a_table_of_times_in_milliseconds_is_matched_to_timed_frames(tmp_path):
    times = np.arange(0, 400, 10.0)
    np.savetxt(
        tmp_path / "a.csv",
        np.c_[times, times / 100, np.zeros((40, 5)), np.ones(40)],
        delimiter=",",
        header="Time (ms),x,y,z,qx,qy,qz,qw",
        comments="",
    )
    sweep = Sweep(FRAMES, SPACING, times=0.005 + 0.05 * np.arange(6))
    assert np.allclose(read_poses(tmp_path / "a.csv", sweep)[:, 0, 3], 10 * sweep.times)


def test_plus_tools_may_have_any_name(tmp_path):
    marker = POSES @ np.linalg.inv(MOUNT)
    one = write_plus(tmp_path / "a.mha", fields=plus_fields(L14ToPolaris=marker, StylusToPolaris=POSES))
    assert np.allclose(read_poses(one, SWEEP, image_to_probe=MATRIX), POSES, atol=1e-4)
    two = write_plus(tmp_path / "b.mha", fields=plus_fields(L14ToPolaris=marker, C5ToPolaris=POSES))
    with pytest.raises(InputError, match="several tools: C5, L14"):
        read_poses(two, SWEEP, image_to_probe=MATRIX)
    assert np.allclose(
        read_poses(two, SWEEP, image_to_probe=MATRIX, transform="L14ToPolaris"), POSES, atol=1e-4
    )
