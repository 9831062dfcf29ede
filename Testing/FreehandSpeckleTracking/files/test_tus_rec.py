import sys

import numpy as np
import pytest

from FreehandSpeckleTrackingLib import read_sweep
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.FreehandSpeckleTracking.files.recordings import FRAMES, PIXELS_TO_MM, POSES, SPACING

h5py = pytest.importorskip("h5py")

IMAGE_TO_TOOL = rigid_matrix((-80, -40, -60), (1.2, 0.3, -0.5))


def write_scan(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def write_calibration(folder):
    blocks = {"scaling_from_pixel_to_mm": PIXELS_TO_MM, "spatial_calibration": IMAGE_TO_TOOL}
    with open(folder / "calib_matrix.csv", "w") as file:
        for name, matrix in blocks.items():
            np.savetxt(file, matrix, delimiter=",", header=f"{name},,,", comments="")


@pytest.mark.parametrize("apart", [False, True], ids=["training", "validation"])
def test_every_pixel_lies_where_the_challenge_puts_it(tmp_path, apart):
    write_calibration(tmp_path)
    write_scan(tmp_path / "transfs" / "050" / "LH.h5", tforms=POSES)
    arrays = {"frames": FRAMES} if apart else {"frames": FRAMES, "tforms": POSES}
    path = write_scan(tmp_path / ("frames" if apart else "frames_transfs") / "050" / "LH.h5", **arrays)
    sweep = read_sweep(path, start=2)
    assert np.array_equal(sweep.frames, FRAMES[2:]) and np.allclose(sweep.spacing, SPACING)
    theirs = POSES[2:] @ IMAGE_TO_TOOL @ PIXELS_TO_MM @ (56, 40, 0, 1)  # the last pixel, counted from 1
    assert np.allclose(sweep.poses @ (55 * SPACING[0], 39 * SPACING[1], 0, 1), theirs)


def test_without_the_calibration_there_is_no_pixel_size_and_no_pose(tmp_path):
    sweep = read_sweep(write_scan(tmp_path / "a" / "b" / "LH.h5", frames=FRAMES, tforms=POSES))
    assert sweep.poses is None
    with pytest.raises(InputError, match=r"calib_matrix\.csv"):
        sweep.require_spacing()


def test_other_and_damaged_files_and_a_missing_library_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match='no array "frames"'):
        read_sweep(write_scan(tmp_path / "a.h5", landmarks=POSES))
    with pytest.raises(InputError, match="each of the 6 frames"):
        read_sweep(path := write_scan(tmp_path / "a.h5", frames=FRAMES, tforms=POSES[1:]))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="truncated"):
        read_sweep(path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="pip install h5py"):
        read_sweep(path)
