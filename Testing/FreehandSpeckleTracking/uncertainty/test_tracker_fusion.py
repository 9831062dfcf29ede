import numpy as np
import pytest

from FreehandSpeckleTrackingLib import track
from FreehandSpeckleTrackingLib.simulation import freehand_path
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.Benchmarks.tracking_scores import score, score_poses
from Testing.FreehandSpeckleTracking.scans import PROBE, scan, selected

ROOM = rigid_matrix((300, -80, 1200), (0.4, 2.0, -1.1))


def readings(poses, position=1.0, degrees=0.5):
    rng = np.random.default_rng(2)
    shape = (len(poses), 3)
    return (
        ROOM @ poses @ rigid_matrix(rng.normal(0, position, shape), rng.normal(0, np.radians(degrees), shape))
    )


@pytest.fixture(scope="module")
def a_long_sweep():
    return scan(freehand_path(240, 0.22, probe=PROBE, seed=6))


def test_fusion_beats_either_source(a_long_sweep, a_calibration):
    truth, tracker = a_long_sweep.poses, readings(a_long_sweep.poses)
    alone, fused = (track(a_long_sweep, a_calibration, tracker=given) for given in (None, tracker))
    by_tracker = score_poses(np.linalg.inv(ROOM @ truth[0]) @ tracker, truth, alone.outline)
    assert score(fused, truth).gpe < min(score(alone, truth).gpe, by_tracker.gpe)
    assert score(fused, truth).mahalanobis < 3.5
    assert fused.frame_error[-1] < 0.6 * alone.frame_error[-1]
    assert fused.verdict.reliable


def test_orientations_alone_steady_the_tilt(a_long_sweep, a_calibration):
    tracker = readings(a_long_sweep.poses)[:, :3, :3]
    tracker[::3] = np.nan
    alone, fused = (track(a_long_sweep, a_calibration, tracker=given) for given in (None, tracker))
    assert fused.profile()["tilt"][1][-1] < 0.3 * alone.profile()["tilt"][1][-1]
    assert score(fused, a_long_sweep.poses).gpe < score(alone, a_long_sweep.poses).gpe


def test_a_tracker_corrects_the_direction(a_sweep, a_calibration):
    path = track(a_sweep, a_calibration, tracker=readings(a_sweep.poses), direction=-1)
    assert path.settings.direction == 1
    assert score(path, a_sweep.poses).drift < 0.05


def test_a_tracker_bridges_a_jump(a_sweep, a_calibration):
    sweep = selected(a_sweep, np.r_[0:35, 70:110])
    path = track(sweep, a_calibration, tracker=readings(sweep.poses))
    assert path.placed.all()
    assert score(path, sweep.poses).end < 1


def test_readings_of_another_sweep_are_noticed(a_sweep, a_calibration):
    other = freehand_path(110, 0.4, tilt=8, drift=5, probe=PROBE, seed=9)
    assert "disagree" in " ".join(track(a_sweep, a_calibration, tracker=readings(other)).verdict.reasons)


@pytest.mark.parametrize(
    ("tracker", "cause"),
    [
        (np.eye(4)[None], "1 poses for 110"),
        (np.full((110, 4, 4), np.nan), "valid readings"),
        (np.ones(3), "array"),
    ],
)
def test_unusable_readings_are_refused(a_sweep, a_calibration, tracker, cause):
    with pytest.raises(InputError, match=cause):
        track(a_sweep, a_calibration, tracker=tracker)
