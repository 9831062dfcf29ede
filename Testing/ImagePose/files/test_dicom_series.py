import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage, ExplicitVRBigEndian, ImplicitVRLittleEndian, RLELossless

from ImagePoseLib import InputError, Volume, read_volume
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.dicom.pixels import decode_frames, encoded_frames
from ImagePoseLib.files.dicom.series import read_headers
from ImagePoseLib.files.itk_images import ijk_to_ras
from ImagePoseLib.rigid import transform_points
from Testing.ImagePose.files.examples import TILTED, a_volume, assert_same, dicom_slices, save_series


@pytest.mark.parametrize("volume", [a_volume(), a_volume(TILTED)], ids=["oblique", "gantry tilt"])
def test_every_voxel_lies_where_its_slice_says(tmp_path, volume):
    save_series(dicom_slices(volume), tmp_path / "étude 1" / "series")
    found = read_volume(tmp_path)
    assert_same(found, volume)
    assert found.array.dtype == np.int16
    assert (found.modality, found.patient_id) == ("CT", "P 17") and "P 17" not in repr(found)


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


@pytest.mark.parametrize("name", ["liver_1frame", "SC_rgb_rle_16bit_2frame", "MR_small_padded", "image_dfl"])
def test_unusual_pixel_layouts_decode_as_in_pydicom(name):
    path = Path(pydicom.__file__).parent / "data" / "test_files" / f"{name}.dcm"
    with parsing_dicom():
        dataset, expected = read_dataset(path), pydicom.dcmread(path).pixel_array
    np.testing.assert_array_equal(decode_frames(dataset, encoded_frames(dataset)).squeeze(), expected)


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


def slices_at(depths, numbers=None):
    """Tilted slices whose every value is ten times their depth."""
    datasets = dicom_slices(Volume(np.multiply.outer(np.multiply(depths, 10), np.ones((4, 4), int)), TILTED))
    for dataset, depth, number in zip(datasets, depths, numbers or [None] * len(depths), strict=True):
        dataset.ImagePositionPatient, dataset.InstanceNumber = [-100, -20, 700 + depth], number
    return datasets


@pytest.mark.parametrize(
    "depths",
    [(0, 2, 4, 6, 11, 16, 21), (0, 5, 10, 13.5, 15.5, 17.5, 19.5), (0, 4, 8, 9, 16, 23, 30)],
    ids=["fine then coarse", "a step between", "overlapping blocks"],
)
def test_blocks_with_their_own_spacings_go_onto_the_finer_grid(tmp_path, depths):
    save_series(slices_at(depths, range(1, 8)), tmp_path)
    found = read_volume(tmp_path)
    places = transform_points(found.ijk_to_ras, np.outer(range(len(found.array)), (0, 0, 1)))[:, 2] - 700
    step = 4 if 9 in depths else 2
    np.testing.assert_allclose(np.diff(places), step)
    np.testing.assert_allclose(found.array[:, 0, 0], 10 * places)
    np.testing.assert_allclose(found.ijk_to_ras[:, :2], TILTED[:, :2], atol=1e-5)
    assert places[0] < step and places[-1] > depths[-1] - step


@pytest.mark.parametrize(
    ("depths", "numbers"),
    [((0, 2, 4, 9, 14, 24, 29, 34), None), ((0, 2, 4, 8, 12, 14, 16), (1, 2, 3, 5, 7, 8, 9))],
    ids=["from a block", "every other one"],
)
def test_missing_slices_are_not_taken_for_a_second_spacing(tmp_path, depths, numbers):
    save_series(slices_at(depths, numbers), tmp_path)
    with pytest.raises(InputError, match="Files may be missing"):
        read_volume(tmp_path)


def save_4d(folder, describe, numbers):
    """Three volumes of six slices, each 100 brighter than the last."""
    datasets = []
    for index in range(3):
        for k, dataset in enumerate(dicom_slices(Volume(a_volume().array + 100 * index, TILTED))):
            dataset.SOPInstanceUID, dataset.InstanceNumber = f"1.2.{index}.{k}", numbers[index][k]
            describe(dataset, index, k)
            datasets.append(dataset)
    return save_series(datasets, folder)


def siemens_b_value(dataset, index, _):
    dataset.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0C, "IS", 500 * index)


def rounded_differently(dataset, index, k):
    if 0 < k < 5:
        dataset.ImagePositionPatient[2] = f"{dataset.ImagePositionPatient[2] + 0.002 * index:.3f}"


SHUFFLED = np.random.default_rng(0).permutation(18).reshape(3, 6).tolist()
COUNTED = np.arange(18).reshape(6, 3).T.tolist()


@pytest.mark.parametrize(
    ("describe", "numbers", "choices"),
    [
        (lambda dataset, index, k: dataset.update({"EchoTime": 5 + 5 * index}), SHUFFLED, "1 (TE 10 ms), 2"),
        (siemens_b_value, SHUFFLED, "0 (b=0), 1 (b=500), 2 (b=1000)."),
        (lambda dataset, index, k: dataset.update({"TriggerTime": 40 * index + k}), COUNTED, "0 to 2."),
        (lambda *_: None, COUNTED, "0 to 2."),
        (rounded_differently, COUNTED, "0 to 2."),
    ],
    ids=["echoes", "b-values", "times that vary by slice", "instance numbers alone", "rounding"],
)
def test_an_index_chooses_a_volume_of_a_4d_series(tmp_path, describe, numbers, choices):
    paths = save_4d(tmp_path, describe, numbers)
    for index in range(3):
        assert_same(read_volume(paths[0], index=index), Volume(a_volume().array + 100 * index, TILTED))
    headers = read_headers(tmp_path, 1)
    assert [header.SOPInstanceUID for header in headers] == [f"1.2.1.{k}" for k in range(6)]
    for index in (None, 3, -1):
        with pytest.raises(InputError, match="4D series of 3 volumes") as refusal:
            read_volume(tmp_path, index=index)
        assert choices in str(refusal.value)


def test_volumes_that_nothing_tells_apart_are_not_mixed(tmp_path):
    save_4d(tmp_path, lambda *_: None, [[None] * 6] * 3)
    with pytest.raises(InputError, match="nothing says to which volume"):
        read_volume(tmp_path, index=0)


def as_one_file(volume, **changes):
    whole, *_ = datasets = dicom_slices(volume)
    whole.PixelData, whole.NumberOfFrames = b"".join(each.PixelData for each in datasets), len(datasets)
    whole.update(changes)
    return whole


@pytest.mark.parametrize("step", [2.5, -2.5])
def test_spect_lies_where_itk_puts_it_and_projections_are_refused(tmp_path, step):
    kind = {"Modality": "NM", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.20", "SliceVector": list(range(1, 7))}
    whole = as_one_file(a_volume(), SpacingBetweenSlices=step, **kind)
    whole.DetectorInformationSequence = [detector := Dataset()]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient"):
        detector.add(whole.pop(keyword))
    whole.ImageType = ["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"]
    path = save_series([whole], tmp_path)[0]
    found, stored = read_volume(path), np.s_[:: 1 if step > 0 else -1]
    theirs = Volume(a_volume().array, ijk_to_ras(sitk.ReadImage(str(path))))
    np.testing.assert_array_equal(found.array[stored], theirs.array)
    np.testing.assert_allclose(
        found.corners.reshape(4, 2, 3)[:, stored], theirs.corners.reshape(4, 2, 3), atol=1e-4
    )
    whole.ImageType[2] = "TOMO"
    with pytest.raises(InputError, match="projections"):
        read_volume(save_series([whole], tmp_path)[0])


@pytest.mark.parametrize("first_offset", [0, 700], ids=["relative", "absolute"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_dose_is_read_in_gray_and_is_passed_over_beside_its_scan(tmp_path, first_offset, compressed):
    axial = np.array([[-2, 0, 0, 5], [0, -3, 0, 6], [0, 0, 2.5, 700], [0, 0, 0, 1]])
    offsets = list(first_offset + 2.5 * np.arange(6))
    dose = as_one_file(
        a_volume(axial), Modality="RTDOSE", GridFrameOffsetVector=offsets, DoseGridScaling=0.25
    )
    dose.SeriesInstanceUID = dose.SOPInstanceUID = "1.2.3"
    del dose.RescaleSlope, dose.RescaleIntercept
    if compressed:
        dose.compress(RLELossless)
    assert_same(
        read_volume(save_series([dose], tmp_path, "RD")[0]), Volume((a_volume().array + 1024) / 4, axial)
    )
    save_series(dicom_slices(a_volume()), tmp_path)
    assert_same(read_volume(tmp_path), a_volume())


def test_a_dose_grid_may_have_any_spacings(tmp_path):
    values = np.multiply.outer([0, 20, 60, 80], np.ones((4, 4), int))
    dose = as_one_file(Volume(values, np.diag([-1, -1, 1, 1])), GridFrameOffsetVector=[0, 2, 6, 8])
    found = read_volume(save_series([dose], tmp_path)[0])
    assert (found.array[:, 0, 0].tolist(), found.spacing[2]) == ([0, 20, 40, 60, 80], 2)


def test_more_frames_than_the_header_places_are_not_dropped(tmp_path):
    with pytest.raises(InputError, match="more images than its header"):
        read_volume(save_series([as_one_file(a_volume(), NumberOfFrames=1)], tmp_path)[0])


def test_real_mosaics_give_the_volume_that_dcm2niix_made_of_them(real_data):
    heads = real_data / "registration" / "heads"
    converted = read_volume(heads / "c_axial.nii.gz")
    rows_reversed = np.array([[1, 0, 0, 0], [0, -1, 0, 63], [0, 0, 1, 0], [0, 0, 0, 1]])
    expected = Volume(converted.array[:, ::-1], converted.ijk_to_ras @ rows_reversed)
    assert_same(read_volume(heads / "c_axial_mosaic", index=0), expected)
    second = read_volume(heads / "c_axial_mosaic" / "1.dcm")
    assert_same(read_volume(heads / "c_axial_mosaic", index=1), second)
    assert not np.array_equal(second.array, expected.array)


def test_a_real_diffusion_series_lists_its_b_values_and_darkens_with_them(real_data):
    folder = real_data / "registration" / "prostate-dicom" / "dwi"
    with pytest.raises(InputError, match=r"0 \(b=50\), 1 \(b=400\), 2 \(b=800\)"):
        read_volume(folder)
    means = [read_volume(folder, index=index).array.mean(axis=(1, 2)) for index in range(3)]
    assert (np.diff(means, axis=0) < 0).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PixelSpacing": [0.9, 0.5]}, "differ in size, pixel spacing or orientation"),
        ({"ImagePositionPatient": [-100, -20, 700]}, "incomplete 4D series"),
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
