from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, signal

from FreehandSpeckleTrackingLib import Calibration, Sweep, calibrate, check_calibration, samples, track
from FreehandSpeckleTrackingLib.simulation import freehand_path, simulate, stage_path
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.FreehandSpeckleTracking.scans import (
    PROBE,
    assert_close_and_honest,
    blended_scan,
    scan,
    selected,
    true_length,
    with_frames,
)


@pytest.fixture(scope="module")
def another_sweep():
    return scan(freehand_path(130, 0.16, tilt=1, probe=PROBE, seed=21), seed=22)


def test_a_phantom_gives_the_beams_width_at_each_depth(a_calibration):
    model = a_calibration.scales.speckle
    ratio = model.widths / PROBE.elevational_width_at(model.grid.centres_mm[:, 1])
    assert ratio.std() < 0.04 * ratio.mean()
    assert 0.75 < ratio.mean() < 1  # log compression narrows the curve


def test_the_drawn_curves_follow_the_measured_ones(a_calibration):
    assert len(a_calibration.curves()) == 3
    for curve in a_calibration.curves():
        drawn = np.interp(curve.measured_distance_mm, curve.distance_mm, curve.correlation)
        np.testing.assert_allclose(drawn, curve.measured_correlation, atol=0.08)


def test_a_tracked_sweep_calibrates_another(a_sweep, another_sweep):
    poses = rigid_matrix((50, 9, -4), (1, 2, 0.5)) @ another_sweep.poses
    poses[[0, 40, 41, 42]] = np.nan
    assert_close_and_honest(track(a_sweep, calibrate(another_sweep, poses=poses), direction=1), a_sweep)


def test_a_tracked_sweep_may_run_either_way(a_sweep, another_sweep):
    assert_close_and_honest(
        track(a_sweep, calibrate(selected(another_sweep, np.s_[::-1])), direction=1), a_sweep
    )


def test_a_measured_sweep_calibrates_itself_and_another(a_sweep, another_sweep):
    calibration = calibrate(another_sweep, length=true_length(another_sweep))
    assert track(another_sweep, calibration, direction=1).length.value == pytest.approx(
        true_length(another_sweep), rel=0.01
    )
    assert_close_and_honest(track(a_sweep, calibration, direction=1), a_sweep, drift=0.08)


def test_a_poor_calibration_widens_the_error_bars(a_sweep, another_sweep, a_calibration):
    short = another_sweep.part(0, 30)
    poor = calibrate(short, length=true_length(short))
    assert poor.scale_error > 0.08
    assert (
        track(a_sweep, poor, direction=1).length.deviation
        > 2 * track(a_sweep, a_calibration, direction=1).length.deviation
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"step": 0.1, "length": 5}, "exactly one"),
        ({"step": -1}, "step must be"),
        ({"step": np.nan}, "NaN"),
        ({"length": 0.02}, "length must be"),
        ({"length": 1900}, "no probe does"),
        ({"poses": stage_path(5, 0.1)}, "5 poses for 90"),
        ({"poses": np.random.default_rng(0).permutation(stage_path(90, 0.08))}, "does not match"),
        ({"poses": stage_path(90, 0.0)}, "never leave"),
        ({"poses": stage_path(90, 0.00008)}, "never leave"),
    ],
)
def test_motion_that_cannot_be_right_is_refused(a_phantom, given, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(a_phantom, **given)


def test_a_sweep_that_is_too_fast_cannot_calibrate():
    with pytest.raises(InputError, match="too fast"):
        calibrate(scan(stage_path(25, 1.6)), length=38)


def test_a_broken_sweep_cannot_calibrate_by_its_length(a_sweep):
    with pytest.raises(InputError, match="Track was lost"):
        calibrate(selected(a_sweep, np.r_[0:40, 70:110]), length=18)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"spacing": (0.2, 0.2)}, "depth or zoom"),
        ({"probe": "C5-2"}, "probe C5-2"),
        ({"frequency": 12.0}, "12 MHz"),
    ],
)
def test_a_calibration_serves_only_its_own_settings(a_sweep, a_calibration, change, cause):
    calibration = replace(a_calibration, probe="L14-5", frequency=7.0)
    with pytest.raises(InputError, match=f"{cause}.*Calibrate with"):
        track(replace(a_sweep, **change), calibration, direction=1)


def test_no_calibration_says_how_to_get_one(a_sweep):
    with pytest.raises(InputError, match="ruler"):
        track(a_sweep, None, direction=1)


@pytest.mark.parametrize("method", ["joint", "hyp-k3"])
def test_a_saved_calibration_tracks_alike(a_sweep, a_calibration, tmp_path, method):
    a_calibration.save(tmp_path / "sonde é.json")
    loaded = Calibration.load(tmp_path / "sonde é.json")
    poses = [
        track(a_sweep, calibration, method=method, direction=1).poses
        for calibration in (loaded, a_calibration)
    ]
    np.testing.assert_allclose(*poses, atol=1e-4)


def test_saving_does_not_overwrite_unasked(a_calibration, tmp_path):
    (tmp_path / "probe.json").write_text("mine")
    with pytest.raises(InputError):
        a_calibration.save(tmp_path / "probe.json")
    assert (tmp_path / "probe.json").read_text() == "mine"


def test_a_calibration_of_format_version_1_still_tracks():
    calibration, sweep = (
        Calibration.load(Path(__file__).with_name("calibration-version-1.json")),
        samples.sample_sweep(),
    )
    assert_close_and_honest(track(sweep, calibration, direction=1), sweep)
    assert track(sweep, calibration, method="hyp-k2", direction=1).length.value == pytest.approx(
        true_length(sweep), rel=0.15
    )


def test_a_version_1_calibration_of_texture_still_tracks():
    calibration = Calibration.load(Path(__file__).with_name("texture-version-1.json"))
    sweep = blended_scan(seed=32)
    path = track(sweep, Calibration.from_json(calibration.to_json()), direction=1)
    assert path.placed.all()
    assert path.length.interval[0] < true_length(sweep) < path.length.interval[1]
    assert calibration.margin > 0.2


def test_a_version_1_calibration_has_the_real_scanners_errors_on_smoothed_pictures():
    calibration = Calibration.load(Path(__file__).with_name("calibration-version-1.json"))
    smooth = simulate(
        replace(samples.SAMPLE_PROBE, smoothing=0.2), samples.SAMPLE_TISSUE, stage_path(30, 0.2)
    )
    length = track(smooth, calibration, direction=1).length
    assert length.deviation > 0.2 * length.value


def test_pooling_and_extending_agree_and_beat_one_short_sweep(a_sweep, another_sweep):
    first, second = another_sweep.part(0, 40), another_sweep.part(40)
    one = calibrate(first, length=true_length(first))
    pooled = calibrate([first, second], length=[true_length(first), None])
    extended = calibrate(second, extend=Calibration.from_json(one.to_json()))
    assert (pooled.route, len(one.sweeps)) == ("mixed", 1)
    assert pooled.margin == pytest.approx(extended.margin)
    assert pooled.margin < one.margin
    assert_close_and_honest(track(a_sweep, extended, direction=1), a_sweep)


def test_sweeps_that_disagree_widen_the_margin(a_phantom, a_calibration):
    pooled = calibrate(a_phantom.part(5), step=0.1, extend=a_calibration)
    assert a_calibration.margin < 0.06 < 0.25 < pooled.margin


def test_sweeps_that_do_not_belong_together_are_refused(a_phantom, a_sweep, a_calibration):
    with pytest.raises(InputError, match="one entry for each of the 2"):
        calibrate([a_phantom, a_sweep], length=10)
    with pytest.raises(InputError, match="already holds"):
        calibrate(a_phantom, step=0.08, extend=a_calibration)
    with pytest.raises(InputError, match=r"Sweep 1 of 2: .*depth or zoom"):
        calibrate([replace(a_sweep, spacing=0.2), a_sweep], extend=a_calibration)


@pytest.mark.parametrize(("factor", "passed"), [(1.0, True), (1.3, False)])
def test_a_calibration_is_checked_against_a_known_length(a_sweep, a_calibration, factor, passed):
    check = check_calibration(a_calibration, a_sweep, length=factor * true_length(a_sweep))
    assert check.error == pytest.approx(1 / factor - 1, abs=0.04)
    assert ("outside the interval" not in check.describe()) == check.verdict.reliable == passed


def test_a_calibration_is_not_checked_against_its_own_sweep(a_phantom, a_calibration):
    with pytest.raises(InputError, match="made from this sweep"):
        check_calibration(a_calibration, a_phantom, length=7.1)


@pytest.mark.parametrize("blank", [np.s_[:40], np.s_[-20:]])
def test_a_ruler_length_is_not_given_to_part_of_a_sweep(a_sweep, blank):
    with pytest.raises(InputError, match="Track was lost outside frames"):
        calibrate(with_frames(a_sweep, blank, 0), length=true_length(a_sweep))


def test_frames_that_are_mostly_shadow_count_towards_a_ruler_length(a_sweep):
    shadowed, length = with_frames(a_sweep, np.s_[:55, 45:], 0), true_length(a_sweep)
    path = track(shadowed, calibrate(shadowed, length=length), direction=1)
    assert path.placed.all()
    assert path.length.value == pytest.approx(length, rel=0.08)


NOISE = np.random.default_rng(0).normal(0, 15, (60, *PROBE.shape))
LAGGING = signal.lfilter([0.3], [1, -0.7], NOISE, axis=0)
AIR = {
    "white": NOISE,
    "persistent": LAGGING,
    "averaged": ndimage.uniform_filter1d(NOISE, 3, axis=0),
    "smoothed and persistent": 4 * ndimage.gaussian_filter(LAGGING, (0, 1, 1)),
    "over a fixed pattern": 4 * ndimage.gaussian_filter(LAGGING + NOISE[-1] / 3, (0, 1, 1))[:-8],
}


@pytest.mark.parametrize("kind", AIR)
def test_a_probe_in_air_gives_no_volume(a_calibration, kind):
    air = Sweep((60 + AIR[kind]).clip(0).astype(np.uint8), PROBE.spacing)
    with pytest.raises(InputError, match="noise"):
        calibrate(air, length=20)
    assert not track(air, a_calibration, direction=1).verdict.reliable
