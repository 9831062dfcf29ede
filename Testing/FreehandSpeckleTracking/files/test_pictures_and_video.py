import sys
from fractions import Fraction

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


def test_pictures_keep_their_own_numbers_across_gaps(tmp_path):
    for number, frame in zip((3, 4, 7, 8, 9, 12), FRAMES, strict=True):
        Image.fromarray(frame).save(tmp_path / f"2024 capture{number}.png")
    sweep, part = read_sweep(tmp_path), read_sweep(tmp_path, start=2, stop=6)
    assert np.array_equal(sweep.frames, FRAMES) and sweep.numbers.tolist() == [3, 4, 7, 8, 9, 12]
    assert np.array_equal(part.frames, FRAMES[2:4]) and part.numbers.tolist() == [7, 8]
    assert (part.numbered_from, part.later_frames) == (3, 4)


def test_a_range_of_every_fifth_picture_counts_pictures(tmp_path):
    for place, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(tmp_path / f"{10 + 5 * place}.png")
    part = read_sweep(tmp_path, start=1, stop=4)
    assert np.array_equal(part.frames, FRAMES[1:4]) and part.numbers.tolist() == [15, 20, 25]


@pytest.mark.parametrize("first", [0, 1_700_000_000_000])
def test_milliseconds_in_names_are_not_taken_for_numbers(tmp_path, first):
    for time, frame in zip((0, 33, 67, 100, 133, 167), FRAMES, strict=True):
        Image.fromarray(frame).save(tmp_path / f"{first + time}.png")
    assert read_sweep(tmp_path).numbers.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_turn_that_a_photo_viewer_stored_is_applied(tmp_path):
    (exif := Image.Exif())[0x0112] = 3
    Image.fromarray(FRAMES[0, ::-1, ::-1]).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert np.abs(read_sweep(tmp_path / "a.jpg").frames[0] - FRAMES[0].astype(int)).mean() < 1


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


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_video_is_turned_and_mirrored_as_a_player_shows_it(tmp_path, turns, mirrored):
    pytest.importorskip("av")

    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    shown = np.rot90(FRAMES, turns, (1, 2))[..., :: -1 if mirrored else 1]
    assert np.array_equal(
        read_sweep(write_video(tmp_path / "a.mov", codec="png", prepare=prepare)).frames, shown
    )


def test_oblong_video_pixels_are_made_square_unless_both_sizes_are_given(tmp_path):
    pytest.importorskip("av")

    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    ramp = np.broadcast_to(np.arange(56, dtype=np.uint8) * 3, FRAMES.shape).copy()
    path = write_video(tmp_path / "a.mov", ramp, "png", prepare=prepare)
    sweep = read_sweep(path, spacing=0.1)
    assert sweep.frames.shape == (6, 40, 84) and sweep.spacing == (0.1, 0.1)
    assert np.abs(sweep.frames[0, 0] - (np.arange(84) * 2 - 0.5)).max() <= 0.5
    assert np.array_equal(read_sweep(path, spacing=(0.15, 0.1)).frames, ramp)


def test_an_interlaced_frame_shows_one_moment(tmp_path):
    pytest.importorskip("av")

    def prepare(stream):
        stream.codec_context.options = {"flags": "+ildct+ilme", "qmax": "2"}

    woven = np.full((6, 48, 64), 60, np.uint8)
    woven[:, 1::2] = 200
    frames = read_sweep(write_video(tmp_path / "a.mpg", woven, "mpeg2video", "yuv420p", prepare)).frames
    assert frames.shape[:3] == woven.shape and np.abs(frames.astype(int) - 60).max() < 6


def test_video_without_its_reader_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "a.mp4").touch()
    assert lacks_video_reader(tmp_path / "a.mp4") and not lacks_video_reader(tmp_path / "a.dcm")
    with pytest.raises(InputError, match="pip install av"):
        read_sweep(tmp_path / "a.mp4")
