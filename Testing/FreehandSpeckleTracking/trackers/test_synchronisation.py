from dataclasses import replace

import numpy as np
import pytest

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.files.poses import read_tracker
from FreehandSpeckleTrackingLib.simulation import freehand_path
from FreehandSpeckleTrackingLib.trackers.frame_change import frame_change
from FreehandSpeckleTrackingLib.trackers.synchronisation import FLIPPED, UNRELATED, synchronise
from ImagePoseLib.rigid import rigid_matrix
from Testing.Benchmarks.tracker_checks import flipped
from Testing.FreehandSpeckleTracking.scans import PROBE, scan


@pytest.fixture(scope="module")
def leg(real_data):
    return read_sweep(real_data / "ultrasound/leg-long.igs.mha")


def test_the_kidneys_lag_is_found_and_taken_out(real_data):
    folder = real_data / "ultrasound/kidney"
    sweep, recorded = read_tracker(folder / "poses_as_recorded.csv", read_sweep(folder / "frames.nrrd"))
    truth = read_tracker(folder / "poses.csv", sweep)[1]
    found = synchronise(sweep, recorded)
    assert found.lag == pytest.approx(0.48, abs=0.03)
    assert found.verdict.reliable
    assert "s after the tracker; this was corrected" in found.verdict.notes[0]
    assert np.nanmedian(np.linalg.norm((found.poses - truth)[:, :3, 3], axis=1)) < 0.2
    assert not synchronise(sweep, truth).corrected


@pytest.mark.parametrize("frames", [-6, 4])
def test_a_simulated_lag_of_either_sign_is_found_without_times(frames):
    path = freehand_path(100, 0.15, probe=PROBE, seed=3)
    path[:, 0, 3] += np.cumsum(
        np.convolve(np.random.default_rng(1).normal(0, 0.05, 104), np.ones(5), "valid")
    )
    sweep = replace(scan(path[10:90]), times=None)
    found = synchronise(sweep, path[10 + frames : 90 + frames])
    assert (found.lag, found.unit) == (pytest.approx(frames, abs=0.5), "frames")


def test_a_jittery_tracker_that_is_in_step_is_left_alone(a_sweep):
    noise = np.random.default_rng(0).normal(size=(2, len(a_sweep), 3))
    poses = a_sweep.poses @ rigid_matrix(noise[0], np.radians(0.5) * noise[1])
    found = synchronise(a_sweep, poses)
    assert found.verdict.reliable
    assert np.array_equal(found.poses, poses)


def test_poses_of_the_flipped_image_or_of_other_frames_are_named(leg):
    assert synchronise(leg, leg.poses).verdict.reliable
    assert synchronise(leg, flipped(leg.poses, leg.region.outline)).verdict.reasons == (FLIPPED,)
    assert synchronise(leg, leg.poses[::-1]).verdict.reasons == (UNRELATED,)


def test_frame_change_reads_the_probes_shift_in_mm(a_sweep):
    frame = a_sweep.frames[0]
    views = np.array([frame[5 + n : 125 + n, 10 + 2 * n : 130 + 2 * n] for n in range(8)])
    change = frame_change(Sweep(views, (0.1, 0.2)))
    assert change.shift == pytest.approx(np.tile([0.2, 0.2], (7, 1)), abs=0.03)
    assert change.correlation.min() > 0.8
