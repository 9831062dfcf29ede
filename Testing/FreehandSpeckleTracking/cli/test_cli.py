import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

from FreehandSpeckleTrackingLib import Calibration, Sweep, read_sweep, samples, track
from FreehandSpeckleTrackingLib.cli import main
from FreehandSpeckleTrackingLib.files.poses import read_poses, write_poses
from FreehandSpeckleTrackingLib.files.results import read_reconstruction
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from ImagePoseLib import Volume, read_volume, write_volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from Testing import commands

ABDOMEN = "--probe-on", "anterior", "--image-left", "right"
TRACKER = rigid_matrix([10, -20, 30], [0.3, 0.2, -0.5])


def run(*arguments):
    return main([str(argument) for argument in arguments])


def length_of(sweep):
    centres = sweep.poses[[0, -1]] @ (*sweep.region.outline.mean(axis=0), 0, 1)
    return np.linalg.norm(centres[1] - centres[0])


@pytest.fixture(scope="module")
def sweep():
    return samples.sample_sweep()


@pytest.fixture(scope="module")
def home(tmp_path_factory, sweep):
    """Holds the samples, a calibration, and the reconstruction "scan"."""
    folder = tmp_path_factory.mktemp("Zoë Doe")
    write_sweep(samples.sample_phantom(), folder / "phantom.seq.nrrd")
    write_sweep(sweep, folder / "sweep.seq.nrrd")
    write_poses(folder / "true.csv", sweep, sweep.poses, np.zeros(len(sweep)))
    assert (
        run("calibrate", folder / "phantom.seq.nrrd", "--step", samples.PHANTOM_STEP, "-o", folder / "probe")
        == 0
    )
    assert reconstruct(folder, folder / "scan", *ABDOMEN) == 0
    return folder


def reconstruct(home, output, *options, sweep="sweep.seq.nrrd", direction="+1"):
    return run(
        "reconstruct", home / sweep, "-c", home / "probe", "--direction", direction, "-o", output, *options
    )


def test_a_reconstruction_writes_its_five_files_and_names_no_input(home, sweep):
    files = sorted((home / "scan").iterdir())
    assert [file.name for file in files] == [
        "poses.csv",
        "report.html",
        "result.json",
        "summary.png",
        "volume.nrrd",
    ]
    assert not any(b" Doe0" in file.read_bytes() for file in (*files, home / "probe" / "calibration.json"))
    saved = json.loads((home / "scan" / "result.json").read_text())
    assert (saved["version"], saved["reliable"], saved["settings"]["method"]) == (2, True, "joint")
    assert saved["summary"]["length_mm"] == pytest.approx(length_of(sweep), rel=0.1)
    assert np.asarray(Image.open(home / "scan" / "summary.png")).std() > 20


def test_the_poses_put_each_frame_where_it_is_in_the_turned_volume(home, sweep):
    volume, poses = read_volume(home / "scan" / "volume.nrrd"), read_poses(home / "scan" / "poses.csv", sweep)
    rows, cols = np.mgrid[20:200, 20:230].reshape(2, -1)
    pixels = np.c_[cols * sweep.spacing[0], rows * sweep.spacing[1], 0 * rows]
    voxels = transform_points(np.linalg.inv(volume.ijk_to_ras) @ poses[60], pixels)
    values = ndimage.map_coordinates(volume.array, voxels.T[::-1], order=1)
    assert np.corrcoef(values, sweep.frames[60, rows, cols])[0, 1] > 0.8
    assert np.array_equal(poses[0, :3, :3], np.diag([-1, -1, 1])) and poses[-1, 2, 3] > 10


def test_the_other_direction_runs_backwards_and_an_unplaced_volume_says_so(home, tmp_path, capsys):
    assert reconstruct(home, tmp_path, "--frames", 20, 79, "--voxel-size", 0.5, direction="-1") == 0
    result, image = read_reconstruction(tmp_path), sitk.ReadImage(str(tmp_path / "volume.nrrd"))
    assert result.frames.tolist() == list(range(20, 80)) and result.poses[-1, 2, 3] < -3
    assert np.allclose(image.GetSpacing(), 0.5)
    assert "Not patient-oriented" in image.GetMetaData("ImagePose orientation")
    assert "Not patient-oriented" in capsys.readouterr().out


@pytest.mark.parametrize("route", ["poses", "length"])
def test_a_tracked_or_measured_sweep_calibrates(home, sweep, tmp_path, route):
    value = home / "true.csv" if route == "poses" else length_of(sweep)
    assert run("calibrate", home / "sweep.seq.nrrd", f"--{route}", value, "-o", tmp_path / "a.json") == 0
    assert Calibration.load(tmp_path / "a.json").route == route


def test_a_ruler_length_needs_no_calibration(home, tmp_path):
    assert run("reconstruct", home / "sweep.seq.nrrd", "--length", 28, "--direction", 1, "-o", tmp_path) == 0
    assert read_reconstruction(tmp_path).trajectory.length.value == pytest.approx(28, rel=0.03)


@pytest.mark.parametrize("options", [(), ("--orientations-only",)])
def test_a_tracker_narrows_the_error_bars(home, tmp_path, options):
    assert reconstruct(home, tmp_path, "--tracker", home / "true.csv", *options) == 0
    alone, anchored = (read_reconstruction(folder).trajectory for folder in (home / "scan", tmp_path))
    assert anchored.profile()["tilt"][1][-1] < alone.profile()["tilt"][1][-1]


def test_a_sweep_that_never_moves_is_unreliable_and_has_no_volume(home, sweep, tmp_path, capsys):
    write_sweep(Sweep(np.repeat(sweep.frames[:1], 30, axis=0), sweep.spacing), home / "still.seq.nrrd")
    assert reconstruct(home, tmp_path, sweep="still.seq.nrrd") == 3
    assert "NOT RELIABLE" in capsys.readouterr().out
    assert not (tmp_path / "volume.nrrd").exists() and (tmp_path / "summary.png").exists()


def test_a_cyst_drawn_on_the_volume_is_measured_with_its_interval(home, tmp_path, capsys):
    volume = read_volume(home / "scan" / "volume.nrrd")
    points = transform_points(volume.ijk_to_ras, np.indices(volume.array.shape).reshape(3, -1).T[:, ::-1])
    cyst = samples.SAMPLE_CYST.contains(points * (-1, -1, 1)).reshape(volume.array.shape)
    assert volume.array[cyst].mean() < 0.5 * np.median(volume.array)
    write_volume(Volume(cyst.astype(np.uint8) * 3, volume.ijk_to_ras), tmp_path / "cyst.nrrd")
    assert run("measure", home / "scan", "--labels", tmp_path / "cyst.nrrd") == 0
    words = capsys.readouterr().out.splitlines()[-1].rstrip(").").split()
    assert words[:2] == ["Label", "3:"] and words[3] == "mL"
    assert float(words[-3]) < float(words[2]) < float(words[-1])
    assert float(words[2]) == pytest.approx(samples.SAMPLE_CYST.volume, rel=0.02)


def test_a_line_is_measured_in_the_volume_s_space(home, tmp_path, capsys):
    (tmp_path / "line.csv").write_text("l,p,s\n12,14,3\n12,14,20\n")
    assert run("measure", home / "scan", "--line", tmp_path / "line.csv") == 0
    from_file = capsys.readouterr().out
    assert "Distance: 17.0" in from_file and "edge" not in from_file
    assert run("measure", home / "scan" / "result.json", "--between", -12, -14, 3, -12, -14, 20) == 0
    assert capsys.readouterr().out == from_file
    assert run("measure", home / "scan", "--between", 12, 14, 3, 12, 14, 20) == 0
    assert "edge of what was scanned" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("reconstruct sweep.seq.nrrd -c probe", "--direction"),
        ("reconstruct sweep.seq.nrrd --direction 1", "speckle-track calibrate"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c probe --length 9", "not both"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c scan/result.json", "not an ImagePose"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c probe --pixel-size 0.2", "depth or zoom"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c probe --frames 5 9999", "not within"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c probe --probe-on left", "both"),
        ("reconstruct sweep.seq.nrrd --direction 1 -c probe --voxel-size 0.001", "limit"),
        ("reconstruct scan/summary.png --direction 1 -c probe", "--pixel-size"),
        ("reconstruct sweep.seq.nrrd --tracker true.csv --orientations-only -c probe", "--direction"),
        ("reconstruct sweep.seq.nrrd sweep.seq.nrrd --direction 1 -c probe", "tracker's positions"),
        ("calibrate sweep.seq.nrrd phantom.seq.nrrd --length 9", "give --length 2 times"),
        ("calibrate sweep.seq.nrrd", "--step"),
        ("calibrate scan/volume.nrrd --tracked", "poses"),
        ("calibrate missing.mha --step 0.1", "no such file"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(home, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(home)
    assert run(*arguments.split(), "-o", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_an_earlier_result_is_not_replaced_unasked(home, capsys):
    before = (home / "scan" / "result.json").read_bytes()
    assert reconstruct(home, home / "scan", direction="-1") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (home / "scan" / "result.json").read_bytes() == before


def test_a_batch_goes_on_past_a_bad_row(home, tmp_path):
    (home / "cohort.csv").write_text(
        "Name;Sweep;Direction;Frames\nbad;missing.mha;1;\ngood;sweep.seq.nrrd;-1;0 59\n"
    )
    arguments = "batch", home / "cohort.csv", "-c", home / "probe", "--workers", 1, "-o", tmp_path
    finished = commands.run("speckle-track", *arguments)
    assert finished.returncode == 4, finished.stderr
    bad, good = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert (bad["status"], good["status"]) == ("failed", "reliable"), good["message"]
    assert good["frames"] == "60"
    assert (tmp_path / "good" / "volume.nrrd").exists()


def test_help_loads_no_numerics():
    code = "import sys, atexit; atexit.register(lambda: print('numpy' in sys.modules)); "
    command = commands.command_line("speckle-track", "reconstruct", "--help")
    shown = subprocess.run(
        [sys.executable, "-c", code + command[2], *command[3:]],
        env=commands.environment(),
        capture_output=True,
        text=True,
    )
    assert "--direction" in shown.stdout and shown.stdout.endswith("False\n")


def test_a_real_leg_is_reconstructed_from_another_sweep_s_calibration(real_data, tmp_path):
    scans = real_data / "ultrasound"
    assert run("calibrate", scans / "leg-long.igs.mha", "--tracked", "-o", tmp_path / "a.json") == 0
    options = "-c", tmp_path / "a.json", "--direction", 1, "-o", tmp_path / "out"
    assert run("reconstruct", scans / "leg-short.igs.mha", *options) == 0
    length = read_reconstruction(tmp_path / "out").trajectory.length
    probe = Calibration.load(tmp_path / "a.json")
    scripted = track(read_sweep(scans / "leg-short.igs.mha"), probe, direction=1).length
    assert length.interval == pytest.approx(scripted.interval)
    assert length.interval[0] < 37 < length.interval[1]


def test_a_sweep_of_given_length_that_cannot_be_tracked_is_unreliable_and_written(home, sweep, tmp_path):
    write_sweep(Sweep(np.repeat(sweep.frames[:1], 30, axis=0), sweep.spacing), home / "resting.seq.nrrd")
    assert (
        run("reconstruct", home / "resting.seq.nrrd", "--length", 20, "--direction", 1, "-o", tmp_path) == 3
    )
    assert "never moves" in read_reconstruction(tmp_path).verdict.reasons[0]
    assert "never moves" in (tmp_path / "report.html").read_text() and not (tmp_path / "volume.nrrd").exists()


def test_stretches_are_pooled_and_a_calibration_is_extended_and_checked(home, sweep, tmp_path, capsys):
    def stretch(first, last):
        return "--frames", first, last, "--length", length_of(sweep.part(first, last + 1))

    file, pooled, extended = home / "sweep.seq.nrrd", tmp_path / "pooled", tmp_path / "extended.json"
    assert run("calibrate", file, *stretch(0, 39), *stretch(40, 79), "-o", pooled) == 0
    assert run("calibrate", file, *stretch(80, 119), "--extend", pooled, "-o", extended) == 0
    assert "From 2 sweeps" in (said := capsys.readouterr().out) and "From 3 sweeps" in said
    assert run("check", file, "-c", extended, *stretch(120, 159)) == 0
    assert run("check", file, "-c", extended, "--frames", 120, 159, "--length", 25) == 3
    assert "NOT PASSED" in capsys.readouterr().out


@pytest.mark.parametrize("calibrated", [False, True])
def test_tracked_sweeps_make_one_volume_in_the_trackers_coordinates(
    home, sweep, tmp_path, capsys, calibrated
):
    """The second sweep runs backwards, and no direction is given."""
    poses, files = TRACKER @ sweep.poses, [tmp_path / "a.seq.nrrd", tmp_path / "b.seq.nrrd"]
    for file, part in zip(files, (np.s_[:85], np.s_[:74:-1]), strict=True):
        write_sweep(Sweep(sweep.frames[part], sweep.spacing, poses=poses[part]), file)
    options = ("-c", home / "probe") * calibrated
    assert run("reconstruct", *files, "--tracked", *options, "-o", tmp_path / "out") == 0
    assert "tracker's axes" in capsys.readouterr().out
    result, volume = read_reconstruction(tmp_path / "out"), read_volume(tmp_path / "out" / "volume.nrrd")
    assert result.joined[0].poses[0] == pytest.approx(poses[-1], abs=0.5)
    assert (tmp_path / "out" / "poses-2.csv").exists()
    cyst, tissue = transform_points(TRACKER, [[(11, 14, 11), (11, 14, 17)], [(17, 9, 4), (17, 9, 24)]])
    voxels = transform_points(np.linalg.inv(volume.ijk_to_ras), np.r_[cyst, tissue]).T[::-1]
    values = ndimage.map_coordinates(ndimage.uniform_filter(volume.array, 5), voxels, order=0)
    assert 0 < values[:2].max() < 0.5 * values[2:].min()
    across = result.distance(tissue)
    assert across.value == pytest.approx(20) and across.deviation > 0.2 and not across.touches_edge


def test_inspect_needs_no_calibration_and_names_what_is_worth_tracking(home, tmp_path, capsys):
    assert run("inspect", home / "sweep.seq.nrrd", "-o", tmp_path) == 0
    assert "Worth tracking: frames 0 to 159" in capsys.readouterr().out
    assert np.asarray(Image.open(tmp_path / "inspection.png")).std() > 20


def test_three_axes_are_measured_and_written_with_a_report(home, tmp_path):
    files = [tmp_path / f"{axis}.csv" for axis in "abc"]
    for file, half in zip(files, np.diag([5, 4, 6]), strict=True):
        np.savetxt(file, np.add((11, 14, 14), [-half, half]), delimiter=",", header="l,p,s", comments="")
    assert run("measure", home / "scan", "--axes", *files, "-o", tmp_path / "out") == 0
    *_axes, row = csv.DictReader((tmp_path / "out" / "measurements.csv").read_text("utf-8-sig").splitlines())
    assert float(row["value"]) == pytest.approx(samples.SAMPLE_CYST.volume, rel=1e-3)
    assert float(row["low_95"]) < float(row["value"]) < float(row["high_95"])
    assert "Ellipsoid" in (tmp_path / "out" / "report.html").read_text()


def test_the_volume_tells_a_registration_how_far_it_may_be_stretched(home):
    volume, path = read_volume(home / "scan" / "volume.nrrd"), read_reconstruction(home / "scan").trajectory
    along = np.sqrt(volume.position_error.covariances[:, 2, 2]) * volume.spacing[2]
    assert 0.3 * path.length.deviation < along[0] < 1.5 * path.length.deviation  # each end takes about half
    assert along[len(along) // 2] < along[0]


def test_the_lag_of_a_real_tracker_is_reported(real_data, tmp_path, capsys):
    kidney = real_data / "ultrasound" / "kidney"
    options = "--pixel-size", 0.3188, "--tracker", kidney / "poses_as_recorded.csv", "--voxel-size", 2
    assert run("reconstruct", kidney / "frames.nrrd", *options, "-o", tmp_path) == 0
    assert re.search(r"0\.(4[3-9]|5[0-3]) s", capsys.readouterr().out)
