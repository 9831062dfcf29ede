from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, signal

from FreehandSpeckleTrackingLib import Sweep, Trajectory, calibrate, compound, track
from FreehandSpeckleTrackingLib.settings import PUBLISHED_METHODS
from FreehandSpeckleTrackingLib.simulation import Tissue, freehand_path, simulate, stage_path
from ImagePoseLib import Cancelled, InputError
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.tracking_scores import score
from Testing.FreehandSpeckleTracking.scans import (
    PROBE,
    advance,
    assert_close_and_honest,
    scan,
    selected,
    with_frames,
)


@pytest.mark.parametrize("step", [0.04, 0.15, 0.35])
def test_a_stage_scan_of_tissue_is_placed_to_two_percent(a_calibration, step):
    sweep = scan(stage_path(100, step))
    result = score(track(sweep, a_calibration, direction=1), sweep.poses)
    assert result.gpe < 0.02 * result.path
    assert result.reliable


def test_a_freehand_sweep_is_followed(a_sweep, a_calibration):
    path = track(a_sweep, a_calibration, direction=1)
    assert_close_and_honest(path, a_sweep)
    np.testing.assert_array_equal(path.poses[0], np.eye(4))
    assert path.patch_use.mean(axis=1).min() > 0.5


@pytest.mark.parametrize("hand", [{"reversal": 0.15}, {"pauses": 2}, {"tremor": 0.02}])
def test_reversals_pauses_and_tremor_are_followed(a_calibration, hand):
    sweep = scan(freehand_path(150, 0.17, probe=PROBE, seed=8, **hand))
    assert_close_and_honest(track(sweep, a_calibration, direction=1), sweep)


def test_a_probe_that_turns_round_for_good_is_followed(a_calibration):
    places = np.cumsum(0.16 * np.clip((80 - np.arange(115)) / 5, -1, 1))
    sweep = scan(rigid_matrix(np.outer(places - places[0], (0, 0, 1)), np.zeros((115, 3))))
    assert_close_and_honest(track(sweep, a_calibration, direction=1), sweep)


def test_a_sweep_that_ends_where_it_began_has_no_direction(a_sweep, a_calibration):
    there_and_back = selected(a_sweep, np.r_[0:60, 58:-1:-1])
    path = track(there_and_back, a_calibration, direction=1)
    assert "direction is unclear" in " ".join(path.verdict.reasons)


def test_fanning_about_the_skin_is_measured_as_tilt(a_calibration):
    angles = np.radians(np.linspace(0, 20, 100))
    sweep = scan(rigid_matrix(np.outer(np.arange(100), (0, 0, 0.05)), np.outer(angles, (1, 0, 0))))
    tilt, deviation = (values[-1] for values in track(sweep, a_calibration, direction=1).profile()["tilt"])
    assert abs(tilt - 20) < min(5, 3 * deviation)


def test_a_fan_probe_is_followed():
    fan = {"fan_angle": 60, "fan_radius": 12, "shape": (190, 260)}
    calibration = calibrate(simulate(replace(PROBE, **fan), Tissue(), stage_path(70, 0.1)), step=0.1)
    sweep = scan(freehand_path(110, 0.2, tilt=2, probe=replace(PROBE, **fan), seed=3), **fan)
    assert calibration.region.fan is not None
    assert_close_and_honest(track(sweep, calibration, direction=1), sweep)


def test_half_a_picture_is_followed_within_its_error_bars(a_sweep, a_calibration):
    path = track(with_frames(a_sweep, np.s_[:, :, 88:], 0), a_calibration, direction=1)
    assert_close_and_honest(path, a_sweep, drift=0.12)
    assert not path.patch_use[:, path.patch_centres[:, 0] > 13].any()


def test_frame_averaging_that_the_calibration_lacked_is_undone(a_calibration):
    sweep = scan(stage_path(90, 0.2), frame_averaging=0.5)
    assert track(sweep, a_calibration, direction=1).length.value == pytest.approx(89 * 0.2, rel=0.04)


@pytest.mark.parametrize("step", [0.12, 0.25, 0.4])
@pytest.mark.parametrize("kind", ["before compression", "two frames"])
def test_blending_that_cannot_be_undone_widens_the_error_bars(a_calibration, kind, step):
    sweep = scan(stage_path(70, step))
    if kind == "two frames":
        blended = ndimage.uniform_filter1d(sweep.frames, 2, axis=0)
    else:
        envelope = np.exp(sweep.frames / 37.0)
        blended = 37 * np.log(signal.lfilter([0.55], [1, -0.45], envelope, axis=0, zi=0.45 * envelope[:1])[0])
    path = track(with_frames(sweep, np.s_[:], blended), a_calibration, direction=1)
    assert score(path, sweep.poses).mahalanobis < RADIUS_95 or not path.verdict.reliable


def test_repeated_frames_add_no_length(a_sweep, a_calibration):
    order = np.sort(np.r_[0:110, 0:110:3, [50] * 20, 109])
    path = track(selected(a_sweep, order), a_calibration, direction=1)
    assert path.placed.all()
    np.testing.assert_allclose(advance(path)[np.diff(order) == 0], 0, atol=1e-9)
    assert path.length.value == pytest.approx(
        track(a_sweep, a_calibration, direction=1).length.value, rel=0.015
    )


def test_a_long_pause_with_noise_adds_no_length(a_calibration):
    places = 0.17 * np.r_[0:40, [40] * 120, 40:80]
    sweep = scan(rigid_matrix(np.outer(places, (0, 0, 1)), np.zeros((200, 3))), noise=0.15)
    path = track(sweep, a_calibration, direction=1)
    assert abs(advance(path)[42:158].sum()) < 0.25
    assert_close_and_honest(path, sweep)


def test_the_other_direction_mirrors_the_poses(a_sweep, a_calibration):
    mirror = np.diag([1, 1, -1, 1])
    forwards, backwards = (track(a_sweep, a_calibration, direction=sign).poses for sign in (1, -1))
    np.testing.assert_allclose(backwards, mirror @ forwards @ mirror, atol=1e-9)


@pytest.mark.parametrize("slide", [0.0, 0.05])
def test_a_probe_that_never_leaves_its_plane_is_refused(a_calibration, slide):
    sweep = scan(rigid_matrix(np.outer(np.arange(60), (slide, 0, 0)), np.zeros((60, 3))), noise=0.15)
    path = track(sweep, a_calibration, direction=1)
    assert not path.placed.any()
    assert "never moves" in path.verdict.reasons[0]
    with pytest.raises(InputError):
        compound(sweep, path.poses)


def test_a_frozen_picture_is_refused(a_sweep, a_calibration):
    assert "never moves" in track(selected(a_sweep, [7] * 30), a_calibration, direction=1).verdict.reasons[0]


@pytest.mark.parametrize("step", [0.75, 1.6])
def test_a_sweep_that_is_too_fast_is_not_called_reliable(a_calibration, step):
    assert "too fast" in " ".join(
        track(scan(stage_path(30, step)), a_calibration, direction=1).verdict.reasons
    )


@pytest.mark.parametrize("count", [1, 2, 7])
def test_too_few_frames_are_refused(a_sweep, a_calibration, count):
    with pytest.raises(InputError, match="at least 8 frames"):
        track(a_sweep.part(0, count), a_calibration, direction=1)


def test_speckle_of_another_probe_is_noticed(a_calibration):
    sweep = scan(stage_path(60, 0.2), lateral_width=0.62, elevational_width=0.5)
    assert "finer or coarser" in " ".join(track(sweep, a_calibration, direction=1).verdict.reasons)


@pytest.mark.parametrize(
    "convert", [lambda f: f.astype(np.uint16) * 257, lambda f: f / 255, lambda f: np.stack([f] * 3, -1)]
)
def test_the_kind_of_pixel_does_not_matter(a_sweep, a_calibration, convert):
    converted = track(Sweep(convert(a_sweep.frames), a_sweep.spacing), a_calibration, direction=1)
    np.testing.assert_allclose(converted.poses, track(a_sweep, a_calibration, direction=1).poses, atol=0.02)


def test_the_recorded_poses_are_not_looked_at_and_the_frames_not_altered(a_sweep, a_calibration):
    frames = a_sweep.frames.copy()
    frames.flags.writeable = False
    blind = track(Sweep(frames, a_sweep.spacing, a_sweep.times), a_calibration, direction=1)
    np.testing.assert_array_equal(blind.poses, track(a_sweep, a_calibration, direction=1).poses)


def test_the_number_of_threads_changes_nothing(a_sweep, a_calibration, monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("IMAGEPOSE_THREADS", threads)
        results.append(track(a_sweep, a_calibration, direction=1).poses)
    np.testing.assert_allclose(*results, atol=1e-6)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_the_published_methods_run_with_honest_error_bars(a_sweep, a_calibration, method):
    result = score(track(a_sweep, a_calibration, method=method, direction=1), a_sweep.poses)
    assert result.drift < 0.3
    assert result.mahalanobis < 3.5


def test_progress_rises_and_can_cancel(a_sweep, a_calibration):
    fractions = []
    track(a_sweep, a_calibration, progress=lambda fraction, _: fractions.append(fraction), direction=1)
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.1 < 0.8 < fractions[-1] <= 1

    def cancel(fraction, _):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        track(a_sweep, a_calibration, progress=cancel, direction=1)


def test_a_trajectory_survives_json(a_sweep, a_calibration):
    path = track(a_sweep, a_calibration, tracker=a_sweep.poses, direction=1)
    again = Trajectory.from_json(path.to_json())
    np.testing.assert_array_equal(again.poses, path.poses)
    np.testing.assert_allclose(again.point_covariance(80, [[3, 4]]), path.point_covariance(80, [[3, 4]]))
    assert (again.verdict, again.settings) == (path.verdict, path.settings)
