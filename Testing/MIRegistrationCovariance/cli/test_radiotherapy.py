"""From DICOM to a report and a registration object, and checking another tool's alignment."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest

from ImagePoseLib import read_volume, write_volume
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.files.transforms import read_transform, write_transform
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.volume import PositionError
from MIRegistrationCovarianceLib.cli import main
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing.ImagePose.files.test_spatial_registration import tool
from Testing.MIRegistrationCovariance.cli.test_cli import POINTS, result_in, rows
from Testing.MIRegistrationCovariance.radiotherapy_case import IDENTIFIERS, TUMOUR, coarse_pair, save_case

PAIR = ["fixed", "moving"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_case(tmp_path)
    return tmp_path


def test_two_series_and_a_structure_set_give_a_report_and_an_object_that_assesses_well(folder, capsys):
    options = ["--fixed-mask", "structures", "--fixed-structure", "brain", "--targets", "structures"]
    chosen = ["--target-structure", "GTV <1>; isocentre", "--tolerance", "2"]
    assert main(["run", *PAIR, *options, *chosen, "--dicom", "--lta", "-o", "out"]) == 0
    said, result = capsys.readouterr().out, result_in(folder / "out")
    assert all(words in said for words in ('Structure "GTV <1>"', 'Target "Isocentre"', "patient's right"))
    assert rms_distance(result.moving_to_fixed, coarse_pair()[2], POINTS) < 1
    assert np.linalg.norm(result.overlap_points - (0, 0, 10), axis=1).max() < 65
    assert 9 < np.linalg.norm(result.structures["GTV <1>"] - TUMOUR, axis=1).max() < 11
    (row,) = rows("out/structure_errors.csv")
    assert float(row["largest_error_95_mm"]) == pytest.approx(result.structure_errors["GTV <1>"][1])
    page = (folder / "out/report.html").read_text()
    assert "GTV &lt;1&gt;" in page and "GTV <1>" not in page
    named = [
        path.name
        for path in (folder / "out").iterdir()
        if any(each in path.read_bytes() for each in IDENTIFIERS)
    ]
    assert named == ["registration.dcm"]
    np.testing.assert_allclose(read_transform("out/moving_to_fixed.lta"), result.moving_to_fixed, atol=1e-9)

    assert (
        main(["assess", *PAIR[::-1], "--transform", "out/registration.dcm", "--identify", "-o", "back"]) == 0
    )
    np.testing.assert_allclose(
        result_in(folder / "back").moving_to_fixed @ result.moving_to_fixed, np.eye(4), atol=1e-8
    )
    assert "ID-4711" in (folder / "back/report.html").read_text()


def test_real_series_in_one_frame_of_reference_give_a_valid_object(real_data, tmp_path, capsys):
    case = real_data / "registration" / "sarcoma" / "dicom-002"
    arguments = [case / "CT/image", case / "MR_T1/image", "--targets", case / "CT/mask/RS.dcm", "--dicom"]
    code = main(["run", *map(str, arguments), "-o", str(tmp_path)])
    result, path = result_in(tmp_path), tmp_path / "registration.dcm"
    assert code == (0 if result.verdict.reliable else 3)
    assert "one frame of reference" in capsys.readouterr().out
    np.testing.assert_allclose(read_transform(path), result.moving_to_fixed, atol=1e-8)
    page = (tmp_path / "report.html").read_text()
    assert "GTV_Mass_CT" in page and "STS_002" not in page
    assert "Error" not in tool("dciodvfy", path)


def test_a_cohort_s_alignments_are_assessed_and_not_moved(folder):
    truth = coarse_pair()[2]
    for name, shift in (("good", 0), ("off", 4)):
        write_transform(rigid_matrix((shift, 0, 0), (0, 0, 0)) @ truth, f"{name}.tfm")
    write_table(
        "cohort.csv", ["name", *PAIR, "transform"], [[name, *PAIR, f"{name}.tfm"] for name in ("good", "off")]
    )
    checks = ["--targets", "structures", "--target-structure", "GTV <1>", "--tolerance", "3"]
    assert main(["batch", "cohort.csv", "--assess", *checks, "--workers", "1", "-o", "out"]) == 3
    good, off = rows("out/summary.csv")
    assert (good["status"], off["status"]) == ("reliable", "unreliable")
    assert 4 < float(off["largest_error_95_mm"]) < 9
    assert "to the patient's left" in off["correction"]
    np.testing.assert_allclose(
        read_transform("out/off/moving_to_fixed.tfm"), read_transform("off.tfm"), atol=1e-9
    )
    assert rms_distance(read_transform("out/off/corrected.tfm"), truth, POINTS) < 0.6


def test_another_patient_s_series_is_unreliable_and_what_is_made_with_it_is_marked(folder, capsys):
    save_case(folder, patient="ID-0815")
    run = ["run", *PAIR, "-o", "out", "--overwrite"]
    assert main(run) == 3
    said = capsys.readouterr().out
    assert "patient IDs" in said and "0815" not in said
    assert not list(folder.glob("out/*.nrrd"))
    assert main([*run, "--resample", "--dicom"]) == 3
    assert [path.name for path in folder.glob("out/*.nrrd")] == ["resampled_UNRELIABLE.nrrd"]
    assert "UNRELIABLE" in pydicom.dcmread("out/registration.dcm").SeriesDescription
    for transform in ("out", "out/moving_to_fixed.tfm", "out/registration.dcm"):
        assert main(["apply", transform, "moving", "--header-only", "-o", "x.nrrd", "--overwrite"]) == 3
        assert b"UNRELIABLE" in (folder / "x.nrrd").read_bytes()[:1000]
    assert main([*run, "--different-patients"]) == 0
    assert [path.name for path in folder.glob("out/*.nrrd")] == ["resampled.nrrd"]


def test_landmarks_that_set_the_start_are_no_check(folder):
    far = rigid_matrix((200, 0, 0), (0, 0, 2))
    moving = read_volume("moving")
    write_volume(replace(moving, ijk_to_ras=far @ moving.ijk_to_ras), "far.nrrd")
    truth = coarse_pair()[2] @ np.linalg.inv(far)
    columns = [f"{role}_{axis}" for role in PAIR for axis in "ras"]
    write_table("pairs.csv", columns, np.hstack([POINTS + 1, transform_points(np.linalg.inv(truth), POINTS)]))
    options = ["--landmarks", "pairs.csv", "--landmark-start", "--no-search", "--no-resample"]
    assert main(["run", "fixed", "far.nrrd", *options, "-o", "out"]) == 0
    assert rms_distance(result_in(folder / "out").moving_to_fixed, truth, POINTS) < 0.6
    assert {row["independent"] for row in rows("out/landmark_errors.csv")} == {"no"}


def test_a_sweep_s_tracking_error_in_its_file_makes_the_result_amber(folder, capsys):
    fixed = coarse_pair()[0]
    error = PositionError([[20, 20, 20]], [np.diag((8 / fixed.spacing) ** 2)])
    write_volume(replace(fixed, position_error=error), "sweep.nrrd")
    assert main(["run", "sweep.nrrd", "moving", "--no-resample", "-o", "out"]) == 0
    assert "IMPRECISE" in capsys.readouterr().out
    assert result_in(folder / "out").error_95([TUMOUR])[0] == pytest.approx(8 * 2.8, rel=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--moving-mask", "structures"], "not drawn on the moving series"),
        (["--targets", "structures", "--target-structure", "PTV"], "It has: GTV <1>, Brain, Isocentre"),
        (["--fixed-structure", "Brain"], "no RTSTRUCT"),
        (["--fsl"], "belongs to NIfTI files"),
        (["--landmark-start"], "needs landmark pairs"),
        (["--moving-index", "2"], "only one volume"),
    ],
)
def test_options_that_do_not_fit_the_files_are_refused(folder, capsys, options, cause):
    assert main(["run", *PAIR, *options, "-o", "out"]) == 2
    assert cause in capsys.readouterr().err
    assert not (folder / "out").exists()


def test_a_4d_volume_names_the_option_that_chooses(real_data, tmp_path, capsys):
    heads = real_data / "registration" / "heads"
    run = ["assess", str(heads / "b_echo1.nii.gz"), str(heads / "b_bold_4d.nii.gz"), "-o", str(tmp_path)]
    assert main(run) == 2
    assert "The option is --moving-index" in capsys.readouterr().err
    main([*run, "--moving-index", "1"])
    assert result_in(tmp_path).assessed
