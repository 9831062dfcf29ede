import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import dcmread, encaps, uid

from FreehandSpeckleTrackingLib import read_sweep
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.files.recordings import (
    COLOUR,
    FRAMES,
    SPACING,
    a_region,
    as_jpeg,
    example_cine,
    write_dicom,
)

YBR = np.array([Image.fromarray(frame).convert("YCbCr") for frame in COLOUR])
GREY_AS_RGB = np.repeat(FRAMES[..., None], 3, axis=3)


def palette(table):
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = table.astype("<u2").tobytes()
    return {"frames": 255 - FRAMES, "colours": "PALETTE COLOR", **tags}


def jpeg(stored, colours, fragments=1, **options):
    data = [as_jpeg(frame, "YCbCr", **options) for frame in stored]
    pixels = encaps.encapsulate(data, fragments, has_bot=False)
    return {"frames": COLOUR, "colours": colours, "syntax": uid.JPEGBaseline8Bit, "PixelData": pixels}


def raw_422(ybr, colours):
    pairs = ybr.reshape(-1, 6)[:, [0, 3, 1, 2]]
    return {"frames": COLOUR, "colours": colours, "PixelData": pairs.tobytes()}


VIDEO_YBR = np.rint((YBR - (0, 128, 128)) * (219, 224, 224) / 255 + (16, 128, 128)).astype(np.uint8)
SEPIA = (FRAMES[..., None] * (1, 0.8, 0.5)).astype(np.uint8)
WITH_BLACK = np.where(np.arange(56)[:, None] < 48, COLOUR, 0)
YBR_WITH_BLACK = np.array([Image.fromarray(frame).convert("YCbCr") for frame in WITH_BLACK])
ENCODINGS = {
    "YBR labelled RGB": ({"frames": YBR, "colours": "RGB"}, COLOUR, 0.2),
    "RGB labelled YBR": ({"frames": COLOUR, "colours": "YBR_FULL"}, COLOUR, 0),
    "unpacked JPEG with its old label": ({"frames": COLOUR, "colours": "YBR_FULL_422"}, COLOUR, 0),
    "tinted RGB": ({"frames": SEPIA, "colours": "RGB"}, SEPIA, 0),
    "raw 4:2:2": (raw_422(YBR, "YBR_FULL_422"), COLOUR, 0.2),
    "raw 4:2:2 of video range": (raw_422(VIDEO_YBR, "YBR_PARTIAL_422"), COLOUR, 0.5),
    "JPEG labelled RGB": (jpeg(YBR, "RGB"), COLOUR, 1),
    "bare JPEG labelled RGB": (jpeg(YBR, "RGB", subsampling=0, marker=False), COLOUR, 1),
    "bare JPEG of RGB": (jpeg(COLOUR, "RGB", subsampling=0, marker=False), COLOUR, 1),
    "JPEG of video range": (jpeg(VIDEO_YBR, "YBR_PARTIAL_422"), COLOUR, 1.2),
    "JPEG of full range labelled partial": (jpeg(YBR_WITH_BLACK, "YBR_PARTIAL_422"), WITH_BLACK, 1),
    "JPEG in fragments": (jpeg(YBR, "YBR_FULL_422", fragments=3), COLOUR, 1),
    "more frames than stated": ({"NumberOfFrames": 4}, FRAMES, 0),
    "more JPEGs than stated": ({"NumberOfFrames": 1, "syntax": uid.JPEGBaseline8Bit}, FRAMES, 1),
    "grey": ({}, FRAMES, 0),
    "16 bits": ({"frames": FRAMES.astype(np.uint16) * 250}, FRAMES * 250.0, 0),
    "inverted": ({"frames": 255 - FRAMES, "colours": "MONOCHROME1"}, FRAMES, 0),
    "RGB": ({"frames": COLOUR, "colours": "RGB"}, COLOUR, 0),
    "planar RGB": (
        {
            "frames": COLOUR,
            "colours": "RGB",
            "PlanarConfiguration": 1,
            "PixelData": np.moveaxis(COLOUR, 3, 1).tobytes(),
        },
        COLOUR,
        0,
    ),
    "YBR": ({"frames": YBR, "colours": "YBR_FULL"}, COLOUR, 0.2),
    "palette": (palette(np.arange(255, -1, -1) * 257), GREY_AS_RGB, 0),
    "palette in the low byte": (palette(np.arange(255, -1, -1)), GREY_AS_RGB, 0),
    "grey JPEG": ({"syntax": uid.JPEGBaseline8Bit}, FRAMES, 1),
    "colour JPEG": ({"frames": COLOUR, "colours": "YBR_FULL_422", "syntax": uid.JPEGBaseline8Bit}, COLOUR, 1),
}


@pytest.mark.parametrize(("options", "expected", "error"), ENCODINGS.values(), ids=ENCODINGS)
def test_every_encoding_gives_the_same_frames(tmp_path, options, expected, error):
    sweep = read_sweep(write_dicom(tmp_path / "IM0001", **options), start=1)
    assert np.abs(sweep.frames - expected[1:].astype(float)).mean() <= error
    assert np.allclose(sweep.spacing, SPACING) and np.allclose(sweep.times, np.arange(1, 6) / 20)


@pytest.mark.parametrize("frames", [FRAMES, COLOUR, FRAMES[:1]], ids=["grey", "colour", "one frame"])
def test_lossless_jpeg_is_read_without_plug_ins(tmp_path, frames):
    path = tmp_path / "a.dcm"
    sitk.WriteImage(
        sitk.GetImageFromArray(frames, isVector=frames.ndim == 4), str(path), True, compressor="JPEG"
    )
    assert dcmread(path).file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    assert np.array_equal(read_sweep(path).frames, frames)


def test_run_length_coding_is_read(tmp_path):
    cine = dcmread(write_dicom(tmp_path / "a.dcm", COLOUR, "RGB"))
    cine.compress(uid.RLELossless)
    cine.save_as(tmp_path / "a.dcm")
    assert np.array_equal(read_sweep(tmp_path / "a.dcm").frames, COLOUR)


def test_the_probe_its_frequency_and_uneven_times_are_read(tmp_path):
    path = write_dicom(
        tmp_path / "a.dcm",
        SequenceOfUltrasoundRegions=[a_region((4, 2, 56, 40), TransducerFrequency=7500)],
        TransducerData=["L12-5", "serial 77"],
        FrameTimeVector=[0, 50, 50, 100, 50, 50],
    )
    sweep = read_sweep(path)
    assert (sweep.probe, sweep.frequency, sweep.box) == ("L12-5", 7.5, (4, 2, 56, 40))
    assert np.allclose(sweep.times, (0, 0.05, 0.1, 0.2, 0.25, 0.3))


def test_an_upside_down_image_is_flipped_with_its_region(tmp_path):
    path = write_dicom(
        tmp_path / "a.dcm", FRAMES[:, ::-1], SequenceOfUltrasoundRegions=[a_region((0, 10, 55, 39))]
    )
    sweep = read_sweep(path, upside_down=True)
    assert np.array_equal(sweep.frames, FRAMES) and sweep.box == (0, 0, 56, 30)


def test_a_calibrated_pixel_may_happen_to_be_a_printers_dot(tmp_path):
    dot, path = 25.4 / 300, tmp_path / "a.dcm"
    write_dicom(path, SequenceOfUltrasoundRegions=[a_region(spacing=(dot, dot))])
    assert np.allclose(read_sweep(path).spacing, dot)
    stated = {"SequenceOfUltrasoundRegions": [], "PixelSpacing": ["0.084667"] * 2}
    assert np.allclose(read_sweep(write_dicom(path, **stated)).spacing, dot)
    assert (
        read_sweep(write_dicom(path, **stated, SOPClassUID=uid.SecondaryCaptureImageStorage)).spacing is None
    )


def test_oblong_pixels_of_unknown_size_are_made_square(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[], PixelAspectRatio=[2, 3])
    assert read_sweep(path, spacing=0.1).frames.shape == (6, 40, 84)
    assert np.array_equal(read_sweep(path, spacing=(0.15, 0.1)).frames, FRAMES)


def test_without_a_region_there_is_no_pixel_size(tmp_path):
    assert read_sweep(write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[])).spacing is None


@pytest.mark.parametrize(
    "other",
    [
        a_region(
            (0, 30, 55, 39), (0.04, 9), RegionSpatialFormat=3, RegionDataType=3, PhysicalUnitsXDirection=4
        ),
        a_region((10, 5, 30, 25), RegionDataType=2),
        a_region((10, 5, 30, 25)),
    ],
    ids=["spectrum", "colour box", "nested"],
)
def test_the_tissue_region_is_chosen_among_two(tmp_path, other):
    sweep = read_sweep(
        write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[other, a_region((0, 0, 55, 29))])
    )
    assert np.allclose(sweep.spacing, SPACING) and sweep.box == (0, 0, 56, 30)


def test_two_images_side_by_side_need_a_choice(tmp_path):
    regions = [a_region((0, 0, 27, 39)), a_region((28, 0, 55, 39), (0.1, 0.1))]
    path = write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=regions)
    with pytest.raises(InputError, match=r"2 ultrasound regions \(0 0 28 40 and 28 0 56 40\)"):
        read_sweep(path)
    assert np.allclose(read_sweep(path, box=(30, 0, 56, 40)).spacing, 0.1)


def test_the_pixel_size_of_a_region_that_overruns_the_image_is_not_believed():
    sweep = read_sweep(example_cine())
    assert sweep.frames.shape == (30, 240, 320, 3)
    with pytest.raises(InputError, match="overruns the image"):
        sweep.require_spacing()


def test_a_folder_of_single_frames_follows_the_instance_numbers_and_notices_a_depth_change(tmp_path):
    for number, name in enumerate("fbdace"):
        regions = [a_region(spacing=SPACING if number < 5 else (0.3, 0.3))]
        write_dicom(
            tmp_path / name,
            FRAMES[number : number + 1],
            InstanceNumber=number + 1,
            SequenceOfUltrasoundRegions=regions,
        )
    assert np.array_equal(read_sweep(tmp_path, stop=5).frames, FRAMES[:5])
    with pytest.raises(InputError, match="changes at frame 5"):
        read_sweep(tmp_path)


def test_a_folder_of_several_cines_needs_a_choice(tmp_path):
    write_dicom(tmp_path / "a.dcm")
    assert len(read_sweep(tmp_path)) == 6
    write_dicom(tmp_path / "b.dcm")
    with pytest.raises(InputError, match="2 recordings"):
        read_sweep(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"NumberOfFrames": 10**8}, "more than the limit"),
        ({"NumberOfFrames": 7}, "truncated or damaged"),
        ({"NumberOfFrames": 7, "syntax": uid.JPEGBaseline8Bit}, "truncated or damaged"),
        ({"Modality": "CT"}, "not ultrasound"),
    ],
)
def test_unusable_files_are_refused_with_their_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read_sweep(write_dicom(tmp_path / "a.dcm", **change))
