from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.report import inspect
from FreehandSpeckleTrackingLib.report.frames import frame_picture


def test_a_turn_a_rest_and_lost_contact_end_the_stretches(a_sweep):
    order = np.r_[0:60, 58:20:-1, [21] * 30, 20:0:-1]
    frames = np.concatenate([a_sweep.frames[order], np.zeros_like(a_sweep.frames[:20])])
    found = inspect(Sweep(frames, a_sweep.spacing))
    assert np.abs(np.subtract(found.stretches, [(0, 59), (60, 97), (127, 147)])).max() <= 4
    assert f"frames 0 to {found.stretches[0][1]}," in found.lines()[-1]


def test_noise_is_not_worth_tracking():
    noise = np.random.default_rng(0).integers(40, 200, (30, 120, 120), np.uint8)
    found = inspect(Sweep(noise, (0.1, 0.1)))
    assert found.lines()[-1].startswith("No stretch is worth tracking")
    assert np.ptp(found.picture()) == 255


def test_the_knees_strokes_are_found(real_data):
    found = inspect(read_sweep(real_data / "ultrasound/knee/pictures", spacing=38 / 900, start=260, stop=365))
    assert np.abs(np.subtract(found.stretches[:3], [(268, 300), (300, 337), (337, 358)]))[:, 1].max() <= 4


def test_a_frames_picture_shows_nothing_outside_the_image_region(a_sweep):
    boxed = replace(a_sweep.part(0, 20), box=(20, 20, 150, 140))
    captioned = boxed.frames.copy()
    captioned[:, :15, ::2] = 255
    assert frame_picture(replace(boxed, frames=captioned), 3) == frame_picture(boxed, 3)
