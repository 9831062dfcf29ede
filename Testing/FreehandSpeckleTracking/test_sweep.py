import numpy as np
import pytest

from FreehandSpeckleTrackingLib import Sweep
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.screens import speckle

FRAMES = speckle(6, (64, 80))
STILL = np.tile(np.eye(4), (6, 1, 1))


def test_frames_are_not_copied_and_one_pixel_size_serves_both_axes():
    sweep = Sweep(FRAMES, 0.2)
    assert sweep.frames is FRAMES
    assert sweep.spacing == (0.2, 0.2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frames": []}, "no frames"),
        ({"frames": [FRAMES[0], FRAMES[1, :50]]}, "differ in size"),
        ({"frames": FRAMES[0]}, "must have shape"),
        ({"frames": FRAMES[:, :4]}, "too small"),
        ({"frames": FRAMES * 1j}, "real numbers"),
        ({"frames": np.broadcast_to(FRAMES[0], (20_001, 64, 80))}, "limit of 20,000"),
        ({"spacing": (0, 0.1)}, "pixel size"),
        ({"spacing": np.nan}, "pixel size"),
        ({"spacing": "wide"}, "pixel size"),
        ({"times": [0, 1]}, "2 times for 6 frames"),
        ({"times": [0, 1, 2, 1, 4, 5]}, "backwards after frame 2"),
        ({"poses": STILL[:5]}, "5 poses for 6 frames"),
        ({"poses": STILL * (0.1, 0.1, 1, 1)}, "not rigid"),
        ({"poses": STILL * (-1, 1, 1, 1)}, "not rigid"),
        ({"box": (0, 0, 81, 64)}, "not within"),
        ({"box": (40, 0, 20, 64)}, "at least 16"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        Sweep(**{"frames": FRAMES, "spacing": 0.2, **change})


def test_an_unknown_pixel_size_is_asked_for():
    with pytest.raises(InputError, match="Enter the pixel size"):
        _ = Sweep(FRAMES, None).region


def test_a_part_keeps_the_numbers_of_the_recording():
    part = Sweep(FRAMES, 0.2, np.arange(6), STILL, first_frame=10, skipped=(11, 14)).part(1, 5)
    assert part.numbers.tolist() == [12, 13, 15, 16]
    assert part.recording_length == 18
    assert part.times.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("tint", [(1, 1, 1), (1.2, 1, 0.6)], ids=["grey", "sepia"])
def test_doppler_colour_is_found_and_a_tint_is_not(tint):
    frames = np.clip(FRAMES[..., None] * tint, 0, 255).astype(np.uint8)
    frames[2, 20:30, 20:40] = 200, 30, 0
    frames[2, 40:46, 50:60] = 0, 60, 220
    sweep = Sweep(frames, 0.2)
    mask = sweep.colour_mask(2)
    assert mask[20:30, 20:40].all() and mask[40:46, 50:60].all()
    assert mask.sum() < 500
    assert sweep.colour_mask(1) is None
    assert np.array_equal(sweep.grey(1), FRAMES[1])


def test_missing_pixels_read_as_zero_and_stay_missing_in_the_input():
    frames = FRAMES.astype(np.float32)
    frames[:, :5] = np.nan
    assert not Sweep(frames, 0.2).grey(0)[:5].any()
    assert np.isnan(frames[:, :5]).all()
