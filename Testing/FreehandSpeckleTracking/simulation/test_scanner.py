from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from FreehandSpeckleTrackingLib import samples
from FreehandSpeckleTrackingLib.simulation import (
    Probe,
    Tissue,
    freehand_path,
    random_probe,
    random_tissue,
    simulate,
    stage_path,
)
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rotation_vector, transform_points

SMALL = Probe(shape=(64, 80))
PATH = stage_path(12, 0.2)


def frames_of(path=PATH, seed=0, **settings):
    return simulate(replace(SMALL, **settings), Tissue(), path, seed=seed).frames.astype(float)


def test_the_seed_fixes_the_tissue_whatever_the_path():
    assert np.abs(frames_of(PATH[::-1])[::-1] - frames_of()).max() <= 1
    assert np.abs(frames_of(seed=1) - frames_of()).mean() > 10


def test_grey_levels_are_decibels_over_the_dynamic_range():
    dim = simulate(SMALL, Tissue(echo=0.5), PATH).frames
    assert np.median(frames_of() - dim) == pytest.approx(6.02 / 60 * 255, abs=1)


def test_frame_averaging_mixes_in_the_previous_displayed_frame():
    plain, averaged = frames_of(), frames_of(frame_averaging=0.4)
    np.testing.assert_allclose(averaged[1:], 0.6 * plain[1:] + 0.4 * averaged[:-1], atol=1.01)


def test_speckle_reduction_lowers_the_contrast():
    assert frames_of(smoothing=0.3).std() < 0.7 * frames_of().std()


def test_a_repeated_frame_repeats_its_pose_and_leaves_the_callers_path_alone():
    path = stage_path(40, 0.2)
    sweep = simulate(replace(SMALL, repeated_frames=0.3, noise=0.1), Tissue(), path)
    repeats = (sweep.frames[1:] == sweep.frames[:-1]).all(axis=(1, 2))
    assert 5 < repeats.sum() < 20
    np.testing.assert_array_equal(np.diff(sweep.poses[:, 2, 3]) == 0, repeats)
    np.testing.assert_array_equal(path, stage_path(40, 0.2))


def test_the_border_is_black_but_for_its_captions():
    plain, captioned = frames_of(border=12), frames_of(border=12, caption=True)
    assert plain.shape == (12, 88, 104)
    assert plain.sum() == plain[:, 12:-12, 12:-12].sum()
    np.testing.assert_array_equal(captioned[:, 12:-12, 12:-12], plain[:, 12:-12, 12:-12])
    assert captioned[:, :12].max() > 200


def test_a_fan_fills_its_sector_and_nothing_else():
    probe = Probe(shape=(120, 160), fan_angle=60, fan_radius=5)
    lit = simulate(probe, Tissue(), PATH).frames.max(axis=0) > 0
    sector = np.radians(60) / 2 * ((5 + probe.depth) ** 2 - 5**2)
    assert lit.sum() * 0.125**2 == pytest.approx(sector, rel=0.02)


@pytest.mark.parametrize(
    "wrong", [{"axial_width": 0}, {"fan_angle": 170, "fan_radius": 99}, {"lateral_spread": 0.5}]
)
def test_an_impossible_probe_is_refused(wrong):
    with pytest.raises(InputError):
        Probe(**wrong)


@given(st.integers(0, 10_000))
def test_a_freehand_path_keeps_to_its_stated_speed_tilt_and_drift(seed):
    path = freehand_path(150, 0.2, seed=seed)
    face = transform_points(path, [(*Probe().face, 0)])[:, 0]
    np.testing.assert_allclose(path[0], np.eye(4), atol=1e-12)
    assert 0.45 < np.abs(np.diff(face[:, 2]) / 0.2 - 1).max() < 0.501
    np.testing.assert_allclose(np.degrees(np.abs(rotation_vector(path)).max(axis=0)), (3, 3, 1))
    np.testing.assert_allclose(np.abs(face - face[0]).max(axis=0)[:2], (1, 0.5))


@given(st.integers(0, 10_000))
def test_a_freehand_path_can_pause_and_back_up_once(seed):
    paused = freehand_path(150, pauses=2, seed=seed)
    assert (np.abs(np.diff(paused, axis=0)).max(axis=(1, 2)) < 1e-12).sum() == pytest.approx(24, abs=2)
    steps = np.diff(freehand_path(150, reversal=0.2, tilt=0, seed=seed)[:, 2, 3])
    assert np.count_nonzero(np.diff(steps > 0)) == 2
    assert (steps < 0).sum() == pytest.approx(30, abs=1)


@given(st.integers(0, 10_000), st.booleans())
def test_random_probes_see_speckle_in_random_tissues(seed, fan):
    rng = np.random.default_rng(seed)
    probe = random_probe(rng, fan=fan, shape=(64, 64))
    first, second = simulate(probe, random_tissue(rng, probe), stage_path(2, 1.0), seed=seed).frames
    assert np.abs(first.astype(int) - second)[first > 0].mean() > 5


def test_the_sample_sweep_passes_through_the_whole_of_its_cyst():
    sweep = samples.sample_sweep()
    centres = transform_points(np.linalg.inv(sweep.poses), [samples.SAMPLE_CYST.centre])[:, 0]
    assert centres[0, 2] > 8 and centres[-1, 2] < -8
    middle = np.abs(centres[:, 2]).argmin()
    column, row = np.rint(centres[middle, :2] / sweep.spacing).astype(int)
    assert sweep.frames[middle, row - 9 : row + 9, column - 9 : column + 9].mean() < 0.4 * sweep.frames.mean()
