import numpy as np
import pytest

from FreehandSpeckleTrackingLib import LiveTracker, track
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.Benchmarks.tracking_scores import score_poses
from Testing.FreehandSpeckleTracking.scans import scan


def along_z(steps):
    places = np.outer(np.append(0, np.cumsum(steps)), (0, 0, 1))
    return scan(rigid_matrix(places, 0 * places))


def played(frames, calibration, direction=1):
    live = LiveTracker(calibration, calibration.region.spacing, direction=direction)
    return live, [live.add(frame) for frame in frames]


def test_the_running_figures_follow_the_probe_and_finish_is_track(a_sweep, a_calibration):
    live, buffer, states, early = (
        LiveTracker(a_calibration, a_sweep.spacing, direction=1),
        a_sweep.frames[0].copy(),
        [],
        None,
    )
    for frame, time in zip(a_sweep.frames, a_sweep.times, strict=True):
        buffer[:] = frame  # a scanner reuses its buffer
        states.append(live.add(buffer, time))
        early = live.poses() if len(states) == 50 else early
    path, poses = track(a_sweep, a_calibration, direction=1), live.poses()
    np.testing.assert_array_equal(live.finish().poses, path.poses)
    np.testing.assert_allclose([state.travel for state in states], path.profile()["displacement"][0], atol=1)
    assert not any(state.too_fast or state.lost_contact for state in states)
    assert len(poses) >= len(a_sweep) - 12
    np.testing.assert_array_equal(poses[: len(early)], early)
    assert score_poses(poses, a_sweep.poses[: len(poses)], path.outline).drift < 0.1


@pytest.mark.parametrize("fast", [0.7, 2.0])
def test_too_fast_is_said_within_five_frames_and_then_taken_back(a_calibration, fast):
    _, states = played(along_z([0.2] * 12 + [fast] * 8 + [0.2] * 8).frames, a_calibration, direction=-1)
    too_fast = np.array([state.too_fast for state in states])
    assert too_fast[16:21].all()
    assert not too_fast[:13].any() and not too_fast[25:].any()
    assert not any(state.lost_contact for state in states)
    assert states[12].travel == pytest.approx(-2.4, abs=0.5)


def test_a_turn_takes_the_travel_back(a_calibration):
    _, states = played(along_z(0.17 * np.clip((40 - np.arange(70)) / 4, -1, 1)).frames, a_calibration)
    assert states[-1].travel == pytest.approx(0.17 * 11, abs=0.8)


@pytest.mark.parametrize("noise", [1, 12])
def test_a_lifted_probe_has_lost_contact_and_adds_no_travel(a_sweep, a_calibration, noise):
    air = np.random.default_rng(0).integers(0, noise, a_sweep.frames[:20].shape, np.uint8)
    live, states = played([*a_sweep.frames[:20], *air], a_calibration)
    assert [state.lost_contact for state in states] == [False] * 20 + [True] * 20
    assert not any(state.too_fast for state in states)
    assert states[-1].travel == pytest.approx(states[19].travel, abs=0.5)
    assert np.isnan(live.poses()[20:]).all()


@pytest.mark.parametrize(
    ("change", "time", "cause"),
    [
        (lambda frame: frame[:100], 1.0, "does not fit"),
        (lambda frame: frame / 255, 1.0, "kind of pixel"),
        (lambda frame: frame, None, "for every frame or for none"),
        (lambda frame: frame, -1.0, "run backwards"),
    ],
)
def test_a_frame_that_does_not_belong_is_refused_and_the_rest_kept(
    a_sweep, a_calibration, change, time, cause
):
    live = LiveTracker(a_calibration, a_sweep.spacing, direction=1)
    live.add(a_sweep.frames[0], 0.0)
    with pytest.raises(InputError, match=cause):
        live.add(change(a_sweep.frames[1]), time)
    assert live.add(a_sweep.frames[1], 0.04).frames == len(live.sweep()) == 2
