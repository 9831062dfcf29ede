import numpy as np
import pytest
from PIL import Image, ImageDraw

from FreehandSpeckleTrackingLib import Sweep, compound
from FreehandSpeckleTrackingLib.simulation import stage_path
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.region_detection.test_region import BOX, CURVED, through_jpeg
from Testing.FreehandSpeckleTracking.screens import fan_mask, in_box, speckle, write

NAME = "FAMILY^GIVEN 1957-03-02 MRN 0048211 WARD 7 BED 12"
SPECKLE = speckle(gain=110)
SCREENS = [lambda frames: in_box(frames, BOX), lambda frames: frames * fan_mask(CURVED)]


def covered(frames, lines, level=255, size=12):
    """Write `lines` of text across the frames, and return where."""
    tops = 30 + np.arange(lines) * (size + 1)
    return np.any([write(frames, (0, int(top)), NAME * 2, level, size) for top in tops], axis=0)


def write_smoothly(frames, xy):
    ink = Image.new("L", frames.shape[:0:-1])
    ImageDraw.Draw(ink).text(xy, NAME, fill=255, font_size=14)
    opacity = np.array(ink) / 255
    frames[:] = frames + (255 - frames) * opacity
    return opacity > 0.5


@pytest.mark.parametrize("count", [1, 2, 4, 24])
@pytest.mark.parametrize(("lines", "level", "size"), [(1, 255, 12), (5, 255, 12), (9, 220, 12), (3, 255, 36)])
def test_any_amount_of_text_is_masked_in_any_number_of_frames(count, lines, level, size):
    frames = SPECKLE[:count].copy()
    inked = covered(frames, lines, level, size)
    mask = Sweep(frames, 0.2).region.mask
    assert not (mask & inked).any()
    assert mask[40 + lines * (size + 1) :].mean() > 0.98


@pytest.mark.parametrize("count", [3, 24])
@pytest.mark.parametrize("shape", SCREENS, ids=["box", "fan"])
@pytest.mark.parametrize("store", [np.asarray, through_jpeg])
def test_much_text_is_masked_on_a_screen_and_in_lossy_frames(count, shape, store):
    frames = shape(SPECKLE[:count])
    inked = covered(frames, 6) | write_smoothly(frames, (10, 180))
    mask = Sweep(store(frames), 0.2).region.mask
    assert mask[inked].mean() < 0.01
    assert mask[125:170, 120:200].all()


def test_black_text_is_masked():
    frames = SPECKLE.copy()
    inked = covered(frames, 2, level=0)
    assert not (Sweep(frames, 0.2).region.mask & inked).any()


def test_text_stays_out_of_the_volume_of_a_recording_that_is_mostly_frozen():
    frames = SPECKLE[np.r_[[0] * 100, 0:6, [5] * 100]]
    covered(frames, 5)
    assert compound(Sweep(frames, 0.2), stage_path(len(frames), 0.05), mode="maximum").array.max() < 200


def test_a_picture_that_is_nearly_all_text_is_refused():
    frames = SPECKLE.copy()
    covered(frames, 16)
    with pytest.raises(InputError, match="Text or graphics cover"):
        _ = Sweep(frames, 0.2).region


@pytest.mark.parametrize("still", [slice(0, 80), slice(160, None)])
def test_tissue_that_stands_still_is_neither_border_nor_ink(still):
    frames = in_box(SPECKLE, BOX)
    frames[:, still] = frames[0, still]
    region = Sweep(frames, 0.2).region
    assert region.box == BOX
    assert region.valid.mean() > 0.99
