import io
import json

import numpy as np
import pytest
from PIL import Image

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.files.recordings import example_cine
from Testing.FreehandSpeckleTracking.screens import SHAPE, a_fan, clock, fan_mask, in_box, speckle, write

SPECKLE = speckle()
BOX = (60, 20, 262, 230)
CURVED = a_fan((160, -80), (100, 300), 25)
FANS = {
    "apex above the frame": CURVED,
    "cut by the sides": a_fan((160, -20), (40, 250), 50),
    "sector": a_fan((160, 10), (0, 210), 40),
    "endocavitary": a_fan((160, 20), (25, 200), 75),
    "nearly linear": a_fan((160, -500), (520, 730), 8),
}


def annotate(frames):
    inked = write(frames, (5, 3), "Patient 0001") | write(frames, (120, 60), "LIVER")
    inked |= write(frames, (150, 190), clock) | write(frames, (265, 100), clock)
    frames[:, 30:220:20, 250:256] = 220
    inked[30:220:20, 250:256] = True
    return inked


def through_jpeg(frames):
    files = [io.BytesIO() for _ in frames]
    for frame, file in zip(frames, files, strict=True):
        Image.fromarray(frame).save(file, "JPEG", quality=75)
    return np.array([Image.open(file) for file in files])


def region_of(frames, spacing=0.2, **options):
    return Sweep(frames, spacing, **options).region


def assert_is_fan(found, fan):
    assert np.allclose(found.apex, fan.apex, atol=0.5)
    assert np.allclose(found.angles, fan.angles, atol=np.radians(0.3))


@pytest.mark.parametrize("count", [1, 2, 5, 24])
def test_an_image_without_a_border_is_used_whole(count):
    assert region_of(SPECKLE[:count]).mask.all()


@pytest.mark.parametrize("border", [0, 40])
def test_borders_captions_rulers_and_clocks_are_left_out(border):
    frames = in_box(SPECKLE, BOX, border)
    inked = annotate(frames)
    region = region_of(frames)
    assert (region.box, region.fan) == (BOX, None)
    assert not (region.mask & inked).any()
    assert region.valid.mean() > 0.92


@pytest.mark.parametrize(
    "spoil",
    [
        through_jpeg,
        lambda frames: (frames * 0.9 + np.random.default_rng(0).normal(10, 1.5, frames.shape)).astype(
            np.uint8
        ),
        lambda frames: frames.astype(np.uint16) * 16,
        lambda frames: frames / 255 - 1,
        lambda frames: np.repeat(frames[:8], 4, axis=0),
    ],
    ids=["JPEG", "frame grabber's noise", "12 bits", "negative floats", "repeated frames"],
)
def test_the_way_frames_are_stored_does_not_move_the_region(spoil):
    frames = in_box(SPECKLE, BOX)
    inked = write(frames, (120, 60), "LIVER")
    region = region_of(spoil(frames))
    assert (region.box, region.fan) == (BOX, None)
    assert region.mask[inked].mean() < 0.1


@pytest.mark.parametrize("fan", FANS.values(), ids=FANS)
def test_a_fan_is_found(fan):
    frames = SPECKLE * fan_mask(fan)
    inked = annotate(frames)
    region = region_of(frames)
    assert_is_fan(region.fan, fan)
    assert np.allclose(region.fan.radii, fan.radii, atol=0.8)
    assert not (region.mask & inked).any()
    assert (region.mask & ~fan_mask(fan)).sum() < 0.002 * region.mask.sum()


@pytest.mark.parametrize(
    "spoil",
    [
        through_jpeg,
        lambda frames: np.clip(frames - np.linspace(0, 260, 240)[:, None], 0, 255).astype(np.uint8),
        lambda frames: np.repeat(frames[:1], 30, axis=0),
        lambda frames: in_box(frames, (70, 0, 250, 200)),
    ],
    ids=["JPEG", "dark depths", "never moves", "cut by a window"],
)
def test_a_spoiled_fan_keeps_its_geometry_and_its_calibration(spoil):
    frames = SPECKLE * fan_mask(CURVED)
    region = region_of(spoil(frames))
    assert_is_fan(region.fan, CURVED)
    assert region_of(frames).mismatch(region) is None


def test_a_fan_with_oblong_pixels_is_round_in_millimetres():
    spacing = (0.2, 0.16)
    assert_is_fan(region_of(SPECKLE * fan_mask(CURVED, spacing=spacing), spacing).fan, CURVED)


def test_a_box_inside_a_fan_still_follows_the_beams():
    region = region_of(SPECKLE * fan_mask(CURVED), box=(120, 60, 200, 200))
    assert region.box == (120, 60, 200, 200)
    assert_is_fan(region.fan, CURVED)


def test_skin_that_curves_away_from_a_flat_probe_is_no_fan():
    rows, cols = np.indices(SHAPE)
    for radius in (250, 500, 1000):
        assert region_of(SPECKLE * (np.hypot(cols - 160, rows - 5 - radius) < radius)).fan is None


def test_saturated_bone_and_a_wire_are_not_taken_for_captions():
    rows, cols = np.indices(SHAPE)
    bone = 250 * np.exp(-(((np.hypot(cols - 160, rows - 220) - 70) / 4) ** 2))
    wire = 250 * np.exp(-(((cols - 80) / 4) ** 2) - ((rows - 60) / 2) ** 2)
    assert region_of(np.clip(SPECKLE * 0.7 + bone + wire, 0, 255).astype(np.uint8)).mask.all()


def test_drawn_shapes_on_a_plain_ground_are_all_kept():
    k, j, i = np.indices((24, 80, 120))
    blobs = sum(200 * np.exp(-((k - 12) ** 2 + (j - 40) ** 2 + (i - x) ** 2) / 50) for x in (30, 90))
    assert region_of(blobs.astype(np.uint8)).mask.all()


def test_a_fan_is_rectified_along_its_beams():
    region = Region(SHAPE, (0.2, 0.2), (0, 0, 320, 240), CURVED)
    rows, cols = np.indices(SHAPE)
    radius, _ = CURVED.to_polar(cols * 0.2, rows * 0.2)
    beams = np.indices(region.shape)
    assert np.abs(region.rectify(radius) - (20 + 0.2 * beams[0]))[region.valid].max() < 0.01
    assert np.allclose(region.from_mm(region.to_mm(*beams)), beams)
    assert region.valid.mean() > 0.97


def test_a_stored_region_has_the_same_beam_space():
    region = region_of(SPECKLE * fan_mask(CURVED))
    stored = Region.from_dict(json.loads(json.dumps(region.to_dict())))
    assert np.array_equal(stored.rectify(SPECKLE[0]), region.rectify(SPECKLE[0]))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (Sweep(in_box(SPECKLE, BOX), 0.25), "depth or zoom"),
        (Sweep(SPECKLE[:, :200], 0.2), "320 x 200 pixels"),
        (Sweep(in_box(SPECKLE, (85, 20, 237, 230)), 0.2), "another width"),
        (Sweep(SPECKLE * fan_mask(CURVED), 0.2), "is a fan, not a rectangle"),
    ],
)
def test_another_geometry_is_named(other, cause):
    assert cause in region_of(in_box(SPECKLE, BOX)).mismatch(other.region)


def test_a_shadowed_side_or_depth_is_the_same_geometry():
    calibrated, shadowed = region_of(in_box(SPECKLE, BOX)), region_of(in_box(SPECKLE, (100, 20, 262, 150)))
    assert calibrated.mismatch(shadowed) is None
    assert calibrated.covered_by(shadowed).sum() == 162 * 130


@pytest.mark.parametrize("frame", [1, 9, 14, 23])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (in_box(SPECKLE, BOX), in_box(SPECKLE, (80, 20, 242, 230))),
        (SPECKLE * fan_mask(CURVED), SPECKLE * fan_mask(a_fan((160, -60), (80, 280), 25))),
    ],
    ids=["linear", "fan"],
)
def test_a_depth_change_is_refused_at_its_frame(before, after, frame):
    sweep = Sweep(np.r_[before[:frame], after[frame:]], 0.2, first_frame=100)
    with pytest.raises(InputError, match=f"changes at frame {100 + frame}"):
        _ = sweep.region


def test_lifting_the_probe_is_no_depth_change():
    assert region_of(np.r_[in_box(SPECKLE, BOX)[:14], in_box(SPECKLE, (60, 20, 262, 30))[14:]]).box == BOX


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("leg-short.igs.mha", (0, 0, 475, 300)),
        ("leg-dropout-b.igs.mha", (0, 0, 475, 300)),
        ("BoneUltrasound_L14.igs.mha", (176, 0, 643, 616)),
        ("SpinePhantomFreehand.igs.mha", (187, 12, 632, 602)),
        ("clarius-ocular.mp4", (262, 85, 1018, 876)),
    ],
)
def test_real_linear_probes_fill_their_boxes(real_data, name, box):
    region = read_sweep(real_data / "ultrasound" / name, spacing=0.1).region
    assert region.fan is None
    assert np.allclose(region.box, box, atol=2)
    assert region.valid.mean() > 0.98


def test_both_halves_of_a_real_curved_sweep_give_one_fan(real_data):
    sweep = read_sweep(real_data / "ultrasound" / "liver-fan.nrrd")
    first, second = sweep.part(0, 30).region, sweep.part(30).region
    assert np.allclose(np.degrees(first.fan.angles), (-30, 30), atol=1)
    assert np.allclose(first.fan.apex, second.fan.apex, atol=1)


def test_the_sector_of_a_cardiac_cine_is_found_among_its_menus():
    region = read_sweep(example_cine(), spacing=1.02).region
    assert np.allclose(np.degrees(region.fan.angles), (-42, 42), atol=2)
    assert not region.mask[210:].any() and not region.mask[:, 302:].any()


@pytest.mark.parametrize("fan", [CURVED, a_fan((160, -40), (70, 270), 35)])
def test_a_fan_with_dark_sides_is_found_from_its_face(fan):
    rows, cols = np.indices(SHAPE)
    radius, angle = fan.to_polar(cols * 0.2, rows * 0.2)
    lit = (radius < fan.radii[0] + 3) | (np.abs(angle) < (0.6 + 0.1 * np.sin(radius)) * fan.angles[1])
    found = region_of(SPECKLE * (fan_mask(fan) & lit)).fan
    assert np.allclose(found.apex, fan.apex, atol=1)
    assert np.allclose(found.angles, fan.angles, atol=np.radians(2))


def test_echoes_too_few_to_show_a_shape_suit_the_fan_that_holds_them():
    rows, cols = np.indices(SHAPE)
    blob = region_of(SPECKLE * (np.hypot(cols - 160, rows - 130) + 9 * np.sin(rows / 7) < 60))
    assert blob.fan is None
    assert region_of(SPECKLE * fan_mask(CURVED)).mismatch(blob) is None


def test_every_part_of_the_dark_real_phantom_gives_one_fan_even_from_its_first_frame(real_data):
    sweep = read_sweep(real_data / "ultrasound" / "kidney" / "frames.nrrd", spacing=0.3188)
    halved = Sweep(sweep.frames[:49, ::2, ::2], 2 * 0.3188)
    for part in (halved, *(sweep.part(start, start + count) for start in (0, 100, 245) for count in (1, 49))):
        assert np.allclose(part.region.fan.apex, sweep.region.fan.apex, atol=1.5)
        assert np.allclose(np.degrees(part.region.fan.angles), (-30, 30), atol=1.5)


@pytest.mark.parametrize("stride", [1, 6])
def test_bone_shadow_in_the_real_knee_is_part_of_the_image(real_data, stride):
    knee = read_sweep(real_data / "ultrasound" / "knee" / "pictures", spacing=0.042, start=396, stop=406)
    for count in (1, 10):
        assert region_of(knee.frames[:count, ::stride, ::stride], 0.042 * stride).mask.mean() > 0.99


def test_a_round_dent_in_the_top_of_a_rectangle_is_no_face():
    rows, cols = np.indices(SHAPE)
    assert region_of(SPECKLE * (np.hypot(cols - 160, rows + 6) > 18)).fan is None
