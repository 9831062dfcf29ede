import itertools

import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from FreehandSpeckleTrackingLib.scene import adding_sweep, completed, name_of, sweep_from_node
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib import InputError
from ImagePoseLib.rigid import transform_points
from Testing.FreehandSpeckleTracking.scene.nodes import (
    AS_DICOM,
    NO_PIXEL_SIZE,
    PIXEL,
    add_browser,
    add_frames,
    add_sequence,
    noise,
    volume_node,
)
from Testing.scene_fixtures import add_transform, add_warp

FRAMES = noise()


def assert_is_the_clean_sweep(sweep):
    assert np.array_equal([sweep.grey(index) for index in range(len(sweep))], FRAMES)
    assert sweep.spacing == pytest.approx(PIXEL)


def test_a_sequence_its_browser_and_its_proxy_are_the_same_sweep(scene):
    sequence = add_frames(scene, FRAMES)
    browser = add_browser(scene, sequence)
    for node in (sequence, browser, browser.GetProxyNode(sequence)):
        sweep = sweep_from_node(node)
        assert_is_the_clean_sweep(sweep)
        assert sweep.times == pytest.approx(np.arange(6) / 20)


def test_a_stack_is_read_without_a_copy(scene):
    node = scene.AddNode(volume_node(FRAMES))
    sweep = sweep_from_node(node)
    assert_is_the_clean_sweep(sweep)
    assert np.shares_memory(sweep.frames, slicer.util.arrayFromVolume(node))


@pytest.mark.parametrize("class_name", ["vtkMRMLVectorVolumeNode", "vtkMRMLScalarVolumeNode"])
@pytest.mark.parametrize("components", [2, 3, 4])
def test_colour_frames_are_read_whatever_node_holds_them(scene, class_name, components):
    coloured = np.repeat(FRAMES[..., None], components, axis=3)
    if components != 3:
        coloured[..., -1] = 255
    assert_is_the_clean_sweep(sweep_from_node(add_frames(scene, coloured, class_name=class_name)))
    assert_is_the_clean_sweep(sweep_from_node(volume_node(coloured, class_name=class_name)))


def test_streaming_volumes_are_decoded_without_swelling_the_sequence(scene):
    items = []
    for frame in np.repeat(FRAMES[..., None], 3, axis=3):
        encoder = volume_node(frame[None], class_name="vtkMRMLStreamingVolumeNode")
        encoder.SetCodecFourCC("RV24")
        assert encoder.EncodeImageData(True)
        items.append(slicer.vtkMRMLStreamingVolumeNode())
        items[-1].CopyOrientation(encoder)
        items[-1].SetAndObserveFrame(encoder.GetFrame())
    sequence = add_sequence(scene, items)
    before = sequence.GetNthDataNode(3).GetMTime()
    assert_is_the_clean_sweep(sweep_from_node(sequence))
    assert sequence.GetNthDataNode(3).GetMTime() == before
    sequence.GetNthDataNode(2).GetFrame().SetCodecFourCC("VP90")
    with pytest.raises(InputError, match="no VP90 video codec"):
        sweep_from_node(sequence)


def test_spacing_on_the_image_data_counts(scene):
    items = [volume_node(frame[None], NO_PIXEL_SIZE) for frame in FRAMES]
    for item in items:
        item.GetImageData().SetSpacing(*PIXEL, 1)
    assert_is_the_clean_sweep(sweep_from_node(add_sequence(scene, items)))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("flip", [(), (0,), (1,)])
def test_flipped_and_swapped_axes_give_the_frames_as_they_are_shown(scene, order, flip):
    matrix, voxels = AS_DICOM.copy(), FRAMES[:, None]
    for axis in flip:
        matrix[axis, axis] *= -1
        voxels = np.flip(voxels, 3 - axis)
    voxels = voxels.transpose(0, *(3 - axis for axis in order[::-1]))
    items = [volume_node(one, matrix[:, [*order, 3]]) for one in voxels]
    assert_is_the_clean_sweep(sweep_from_node(add_sequence(scene, items)))


def test_frames_with_the_plain_axes_of_the_plus_loaders_are_not_turned(scene):
    assert_is_the_clean_sweep(sweep_from_node(add_frames(scene, FRAMES, np.diag([*PIXEL, 1, 1]))))


@given(st.sampled_from([1, -1]), st.sampled_from([1, -1]), st.booleans(), st.booleans())
def test_a_pixel_is_where_the_scene_shows_its_value(across, down, swapped, upside_down):
    matrix = np.diag([0.1 * across, 0.2 * down, 1, 1])[:, [1, 0, 2, 3] if swapped else slice(None)]
    recording = Recording.of(volume_node(FRAMES, matrix), upside_down=upside_down)
    ijk = transform_points(np.linalg.inv(matrix) @ recording.pixel_to_node(range(4, 5))[0], [3, 7, 0])
    assert recording.stack(range(6))[4, 7, 3] == FRAMES[tuple(np.rint(ijk[::-1]).astype(int))]


def test_frames_that_the_scanner_showed_upside_down_can_be_turned_over(scene):
    assert_is_the_clean_sweep(sweep_from_node(add_frames(scene, FRAMES[:, ::-1]), upside_down=True))


@pytest.mark.parametrize(
    ("index", "times"),
    [
        ({"values": range(100, 106), "unit": ""}, None),
        ({"values": list("fedcba"), "unit": "", "text": True}, None),
        ({"values": range(0, 300, 50), "unit": "ms"}, np.arange(6) / 20),
    ],
)
def test_only_an_index_in_units_of_time_is_taken_for_time(scene, index, times):
    sweep = sweep_from_node(add_frames(scene, FRAMES, **index))
    assert_is_the_clean_sweep(sweep)
    assert sweep.times == (None if times is None else pytest.approx(times))


@pytest.mark.parametrize("size", [1.0, 25.4 / 96])
def test_a_loaders_default_pixel_size_is_never_believed(scene, size):
    sequence = add_frames(scene, FRAMES, np.diag([-size, -size, 1, 1]))
    assert sweep_from_node(sequence).spacing is None
    assert_is_the_clean_sweep(sweep_from_node(sequence, spacing=PIXEL))


def test_a_parent_transform_may_give_the_pixel_size(scene):
    sequence = add_frames(scene, FRAMES, NO_PIXEL_SIZE)
    proxy = add_browser(scene, sequence).GetProxyNode(sequence)
    add_transform(scene, np.diag([*PIXEL, 0.1, 1]), proxy)
    assert_is_the_clean_sweep(sweep_from_node(sequence))
    add_warp(scene, proxy)
    with pytest.raises(InputError, match="not linear"):
        sweep_from_node(sequence)


def test_a_range_keeps_the_frames_numbers(scene):
    sweep = sweep_from_node(add_frames(scene, FRAMES), start=2, stop=5)
    assert np.array_equal(sweep.frames, FRAMES[2:5])
    assert list(sweep.numbers) == [2, 3, 4]


@pytest.mark.parametrize(
    ("odd_one", "message"),
    [
        (lambda: volume_node(noise(1, (22, 24))), "differ in size: frame 4"),
        (lambda: volume_node(noise(1, dtype=np.uint16)), "Frame 4 holds uint16"),
        (lambda: volume_node(FRAMES[:1], AS_DICOM @ np.diag([2, 2, 1, 1])), "zoom changes at frame 4"),
        (slicer.vtkMRMLScalarVolumeNode, "Frame 4 holds no image"),
    ],
)
def test_an_odd_frame_is_named_and_a_range_avoids_it(scene, odd_one, message):
    items = [volume_node(frame[None]) for frame in FRAMES]
    items[4] = odd_one()
    sequence = add_sequence(scene, items)
    with pytest.raises(InputError, match=message):
        sweep_from_node(sequence)
    assert len(sweep_from_node(sequence, stop=4)) == 4


def test_nodes_that_hold_no_sweep_are_refused_with_the_cause(scene):
    two = add_browser(scene, add_frames(scene, FRAMES), add_frames(scene, FRAMES))
    for node, message in [
        (None, "must be a sequence"),
        (add_sequence(scene, []), "no frames"),
        (add_sequence(scene, [slicer.vtkMRMLLinearTransformNode()]), "does not hold images"),
        (add_sequence(scene, [volume_node(FRAMES)]), "holds 3D volumes"),
        (add_browser(scene), "no sequence of images"),
        (two, "several sequences"),
        (slicer.vtkMRMLScalarVolumeNode(), "holds no image"),
    ]:
        with pytest.raises(InputError, match=message):
            sweep_from_node(node)


def test_a_file_that_slicer_loads_gives_what_read_sweep_gives(workspace, tmp_path):
    file = tmp_path / "sweep.seq.nrrd"
    write_sweep(Sweep(FRAMES, PIXEL, np.arange(6) / 20), file)
    sweep = sweep_from_node(workspace.logics["Sequences"].AddSequence(str(file)))
    assert_is_the_clean_sweep(sweep)
    assert sweep.times == pytest.approx(read_sweep(file).times)


@pytest.mark.parametrize("times", [None, np.arange(6) / 30, np.array([0, 0, 1, 1, 2, 2.0])])
def test_an_opened_sweep_keeps_every_frame_and_its_probe_through_a_save(scene, reopen, times):
    completed(adding_sweep(scene, Sweep(FRAMES, PIXEL, times, probe="L14-5", frequency=7.5), "Sweep"))
    sweep = sweep_from_node(reopen().GetFirstNodeByClass("vtkMRMLSequenceNode"))
    assert_is_the_clean_sweep(sweep)
    assert (sweep.probe, sweep.frequency) == ("L14-5", 7.5)


def test_a_file_names_its_node_without_the_suffixes():
    assert [name_of(file) for file in ("a/leg.igs.mha", "left.carotid.mp4", "1.2.840")] == [
        "leg",
        "left.carotid",
        "1.2.840",
    ]
