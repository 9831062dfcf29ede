import sys

import numpy as np
import pytest
from PIL import Image

from FreehandSpeckleTrackingLib import read_sweep
from FreehandSpeckleTrackingLib.files.sweeps import lacks_video_reader
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.files.recordings import COLOUR, FRAMES, write_pictures, write_video


@pytest.mark.parametrize("name", ["frame{}.png", "Scan 2 ({}).BMP", "{:05}.tif", "sweep1.{}.png"])
def test_a_folder_is_read_in_natural_order_without_the_files_that_systems_add(tmp_path, name):
    write_pictures(tmp_path, name=name)
    for stray in ("Thumbs.db", "._frame9.png", "notes.txt"):
        (tmp_path / stray).write_text("not a frame")
    sweep = read_sweep(tmp_path)
    assert np.array_equal(sweep.frames, FRAMES) and sweep.spacing is None


def test_times_as_names_are_ordered_by_value(tmp_path):
    for time, frame in zip((0.5, 0.75, 1.0, 1.25, 1.5, 10.0), FRAMES, strict=True):
        Image.fromarray(frame).save(tmp_path / f"{time}.png")
    assert np.array_equal(read_sweep(tmp_path).frames, FRAMES)


def test_16_bits_are_kept(tmp_path):
    deep = FRAMES.astype(np.uint16) * 250
    assert np.array_equal(read_sweep(write_pictures(tmp_path, deep)).frames, deep)


def test_grey_colour_and_transparent_pictures_may_be_mixed(tmp_path):
    with_alpha = np.dstack([COLOUR[2], np.full_like(FRAMES[2], 255)])
    sweep = read_sweep(write_pictures(tmp_path, [FRAMES[0], COLOUR[1], with_alpha, FRAMES[3]]))
    assert np.array_equal(sweep.frames[1:3], COLOUR[1:3])
    assert np.array_equal(sweep.frames[[0, 3], ..., 1], FRAMES[[0, 3]])


def test_the_pages_of_one_file_are_frames(tmp_path):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert np.array_equal(read_sweep(tmp_path / "a.tif", start=2).frames, FRAMES[2:])


def test_frames_of_unequal_size_are_named_and_can_be_cut_off(tmp_path):
    write_pictures(tmp_path, [*FRAMES[:4], FRAMES[4, :30]])
    with pytest.raises(InputError, match="frame 4 has 56 x 30 pixels"):
        read_sweep(tmp_path)
    assert len(read_sweep(tmp_path, stop=4)) == 4


def test_two_series_in_one_folder_are_not_mixed(tmp_path):
    write_pictures(write_pictures(tmp_path), FRAMES[:2], "mask{}.png")
    with pytest.raises(InputError, match="2 of the 8 pictures are named unlike the rest"):
        read_sweep(tmp_path)


def test_two_numbered_sweeps_in_one_folder_are_not_joined(tmp_path):
    write_pictures(write_pictures(tmp_path, name="sweep1_{}.png"), name="sweep2_{}.png")
    with pytest.raises(InputError, match="more than one numbered series"):
        read_sweep(tmp_path)


def test_things_that_are_no_recording_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    for path, cause in (
        (tmp_path, "no series"),
        (tmp_path / "a.txt", "known kind"),
        (tmp_path / "b", "no such"),
    ):
        with pytest.raises(InputError, match=cause):
            read_sweep(path)


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_lossless_video_gives_the_frames_and_their_times(tmp_path, suffix):
    pytest.importorskip("av")
    sweep = read_sweep(write_video(tmp_path / f"é a.{suffix}"), start=1, stop=5)
    assert np.array_equal(sweep.frames, FRAMES[1:5]) and sweep.spacing is None
    assert np.allclose(sweep.times, np.arange(1, 5) / 20)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("mp4", {"codec": "mpeg4", "pixels": "yuv420p", "movflags": "faststart"}), ("avi", {}), ("mkv", {})],
)
def test_truncated_video_is_not_taken_for_a_shorter_sweep(tmp_path, suffix, options):
    pytest.importorskip("av")
    path = write_video(tmp_path / f"a.{suffix}", np.tile(FRAMES, (5, 1, 1)), **options)
    assert len(read_sweep(path)) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        read_sweep(path)


def test_video_without_its_reader_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "a.mp4").touch()
    assert lacks_video_reader(tmp_path / "a.mp4") and not lacks_video_reader(tmp_path / "a.dcm")
    with pytest.raises(InputError, match="pip install av"):
        read_sweep(tmp_path / "a.mp4")
