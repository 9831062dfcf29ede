import numpy as np
import pytest

from FreehandSpeckleTrackingLib import track
from FreehandSpeckleTrackingLib.simulation import stage_path
from Testing.Benchmarks.tracking_scores import score
from Testing.FreehandSpeckleTracking.scans import scan, selected, with_frames

LOSSES = {
    "black": lambda sweep: with_frames(sweep, np.s_[50:55], 0),
    "noise": lambda sweep: with_frames(
        sweep, np.s_[50:55], np.random.default_rng(0).integers(0, 255, sweep.frames[:5].shape)
    ),
    "other tissue": lambda sweep: with_frames(sweep, np.s_[50:55], scan(stage_path(5, 0.1), seed=77).frames),
    "never recorded": lambda sweep: selected(sweep, np.r_[0:50, 58:110], timed=True),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_brief_loss_is_bridged_and_widens_the_error_bars(a_sweep, a_calibration, loss):
    sweep = LOSSES[loss](a_sweep)
    path = track(sweep, a_calibration, direction=1)
    assert path.placed.all()
    assert score(path, sweep.poses).drift < 0.07
    assert path.frame_error[-1] > 1.15 * track(a_sweep, a_calibration, direction=1).frame_error[-1]
    assert path.verdict.reliable
    assert "lost briefly over frames 49-" in " ".join(path.verdict.notes)


@pytest.mark.parametrize("timed", [False, True])
def test_after_a_jump_the_longest_part_is_kept_and_the_rest_named(a_sweep, a_calibration, timed):
    sweep = selected(a_sweep, np.r_[0:20, 55:110], timed=timed)
    path = track(sweep, a_calibration, direction=1)
    np.testing.assert_array_equal(path.placed, np.arange(75) >= 20)
    np.testing.assert_array_equal(path.poses[20], np.eye(4))
    assert np.isnan(path.point_covariance(3, [[1, 1]])).all()
    assert "Frames 0-19 are left out" in path.verdict.reasons[0]


def test_frames_before_the_probe_touches_are_left_out_without_alarm(a_sweep, a_calibration):
    path = track(with_frames(a_sweep, np.s_[:12], 0).part(2), a_calibration, direction=1)
    np.testing.assert_array_equal(path.placed, np.arange(108) >= 10)
    assert path.verdict.reliable
    assert "Frames 2-11 are left out" in path.verdict.notes[0]
