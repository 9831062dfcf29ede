"""The simulator against closed forms of speckle theory."""

from dataclasses import replace

import numpy as np
import pytest

from FreehandSpeckleTrackingLib.simulation import Layer, Probe, Tissue, bone, cyst
from FreehandSpeckleTrackingLib.simulation.beams import Beamformer
from ImagePoseLib.rigid import rigid_matrix

EVEN_BEAM = Probe(shape=(200, 200), lateral_spread=1, elevational_spread=1)
STILL = np.eye(4)


def beams_of(probe=EVEN_BEAM, seed=0, **tissue):
    return Beamformer(probe, Tissue(**tissue), np.random.default_rng(seed))


def moved(translation=(0, 0, 0), degrees=(0, 0, 0), about=(0, 0, 0)):
    pose = rigid_matrix(translation, np.radians(degrees))
    pose[:3, 3] += about - pose[:3, :3] @ about
    return pose


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def correlation_after(beams, motion, part=np.s_[:], start=STILL):
    starts = [start @ moved((0, 0, 5 * k)) for k in range(20)]
    pairs = np.array([[beams.intensity(pose)[part] for pose in (at, at @ motion)] for at in starts])
    return correlation(pairs[:, 0], pairs[:, 1])


@pytest.mark.parametrize("probe", [Probe(), Probe(fan_angle=60, fan_radius=8, curvature=0.7)])
def test_the_phantom_has_exponential_intensity_of_mean_one_at_every_depth(probe):
    beams = beams_of(probe)
    intensity = np.array([beams.intensity(moved((0, 0, 3 * k))) for k in range(8)])
    for band in np.array_split(intensity, 3, axis=1):
        assert band.mean() == pytest.approx(1, abs=0.06)
        assert band.std() / band.mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("axis, width", [(0, 0.3), (1, 0.15), (2, 0.45)])
@pytest.mark.parametrize("start", [STILL, moved((5, -40, 9), (50, -70, 20))])
def test_moving_one_width_along_any_axis_from_any_pose_leaves_a_correlation_of_exp_minus_half(
    axis, width, start
):
    motion = moved(width * np.eye(3)[axis])
    assert correlation_after(beams_of(), motion, start=start) == pytest.approx(np.exp(-0.5), abs=0.025)


def test_elevational_correlation_follows_the_beams_width_at_each_depth():
    probe = Probe(shape=(200, 200), focus=0.1)
    beams = beams_of(probe)
    for rows in (np.s_[5:35], np.s_[170:]):
        expected = np.exp(-0.5 * (0.5 / probe.elevational_width_at(beams.depths[rows])) ** 2).mean()
        assert correlation_after(beams, moved((0, 0, 0.5)), rows) == pytest.approx(expected, abs=0.04)


def test_a_gaussian_beams_curved_wavefronts_keep_its_speckle_as_short_as_at_the_focus():
    beams = beams_of(Probe(shape=(200, 200), focus=0.1, curvature=1))
    assert correlation_after(beams, moved((0, 0, 0.45)), np.s_[150:]) == pytest.approx(np.exp(-0.5), abs=0.04)


@pytest.mark.parametrize("axis, width, columns", [(0, 0.45, np.s_[:]), (2, 0.3, np.s_[85:115])])
def test_tilt_and_roll_decorrelate_at_the_pivot_through_the_carriers_phase(axis, width, columns):
    motion = moved(degrees=2 * np.eye(3)[axis], about=(12.5, 12.5, 0))
    expected = np.exp(-0.5 * (EVEN_BEAM.wavenumber * np.radians(2) * width) ** 2)
    assert correlation_after(beams_of(), motion, np.s_[85:115, columns]) == pytest.approx(expected, abs=0.05)


def test_a_shift_in_the_plane_moves_a_linear_probes_speckle_without_changing_it():
    beams = beams_of()
    shifted = beams.intensity(moved((5 * 0.125, 3 * 0.125, 0)))
    assert correlation(beams.intensity(STILL)[3:, 5:], shifted[:-3, :-5]) > 0.999


def test_a_fan_turned_about_its_apex_sees_the_same_speckle_on_other_beams():
    probe = Probe(shape=(160, 200), fan_angle=60, fan_radius=8)
    beams = beams_of(probe)
    angle = np.degrees(10 * np.diff(beams.places)[0] / probe.fan_radius)
    turned = beams.intensity(moved(degrees=(0, 0, -angle), about=(probe.face[0], probe.face[1] - 8, 0)))
    assert correlation(beams.intensity(STILL)[:, 10:], turned[:, :-10]) > 0.999


def test_a_probe_that_returns_sees_the_same_scatterers():
    beams = beams_of(sparse_share=0.5, texture=3)
    first, away, back = (beams.intensity(moved((0, 0, z))) for z in (0, 300, 0))
    assert abs(correlation(np.log(first), np.log(away))) < 0.1
    np.testing.assert_allclose(back, first, rtol=1e-2, atol=1e-4)


def test_sparse_scatterers_raise_the_contrast_but_not_the_brightness():
    beams = beams_of(sparse_share=0.7, sparse_density=0.5)
    intensity = np.array([beams.intensity(moved((0, 0, 3 * k))) for k in range(4)])
    assert intensity.mean() == pytest.approx(1, abs=0.1)
    assert intensity.std() > 2


def test_a_bright_layer_stays_correlated_far_beyond_the_beam():
    assert correlation_after(beams_of(layers=(Layer(12, waviness=0),)), moved((0, 0, 2.5))) > 0.3


def test_a_mirror_echo_fades_when_the_probe_tilts():
    beams = beams_of(layers=(Layer(12.5, echo=1, specular=10, waviness=0),))
    square, tilted = (
        beams.intensity(moved(degrees=(a, 0, 0), about=(0, 12.5, 0)))[100].mean() for a in (0, 6)
    )
    assert square == pytest.approx(101, rel=0.1)
    assert tilted < 3


def test_bone_casts_a_shadow_and_gel_is_silent():
    intensity = beams_of(inclusions=(bone((12.5, 14, 0), 4),), gel_gap=2).intensity(STILL)
    assert intensity[130:, 85:115].max() < 1e-3
    assert intensity[130:, :50].mean() > 0.8
    assert intensity[:15].max() == 0


def test_the_dark_part_of_a_scan_has_the_cysts_volume():
    hole = cyst((12, 12, 0), (6, 4, 5))
    beams = beams_of(inclusions=(replace(hole, attenuation=0, echo=0),))
    missing = sum(
        (1 - beams.intensity(moved((0, 0, z)))[55:137, 38:154]).sum() for z in np.arange(-6, 6.1, 0.5)
    )
    assert missing * 0.125**2 * 0.5 / 1000 == pytest.approx(hole.volume, rel=0.05)
    assert hole.contains([(17.9, 12, 0), (12, 16.1, 0)]).tolist() == [True, False]


@pytest.mark.parametrize("band_limited, between_neighbours", [(False, 0.0), (True, 0.92)])
def test_noise_has_its_stated_power_and_texture_and_is_new_in_each_frame(band_limited, between_neighbours):
    beams = beams_of(replace(EVEN_BEAM, noise=0.5, noise_growth=0, band_limited_noise=band_limited), echo=0)
    first, second = beams.intensity(STILL), beams.intensity(STILL)
    assert first.mean() == pytest.approx(0.25, rel=0.06)
    assert correlation(first[:, 1:], first[:, :-1]) == pytest.approx(between_neighbours, abs=0.03)
    assert abs(correlation(first, second)) < 0.06
