import csv
import json
import os
import subprocess
import time

import numpy as np
import pytest
import SimpleITK as sitk

from ImagePoseLib import Volume, read_volume, write_volume
from ImagePoseLib.files.itk_images import to_image
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.files.transforms import read_transform, write_transform
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import Registration, Study, register
from MIRegistrationCovarianceLib.cli import main
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing import commands
from Testing.ImagePose.files.examples import dicom_slices, save_series
from Testing.MIRegistrationCovariance.radiotherapy_case import coarse_pair

POINTS = np.array([[0.0, 60, 0], [-50, 0, 0], [0, 0, 50]])
PAIR = ["Müller fixed.nii.gz", "Müller moving"]
STUDY = ["validate", *PAIR, "--dof", "6", "--levels", "2", "--trials", "3"]


@pytest.fixture(scope="module")
def pair():
    return coarse_pair()


@pytest.fixture
def folder(pair, tmp_path, monkeypatch):
    write_volume(pair[0], tmp_path / PAIR[0])
    save_series(dicom_slices(pair[1]), tmp_path / PAIR[1])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def result_in(folder):
    return Registration.from_json((folder / "registration.json").read_bytes())


def test_run_writes_a_transform_a_volume_and_tables_that_agree(folder, pair):
    fixed, moving, truth = pair
    (folder / "targets.csv").write_text("Name;L;P;S\n=tip;10,5;0;20\n")
    write_table("f.csv", ["label", *"ras"], zip("abc", *POINTS.T, strict=True))
    partners = transform_points(np.linalg.inv(truth), POINTS)
    write_table("m.csv", ["label", *"ras"], list(zip("abc", *partners.T, strict=True))[::-1])
    checks = ["--targets", "targets.csv", "--fixed-landmarks", "f.csv", "--moving-landmarks", "m.csv"]
    finished = commands.run("mi-register", "run", *PAIR, "-o", "résultat 1", *checks, "--seed", "3")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout.startswith("Verdict: reliable.")

    out = folder / "résultat 1"
    result = result_in(out)
    assert result.settings.seed == 3
    assert rms_distance(result.moving_to_fixed, truth, POINTS) < 0.5
    np.testing.assert_allclose(read_transform(out / "moving_to_fixed.tfm"), result.moving_to_fixed, atol=1e-9)
    transform = sitk.ReadTransform(str(out / "moving_to_fixed.tfm"))
    by_itk = sitk.Resample(to_image(moving), to_image(fixed), transform, outputPixelType=sitk.sitkFloat32)
    middle = (slice(15, -15),) * 3
    resampled = read_volume(out / "resampled.nrrd").array
    np.testing.assert_allclose(resampled[middle], sitk.GetArrayFromImage(by_itk)[middle], atol=0.05)

    (target,) = rows(out / "target_errors.csv")
    assert (target["label"], float(target["r"])) == ("'=tip", -10.5)
    assert float(target["error_95_mm"]) == pytest.approx(result.error_95([[-10.5, 0, 20]])[0])
    assert max(float(row["measured_error_mm"]) for row in rows(out / "landmark_errors.csv")) < 0.7
    assert [float(row["sd_total"]) for row in rows(out / "parameters.csv")] == pytest.approx(
        result.deviations()
    )
    for path in out.iterdir():
        assert b"Secret" not in path.read_bytes() and "Müller".encode() not in path.read_bytes()
    assert (out / "summary.png").read_bytes().startswith(b"\x89PNG")


def test_the_start_and_both_masks_reach_the_library(folder, pair):
    fixed, moving, truth = pair
    far = rigid_matrix((200, 0, 0), (0, 0, 2))
    write_volume(Volume(moving.array, far @ moving.ijk_to_ras), "far.nrrd")
    write_transform(truth @ np.linalg.inv(far), "start.tfm")
    masks = {}
    for name, volume, axis in (("fixed_mask", fixed, 0), ("moving_mask", read_volume("far.nrrd"), 2)):
        masks[name] = Volume(np.indices(volume.array.shape)[axis] > 20, volume.ijk_to_ras)
        write_volume(masks[name], f"{name}.nrrd")
    options = (
        "--initial start.tfm --fixed-mask fixed_mask.nrrd --moving-mask moving_mask.nrrd --no-search --dof 9"
    )
    main(["run", PAIR[0], "far.nrrd", "-o", "out", "--no-resample", *options.split()])
    start = read_transform("start.tfm")
    expected = register(
        read_volume(PAIR[0]), read_volume("far.nrrd"), initial=start, search=False, dof=9, **masks
    )
    np.testing.assert_allclose(result_in(folder / "out").parameters, expected.parameters, atol=1e-3)
    assert not (folder / "out" / "resampled.nrrd").exists()


def test_a_missed_tolerance_has_its_own_exit_code_and_the_result_is_kept(folder, capsys):
    assert main(["run", *PAIR, "-o", "out", "--tolerance", "0.001"]) == 3
    assert "NOT RELIABLE" in capsys.readouterr().out
    assert json.loads((folder / "out" / "registration.json").read_text())["verdict"]["reliable"] is False


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", PAIR[0], "gone.nrrd"], "gone.nrrd: There is no such file"),
        (["run", PAIR[0], "flat.nrrd"], "moving"),
        (["run", *PAIR, "--dof", "7"], "--dof"),
        (["run", *PAIR, "--tolerance", "nan"], "tolerance must be from 0"),
        (["run", *PAIR, "--initial", "flat.nrrd"], "not an ITK transform"),
        (["run", *PAIR, "--targets", "flat.nrrd"], "not UTF-8 text"),
        (["run", *PAIR, "--fixed-landmarks", "f.csv"], "both --fixed-landmarks and --moving-landmarks"),
        (["validate", *PAIR, "--workers", "0"], "--workers"),
        (["validate", PAIR[0], "flat.nrrd"], "moving"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(folder, capfd, arguments, cause):
    write_volume(Volume(np.ones((20, 20, 20)), np.eye(4)), "flat.nrrd")
    before = sorted(os.listdir())
    code = main([*arguments, "-o", "out"])
    commands.assert_refused(subprocess.CompletedProcess([], code, *capfd.readouterr()), cause)
    assert sorted(os.listdir()) == before


def test_a_stopped_study_resumes_on_a_dask_cluster_to_the_same_result(folder, capfd):
    distributed = pytest.importorskip("distributed")
    assert main([*STUDY, "-o", "whole", "--workers", "1"]) == 0
    assert [row["covariance"] for row in rows("whole/t_tests.csv")] == ["bound", "noise"]
    assert len(rows("whole/deviations.csv")) == 2 * 6
    assert sorted(path.name for path in folder.glob("whole/*.png")) == ["agreement.png", "deviations.png"]

    line = commands.command_line("mi-register", *STUDY, "-o", "parts", "--workers", "1")
    with subprocess.Popen(line, env=commands.environment()) as process:
        while process.poll() is None and not (folder / "parts.checkpoint").exists():
            time.sleep(0.01)
        process.terminate()
    assert not (folder / "parts").exists()
    assert main([*STUDY, "-o", "parts"]) == 2
    assert "Add --resume" in capfd.readouterr().err

    (folder / "pairs.csv").write_text(
        f"fixed,moving\n{PAIR[0]},gone\n{PAIR[0]},{PAIR[1]}\n", encoding="utf-8"
    )
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **commands.LOOPBACK) as cluster:
        assert main([*STUDY, "-o", "parts", "--resume", "--scheduler", cluster.scheduler_address]) == 0
        assert main(["batch", "pairs.csv", "-o", "cohort", "--scheduler", cluster.scheduler_address]) == 4
    whole, parts = (
        Study.from_json((folder / name / "study.json").read_bytes()) for name in ("whole", "parts")
    )
    np.testing.assert_allclose(parts.measured, whole.measured, rtol=0.02)
    assert not list(folder.glob("*.checkpoint"))
    assert [row["status"] for row in rows("cohort/summary.csv")] == ["failed", "reliable"]
