import numpy as np
import pytest

from FreehandSpeckleTrackingLib.simulation import (
    Compression,
    Layer,
    Probe,
    Pulsation,
    Sliding,
    Tissue,
    simulate,
    stage_path,
    turning_path,
    vessel,
)
from ImagePoseLib import InputError
from ImagePoseLib.rigid import transform_points

PROBE, STILL = Probe(shape=(128, 128)), stage_path(2, 0)


def frames(motion, tissue=None):
    return simulate(PROBE, tissue or Tissue(), STILL, motions=[motion]).frames.astype(float)


def test_compression_brings_a_layer_nearer():
    profiles = frames(Compression([0, 0.1]), Tissue(layers=(Layer(12, echo=10, waviness=0),))).mean(axis=2)
    assert profiles.argmax(axis=1) * 0.125 == pytest.approx([12, 10.8], abs=0.3)


def test_a_sliding_layer_shows_what_the_probe_would_see_further_back():
    slid = frames(Sliding([0, 3], depth=6))
    moved = simulate(PROBE, Tissue(), stage_path(2, -3)).frames
    assert np.abs(slid[1, :35] - slid[0, :35]).mean() < 0.5
    assert np.abs(slid[1, 60:] - moved[1, 60:]).mean() < 0.5


def test_a_pulse_widens_its_artery():
    images = frames(Pulsation([0, 0.5], (8, 8), 3), Tissue(inclusions=(vessel((8, 8, 0), 3),)))
    wall = np.hypot(*(np.indices((128, 128)) * 0.125 - 8))
    profiles = [
        [image[np.abs(wall - radius) < 0.1].mean() for radius in np.arange(2, 5, 0.1)] for image in images
    ]
    assert np.diff(np.argmax(profiles, axis=1)) * 0.1 == pytest.approx(0.5, abs=0.15)


def test_a_motion_needs_an_amount_for_each_frame():
    with pytest.raises(InputError, match="amounts"):
        frames(Compression([0, 0.1, 0.2]))


def test_a_spin_leaves_the_central_beam_in_place():
    beam = np.array([(PROBE.face[0], 10, 0), (PROBE.face[0] - 10, 10, 0)])
    moved = transform_points(turning_path(5, 0, spin=30, probe=PROBE)[-1], beam)
    assert np.allclose(moved[0], beam[0]) and moved[1, 2] == pytest.approx(5)


def test_averaging_the_envelope_fills_in_the_nulls():
    probe = Probe(shape=(128, 128), envelope_averaging=0.7)
    first, *_, last = simulate(probe, Tissue(), stage_path(8, 1)).frames
    assert last.std() < 0.6 * first.std() and last.mean() > first.mean()
