import numpy as np
import pytest
import SimpleITK as sitk

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.files.recordings import COLOUR, FRAMES, POSES, SPACING, TIMES, write_nrrd

AXES = "(0.2,0,0) (0,0.15,0) (0,0,1)"
STACK = "kinds: domain domain domain", "space: left-posterior-superior"


def write_stack(path, frames, spacing=(*SPACING, 1)):
    image = sitk.GetImageFromArray(frames, isVector=frames.ndim == 4)
    image.SetSpacing(spacing)
    sitk.WriteImage(image, str(path))
    return path


@pytest.mark.parametrize("suffix", ["nrrd", "nhdr", "mha", "mhd", "nii", "nii.gz"])
@pytest.mark.parametrize("frames", [FRAMES, COLOUR, FRAMES.astype(np.uint16) * 200, FRAMES[:1], FRAMES[:3]])
def test_a_stack_is_read_with_its_pixel_size(tmp_path, suffix, frames):
    sweep = read_sweep(write_stack(tmp_path / f"a b é.{suffix}", frames))
    assert np.array_equal(sweep.frames, frames)
    assert np.allclose(sweep.spacing, SPACING) and sweep.times is None


@pytest.mark.parametrize("size", [1, 25.4 / 72, 25.4 / 96])
def test_a_placeholder_is_no_pixel_size(tmp_path, size):
    path = write_stack(tmp_path / "a.nrrd", FRAMES, (size, size, 1))
    assert read_sweep(path).spacing is None
    assert read_sweep(path, spacing=0.1).spacing == (0.1, 0.1)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("frames_first", [True, False], ids=["older Slicer", "newer Slicer"])
def test_sequences_are_read_in_both_axis_orders(tmp_path, frames_first, count):
    def place(frame_part, image_part):
        return f"{frame_part} {image_part}" if frames_first else f"{image_part} {frame_part}"

    items = FRAMES[:count, None]
    path = write_nrrd(
        tmp_path / "a.seq.nrrd",
        np.moveaxis(items, 0, -1) if frames_first else items,
        "space: right-anterior-superior",
        "kinds: " + place("list", "domain domain domain"),
        "space directions: " + place("none", AXES),
        "units: " + place('"ms"', '"" "" ""'),
        f"axis {0 if frames_first else 3} index values:=" + " ".join(map(str, 1000 * TIMES[:count])),
    )
    sweep = read_sweep(path)
    assert np.array_equal(sweep.frames, FRAMES[:count])
    assert np.allclose(sweep.spacing, SPACING) and np.allclose(sweep.times, TIMES[:count])


@pytest.mark.parametrize("frames", [FRAMES, COLOUR], ids=["grey", "colour"])
def test_slicer_reads_what_is_written_and_the_other_way_round(tmp_path, frames):
    slicer = pytest.importorskip("slicer")
    write_sweep(Sweep(frames, SPACING, TIMES, POSES), tmp_path / "ours.seq.nrrd")
    scene = slicer.vtkMRMLScene()
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    storage = scene.AddNode(slicer.vtkMRMLVolumeSequenceStorageNode())
    storage.SetFileName(str(tmp_path / "ours.seq.nrrd"))
    assert storage.ReadData(sequence) and sequence.GetNumberOfDataNodes() == 6
    storage.SetFileName(str(tmp_path / "theirs.seq.nrrd"))
    assert storage.WriteData(sequence)
    sweep = read_sweep(tmp_path / "theirs.seq.nrrd", start=1, stop=5)
    assert np.array_equal(sweep.frames, frames[1:5])
    assert np.allclose(sweep.spacing, SPACING) and np.allclose(sweep.times, TIMES[1:5])


@pytest.mark.parametrize("spacing", [SPACING, (25.4 / 300,) * 2, None])
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("frames", [FRAMES, COLOUR], ids=["grey", "colour"])
def test_a_written_sweep_comes_back_whole(tmp_path, frames, tracked, spacing):
    poses = np.where(np.arange(6)[:, None, None] == 2, np.nan, POSES) if tracked else None
    write_sweep(Sweep(frames, spacing, TIMES, poses, "L12-5 é", 7.5, (4, 2, 50, 40)), tmp_path / "a.seq.nrrd")
    sweep = read_sweep(tmp_path / "a.seq.nrrd")
    assert np.array_equal(sweep.frames, frames) and np.array_equal(sweep.times, TIMES)
    assert sweep.spacing == (spacing and pytest.approx(spacing))
    assert (sweep.probe, sweep.frequency, sweep.box) == ("L12-5 é", 7.5, (4, 2, 50, 40))
    assert np.allclose(sweep.poses, poses, equal_nan=True) if tracked else sweep.poses is None


@pytest.mark.parametrize(
    ("stored", "lines"),
    [
        (FRAMES[:, ::-1], ["space directions: (0.2,0,0) (0,-0.15,0) (0,0,1)"]),
        (FRAMES[:, :, ::-1], ["space directions: (-0.2,0,0) (0,0.15,0) (0,0,1)"]),
        (FRAMES.swapaxes(1, 2), ["space directions: (0,0.15,0) (0.2,0,0) (0,0,1)"]),
        (FRAMES, ["space directions: (0.02,0,0) (0,0.015,0) (0,0,1)", 'space units: "cm" "cm" "cm"']),
        (FRAMES, ["spacings: 0.2 0.15 nan"]),
        (FRAMES.astype(">i2"), [f"space directions: {AXES}"]),
    ],
    ids=["rows flipped", "columns flipped", "swapped", "centimetres", "spacings", "big-endian"],
)
def test_a_header_that_describes_its_storage_gives_the_clean_frames(tmp_path, stored, lines):
    sweep = read_sweep(write_nrrd(tmp_path / "a.nrrd", stored, *STACK, *lines))
    assert np.array_equal(sweep.frames, FRAMES) and np.allclose(sweep.spacing, SPACING)


@pytest.mark.parametrize(("unit", "values"), [("", "0 1 2 3 4 5"), ("s", "a b c d e f%20g")])
def test_frame_numbers_and_text_are_no_times(tmp_path, unit, values):
    lines = "kinds: domain domain domain list", f'units: "" "" "" "{unit}"', f"axis 3 index values:={values}"
    assert read_sweep(write_nrrd(tmp_path / "a.seq.nrrd", FRAMES[:, None], *lines)).times is None


def test_a_sequence_of_3d_volumes_is_refused(tmp_path):
    path = write_nrrd(
        tmp_path / "a.seq.nrrd", FRAMES.reshape(2, 3, 40, 56), "kinds: domain domain domain list"
    )
    with pytest.raises(InputError, match="3D volume"):
        read_sweep(path)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [("90000 90000 900", "more than the limit"), ("900 900 9000", "truncated"), ("56 40 0", "no images")],
)
def test_a_header_that_claims_too_much_or_nothing_is_refused(tmp_path, sizes, cause):
    with pytest.raises(InputError, match=cause):
        read_sweep(write_nrrd(tmp_path / "a.nrrd", FRAMES, f"sizes: {sizes}"))
