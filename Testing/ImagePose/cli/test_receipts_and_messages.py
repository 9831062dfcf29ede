import os
import shutil

import nibabel
import pytest
import SimpleITK as sitk

from ImagePoseLib import InputError, read_volume
from ImagePoseLib.cli.receipts import fingerprint
from ImagePoseLib.cli.redaction import without_names
from ImagePoseLib.files.itk_images import to_image
from Testing.ImagePose.files.examples import a_volume, dicom_slices, save_series


def a_scan(folder, kind):
    """The path that a user gives, and another file that is read for it."""
    if kind in ("folder", "slice"):
        slices = save_series(dicom_slices(a_volume()), folder / "Smith", "Smith")
        return folder if kind == "folder" else slices[0], slices[1]
    if kind == "hdr":
        nibabel.Nifti1Pair(a_volume().array, None).to_filename(folder / "Smith.hdr")
        return folder / "Smith.hdr", folder / "Smith.img"
    sitk.WriteImage(to_image(a_volume()), str(folder / f"Smith.{kind}"))
    return folder / f"Smith.{kind}", folder / "Smith.raw"


KINDS = pytest.mark.parametrize("kind", ["folder", "slice", "nhdr", "mhd", "hdr"])


@KINDS
def test_a_row_is_stale_if_any_file_behind_its_path_is_replaced(tmp_path, kind):
    given, behind = a_scan(tmp_path, kind)
    before = fingerprint({"scan": given})
    if kind != "folder":
        (given.parent / "table.csv").write_text("a neighbour that is not read")
    assert fingerprint({"scan": given}) == before
    behind.write_bytes(behind.read_bytes()[::-1])
    os.utime(behind, (1e9, 1e9))
    assert fingerprint({"scan": given}) != before


@KINDS
@pytest.mark.parametrize("kept", [0, 200], ids=["empty", "cut"])
def test_the_stored_message_names_no_missing_or_damaged_file(tmp_path, kind, kept):
    given, behind = a_scan(tmp_path, kind)
    behind.write_bytes(behind.read_bytes()[:kept])
    if not kept and kind not in ("folder", "slice"):
        behind.unlink()
    with pytest.raises(InputError) as refusal:
        read_volume(given)
    message = without_names(refusal.value, {"scan": given})
    assert message.startswith("<scan>: ") and "Smith" not in message
    assert "missing" in message or "truncated" in message


def test_the_stored_message_lists_series_without_their_files(tmp_path):
    for series in (1, 2):
        save_series(dicom_slices(a_volume(), series), tmp_path / "Smith" / f"Jones {series}")
    with pytest.raises(InputError, match="Jones") as refusal:
        try:
            read_volume(tmp_path / "Smith")
        except InputError as error:
            raise InputError(f"{error} More advice.") from error
    assert without_names(refusal.value, {"scan": tmp_path / "Smith"}) == (
        "<scan>: The folder holds 2 series. Give a file of the one you want: "
        "CT series 1, 6 files; CT series 2, 6 files. More advice."
    )


def test_the_stored_message_drops_names_from_other_errors(tmp_path):
    with pytest.raises(OSError) as failure:
        shutil.copy(tmp_path / "Smith, J" / "1.dcm", tmp_path)
    assert "Smith" not in without_names(failure.value, {})
    assert "Smith" not in without_names(failure.value, {"scans": [tmp_path]})
    misplaced = InputError("The row's column dof holds 'Smith.nii', not the image's 'six'.")
    assert without_names(misplaced, {}) == "The row's column dof holds <name>, not the image's 'six'."
