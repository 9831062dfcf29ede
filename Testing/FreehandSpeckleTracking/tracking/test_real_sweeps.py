import numpy as np
import pytest
from scipy import signal

from FreehandSpeckleTrackingLib import Sweep, calibrate, read_sweep, track
from FreehandSpeckleTrackingLib.files.poses import read_tracker
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import bin_pixels
from ImagePoseLib import InputError
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.tracking_real import cut, kidney_runs
from Testing.Benchmarks.tracking_scores import score
from Testing.FreehandSpeckleTracking.scans import true_length, with_frames


@pytest.fixture(scope="module")
def leg(real_data):
    return lambda name: read_sweep(real_data / "ultrasound" / f"leg-{name}.igs.mha")


@pytest.fixture(scope="module")
def a_leg_calibration(leg):
    return calibrate(leg("long"))


def test_a_short_leg_sweep_beats_a_steady_speed_and_its_bars_hold(leg, a_leg_calibration):
    sweep = leg("short")
    result = score(track(sweep, a_leg_calibration, direction=1), sweep.poses)
    assert result.gpe < 0.7 * 7.6  # mm, of a straight path at a steady speed
    assert result.mahalanobis < RADIUS_95
    assert result.predicted_end < 2 * result.end
    assert result.reliable


def test_persistence_switched_on_later_widens_the_legs_error_bars(leg, a_leg_calibration):
    sweep = leg("short")
    lagging = signal.lfilter([0.3], [1, -0.7], sweep.frames, axis=0, zi=0.7 * sweep.frames[:1])[0]
    path = track(with_frames(sweep, np.s_[:], lagging), a_leg_calibration, direction=1)
    assert path.length.interval[0] < true_length(sweep) < path.length.interval[1]


def test_a_pause_adds_little_to_the_legs_length(leg, a_leg_calibration):
    sweep, order = leg("short"), np.r_[0:40, [39] * 40, 40:75]
    noise = np.random.default_rng(0).normal(0, 3, sweep.frames[order].shape).astype(np.float32)
    paused, plain = (Sweep(frames, sweep.spacing) for frames in (sweep.frames[order] + noise, sweep.frames))
    lengths = [track(each, a_leg_calibration, direction=1).length.value for each in (paused, plain)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.06)


def test_a_ruler_calibration_of_the_kidney_has_bars_that_hold(real_data):
    runs = kidney_runs(real_data / "ultrasound")
    calibration = calibrate(runs[2], length=true_length(runs[2]))
    assert calibration.margin > 0.25
    for run in runs[0], runs[4]:
        result = score(track(run, calibration, direction=-1), run.poses)
        assert result.reliable
        assert result.mahalanobis < RADIUS_95


@pytest.fixture(scope="module")
def a_knee(real_data):
    """Shrunk threefold, and sixfold."""
    folder = real_data / "ultrasound" / "knee"
    sweep, poses = read_tracker(folder / "poses.csv", read_sweep(folder / "pictures", spacing=38 / 900))
    shrunk = [np.array([bin_pixels(sweep.grey(i), (k, k)) for i in range(len(sweep))]) for k in (3, 6)]
    return [Sweep(frames, k * 38 / 900, poses=poses) for frames, k in zip(shrunk, (3, 6), strict=True)]


def test_the_knee_is_placed_over_bone_shadow_at_any_resolution(a_knee):
    strokes = [cut(sweep, [(36, 76), (158, 197), (396, 448)]) for sweep in a_knee]
    paths = [track(last, calibrate(others), direction=1) for *others, last in strokes]
    assert all(path.placed.all() and path.verdict.reliable for path in paths)
    assert paths[0].length.value == pytest.approx(paths[1].length.value, rel=0.03)
    assert paths[0].length.value == pytest.approx(true_length(strokes[0][-1]), rel=0.2)


def test_the_knees_turn_is_found(a_knee):
    calibration, there_and_back = calibrate(a_knee[1].part(1, 77)), a_knee[1].part(120, 198)
    displacement = track(there_and_back, calibration, direction=1).profile()["displacement"][0]
    assert 120 + displacement.argmin() == pytest.approx(158, abs=3)


@pytest.mark.parametrize(("name", "kept", "named"), [("a", (0, 40), "41-76"), ("b", (31, 57), "0-30")])
def test_a_skip_in_the_recording_ends_the_reconstruction(leg, a_leg_calibration, name, kept, named):
    path = track(leg(f"dropout-{name}"), a_leg_calibration, direction=1)
    assert tuple(np.flatnonzero(path.placed)[[0, -1]]) == kept
    assert f"Frames {named} are left out" in path.verdict.reasons[0]


@pytest.mark.parametrize("motion", [{"length": 32}, {"step": 1.6}])
def test_the_spine_sweep_is_too_fast(real_data, motion):
    sweep = read_sweep(real_data / "ultrasound" / "SpinePhantomFreehand.igs.mha", spacing=(0.0854, 0.079))
    with pytest.raises(InputError, match="too fast"):
        calibrate(sweep, **motion)
