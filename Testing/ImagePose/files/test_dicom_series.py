import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage, ExplicitVRBigEndian, ImplicitVRLittleEndian, RLELossless

from ImagePoseLib import InputError, Volume, read_volume
from Testing.ImagePose.files.examples import TILTED, a_volume, assert_same, dicom_slices, save_series


@pytest.mark.parametrize("volume", [a_volume(), a_volume(TILTED)], ids=["oblique", "gantry tilt"])
def test_every_voxel_lies_where_its_slice_says(tmp_path, volume):
    save_series(dicom_slices(volume), tmp_path / "étude 1" / "series")
    found = read_volume(tmp_path)
    assert_same(found, volume)
    assert found.array.dtype == np.int16


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRBigEndian, RLELossless])
def test_every_encoding_gives_the_same_values(tmp_path, syntax):
    datasets = dicom_slices(a_volume())
    for dataset in datasets:
        if syntax.is_compressed:
            dataset.compress(syntax)
        elif not syntax.is_little_endian:
            dataset.PixelData = np.frombuffer(dataset.PixelData, "<u2").byteswap().tobytes()
        dataset.file_meta.TransferSyntaxUID = syntax
    save_series(datasets, tmp_path)
    assert_same(read_volume(tmp_path), a_volume())


@pytest.mark.parametrize("name", ["MR_small_jpeg_ls_lossless.dcm", "MR_small_jp2klossless.dcm"])
def test_lossless_jpeg_is_read_without_plug_ins(tmp_path, name):
    shipped, volumes = Path(pydicom.__file__).parent / "data" / "test_files", []
    for each in (name, "MR_small.dcm"):
        volumes.append(read_volume(shutil.copy(shipped / each, tmp_path / "slice.dcm")))
    assert_same(*volumes)


def test_each_slice_has_its_own_scale_as_in_pet(tmp_path):
    datasets = dicom_slices(a_volume())
    for k, dataset in enumerate(datasets):
        dataset.RescaleSlope, dataset.RescaleIntercept = 1 + k / 4, 0
    save_series(datasets, tmp_path)
    expected = (a_volume().array + 1024) * (1 + np.arange(6) / 4)[:, None, None]
    np.testing.assert_array_equal(read_volume(tmp_path).array, expected)


def test_an_enhanced_multi_frame_file_is_read(tmp_path):
    def group(**elements):
        item = Dataset()
        item.update(elements)
        return [item]

    whole, *_ = datasets = dicom_slices(a_volume(TILTED))[::-1]
    whole.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence=group(ImagePositionPatient=each.ImagePositionPatient))[0]
        for each in datasets
    ]
    whole.SharedFunctionalGroupsSequence = group(
        PlaneOrientationSequence=group(ImageOrientationPatient=whole.ImageOrientationPatient),
        PixelMeasuresSequence=group(PixelSpacing=whole.PixelSpacing),
        PixelValueTransformationSequence=group(RescaleSlope=1, RescaleIntercept=-1024),
    )
    whole.PixelData, whole.NumberOfFrames = b"".join(each.PixelData for each in datasets), len(datasets)
    del whole.ImagePositionPatient, whole.ImageOrientationPatient, whole.PixelSpacing, whole.RescaleIntercept
    assert_same(read_volume(save_series([whole], tmp_path)[0]), a_volume(TILTED))


def test_copies_reports_localizers_and_other_files_are_passed_over(tmp_path):
    paths = save_series(dicom_slices(a_volume()), tmp_path)
    shutil.copy(paths[2], tmp_path / "IM copy")
    localizer, report, *_ = dicom_slices(a_volume(TILTED), series=2)
    localizer.ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    report.SOPClassUID = BasicTextSRStorage
    del report.PixelData
    save_series([localizer, report], tmp_path, "other")
    (tmp_path / "README.txt").write_text("viewer")
    (tmp_path / "._IM0.dcm").write_bytes(bytes(200))
    assert_same(read_volume(tmp_path), a_volume())


def test_of_several_series_one_is_chosen_by_any_of_its_files(tmp_path):
    save_series(dicom_slices(a_volume()), tmp_path, "A")
    second = save_series(dicom_slices(a_volume(TILTED), series=2), tmp_path, "B")
    with pytest.raises(InputError, match=r"2 series.*A0 \(CT series 1, 6 files\); B0 \(CT series 2"):
        read_volume(tmp_path)
    assert_same(read_volume(second[3]), a_volume(TILTED))


def test_positions_rounded_to_a_tenth_of_a_millimetre_are_even(tmp_path):
    volume = Volume(a_volume(shape=(41, 4, 4)).array, np.diag([-1, -1, 0.625, 1]))
    datasets = dicom_slices(volume)
    for dataset in datasets:
        dataset.ImagePositionPatient = [f"{value:.1f}" for value in dataset.ImagePositionPatient]
    save_series(datasets, tmp_path)
    assert_same(read_volume(tmp_path), volume)


def test_a_missing_slice_is_refused(tmp_path):
    save_series(dicom_slices(a_volume()), tmp_path)[2].unlink()
    with pytest.raises(InputError, match=r"unevenly spaced \(gaps of 2.5 to 5 mm"):
        read_volume(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PixelSpacing": [0.9, 0.5]}, "differ in size, pixel spacing or orientation"),
        ({"ImagePositionPatient": [-100, -20, 700]}, "4D series"),
        ({"ImagePositionPatient": None}, "no position"),
        ({"ImageType": ["ORIGINAL", "MOSAIC"]}, "mosaics"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "colour"),
    ],
)
def test_slices_that_make_no_volume_are_refused(tmp_path, changes, cause):
    datasets = dicom_slices(a_volume(TILTED))
    datasets[-1].update(changes)
    save_series(datasets, tmp_path)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0, 100, 140, 300, 400, 500, 600, -20])
def test_a_truncated_last_slice_is_not_quietly_left_out(tmp_path, kept, compressed):
    datasets = dicom_slices(a_volume())
    if compressed:
        datasets[-1].compress(RLELossless)
    last = save_series(datasets, tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{last.name}.* truncated"):
        read_volume(tmp_path)
