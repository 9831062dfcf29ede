import numpy as np
import pytest

from FreehandSpeckleTrackingLib import Trajectory, track
from FreehandSpeckleTrackingLib.simulation import freehand_path
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix
from Testing.Benchmarks.tracking_scores import score, score_poses
from Testing.FreehandSpeckleTracking.scans import PROBE, scan, selected, true_length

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
    alone, fused = (
        track(a_long_sweep, a_calibration, tracker=given, direction=1) for given in (None, tracker)
    )
    by_tracker = score_poses(np.linalg.inv(ROOM @ truth[0]) @ tracker, truth, alone.outline)
    assert score(fused, truth).gpe < min(score(alone, truth).gpe, by_tracker.gpe)
    assert score(fused, truth).mahalanobis < 3.5
    assert fused.frame_error[-1] < 0.6 * alone.frame_error[-1]
    assert fused.verdict.reliable


def test_orientations_alone_steady_the_tilt(a_long_sweep, a_calibration):
    tracker = readings(a_long_sweep.poses)[:, :3, :3]
    tracker[::3] = np.nan
    alone, fused = (
        track(a_long_sweep, a_calibration, tracker=given, direction=1) for given in (None, tracker)
    )
    assert fused.profile()["tilt"][1][-1] < 0.3 * alone.profile()["tilt"][1][-1]
    assert score(fused, a_long_sweep.poses).gpe < score(alone, a_long_sweep.poses).gpe


@pytest.mark.parametrize("way", [1, -1])
def test_a_tracker_gives_the_direction(a_sweep, a_calibration, way):
    sweep = selected(a_sweep, np.s_[::way])
    path = track(sweep, a_calibration, tracker=readings(sweep.poses))
    assert path.settings.direction == way
    assert score(path, sweep.poses).drift < 0.05
    assert path.verdict.reliable


@pytest.mark.parametrize("calibrated", [True, False])
def test_poses_for_the_flipped_image_are_not_called_reliable(a_sweep, a_calibration, calibrated):
    flipped = a_sweep.poses @ rigid_matrix((PROBE.size[0], 0, 0), (0, np.pi, 0))
    path = track(a_sweep, a_calibration if calibrated else None, tracker=readings(flipped), direction=1)
    assert "flipped" in " ".join(path.verdict.reasons)


@pytest.mark.parametrize("orientations", [False, True])
def test_the_direction_is_required_without_positions(a_sweep, a_calibration, orientations):
    with pytest.raises(InputError, match="which way the probe travelled"):
        track(a_sweep, a_calibration, tracker=a_sweep.poses[:, :3, :3] if orientations else None)


def test_a_tracker_alone_places_frames_in_its_own_coordinates(a_sweep):
    tracker = readings(a_sweep.poses, position=0.3)
    tracker[40] = np.nan
    path = Trajectory.from_json(track(a_sweep, tracker=tracker, tracker_position_error=0.3).to_json())
    np.testing.assert_allclose(path.poses, tracker)
    assert path.verdict.reliable
    assert path.length.interval[0] < true_length(a_sweep) < path.length.interval[1]
    assert np.nanmax(np.abs(path.profile()["tilt"][0])) < 10
    assert 3 * 0.3**2 <= np.trace(path.covariance_at(path.errors.centres[:1])[0]) < 3 * 0.5**2


def test_a_tracker_bridges_a_jump(a_sweep, a_calibration):
    sweep = selected(a_sweep, np.r_[0:35, 70:110])
    path = track(sweep, a_calibration, tracker=readings(sweep.poses), direction=1)
    assert path.placed.all()
    assert score(path, sweep.poses).end < 1


def test_readings_of_another_sweep_are_noticed(a_sweep, a_calibration):
    other = freehand_path(110, 0.4, tilt=8, drift=5, probe=PROBE, seed=9)
    assert "disagree" in " ".join(
        track(a_sweep, a_calibration, tracker=readings(other), direction=1).verdict.reasons
    )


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
        track(a_sweep, a_calibration, tracker=tracker, direction=1)
