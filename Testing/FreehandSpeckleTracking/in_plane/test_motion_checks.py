from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from FreehandSpeckleTrackingLib import Sweep, calibrate, read_sweep, track
from FreehandSpeckleTrackingLib.in_plane.motion_checks import check_motion
from FreehandSpeckleTrackingLib.in_plane.motion_checks.diagnostics import PRESSURE, SPIN, TISSUE_MOVED
from FreehandSpeckleTrackingLib.simulation import (
    Compression,
    Pulsation,
    Sliding,
    freehand_path,
    simulate,
    stage_path,
    turning_path,
)
from ImagePoseLib import InputError
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.motion_faults import FRAMES, waves
from Testing.Benchmarks.tracking_scores import score
from Testing.FreehandSpeckleTracking.scans import PROBE, TISSUE

STILL, HAND = stage_path(FRAMES, 0), freehand_path(FRAMES, 0.17, tilt=2, probe=PROBE, seed=7)
RAMP = np.linspace(0, 1, FRAMES)
FAN = replace(PROBE, shape=(180, 240), fan_angle=60, fan_radius=8)


def scanned(path, *motions, probe=PROBE):
    return simulate(probe, TISSUE, path, motions=motions, seed=21)


def checked(frames, spacing, step):
    """The reasons against a tracker that claims `step` mm a frame."""
    return check_motion(
        Sweep(frames, spacing), np.arange(len(frames)), np.full(len(frames) - 1, step)
    ).reasons


FAULTS = {
    "spin on the spot": (SPIN, turning_path(FRAMES, 0, spin=30, probe=PROBE)),
    "spin over 5 mm": (SPIN, turning_path(FRAMES, 5, spin=-30, probe=PROBE)),
    "still probe pressed": (PRESSURE, STILL, Compression(0.1 * RAMP)),
    "breathing": (TISSUE_MOVED, STILL, Sliding(5 * waves(0.5), depth=5)),
    "oblique breathing": (TISSUE_MOVED, STILL, Sliding(5 * waves(0.5), 8, (0.8, 0, 0.6), shear=3)),
    "breathing in a sweep": (TISSUE_MOVED, HAND, Sliding(5 * waves(1), depth=8)),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_change_that_is_not_travel_is_named(a_calibration, fault):
    reason, *scan = fault
    assert reason in track(scanned(*scan), a_calibration, direction=1).verdict.reasons


@pytest.mark.parametrize(
    ("reason", "path", "motions"),
    [
        (SPIN, turning_path(FRAMES, 0, spin=-40, probe=FAN), ()),
        (PRESSURE, STILL, [Compression(0.06 * RAMP, bulge=0.5)]),
        (TISSUE_MOVED, STILL, [Sliding(4 * waves(1), depth=6)]),
        (TISSUE_MOVED, STILL, [Pulsation(0.4 * waves(3), centre=(15, 12))]),
    ],
    ids=["spin", "pressure", "breathing", "pulse"],
)
def test_it_is_named_under_a_curved_probe_whatever_travel_is_claimed(reason, path, motions):
    frames = scanned(path, *motions, probe=FAN).frames
    assert checked(frames, FAN.spacing, 0.01) == checked(frames, FAN.spacing, 0.3) == (reason,)


def test_a_pulse_under_a_still_probe_is_no_travel(a_calibration):
    path = track(scanned(STILL, Pulsation(0.4 * waves(3), centre=(11, 10))), a_calibration, direction=1)
    assert any(reason == TISSUE_MOVED or "never moves" in reason for reason in path.verdict.reasons)


@pytest.mark.parametrize("strain", [0.1 * RAMP, 0.08 * waves(2)], ids=["rising", "uneven"])
def test_pressure_during_a_sweep_leaves_the_truth_within_the_bars(a_calibration, strain):
    sweep = scanned(HAND, Compression(strain))
    path = track(sweep, a_calibration, direction=1)
    assert path.verdict.reliable
    assert score(path, sweep.poses).mahalanobis < RADIUS_95
    assert path.length.interval[0] < HAND[-1, 2, 3] < path.length.interval[1]


def test_a_spin_between_two_straight_stretches_is_not_called_straight(a_calibration):
    straight, spin = stage_path(40, 0.17), turning_path(40, 0, spin=30, probe=PROBE)
    poses = np.concatenate([straight, straight[-1] @ spin[1:], straight[-1] @ spin[-1] @ straight[1:]])
    path = track(scanned(poses), a_calibration, direction=1)
    assert SPIN in path.verdict.reasons or score(path, poses).mahalanobis < RADIUS_95


def test_tissue_that_slides_under_a_still_probe_makes_no_calibration():
    with pytest.raises(InputError, match="tissue moved"):
        calibrate(scanned(STILL, Sliding(8 * RAMP, depth=6)), length=8)


def test_a_good_sweep_is_neither_flagged_nor_given_wider_bars(a_sweep):
    found = check_motion(a_sweep, np.arange(len(a_sweep)), np.diff(a_sweep.poses[:, 2, 3]))
    assert not found.reasons
    assert np.abs(found.deviation.sum(axis=0)).max() < 0.1  # mm, in a sweep of 19


@pytest.fixture(scope="module")
def leg(real_data):
    return read_sweep(real_data / "ultrasound" / "leg-long.igs.mha")


def test_real_sweeps_pass(leg, real_data):
    knee = read_sweep(real_data / "ultrasound" / "knee" / "pictures", spacing=0.042, start=107, stop=159)
    for sweep in (knee, *(leg.part(start, start + 72) for start in (0, 72, 144))):
        assert checked(sweep.frames, sweep.spacing, 0.6) == ()


def test_real_frames_that_are_squeezed_or_slide_under_a_still_skin_are_named(leg):
    rows, cols = np.indices(leg.frames.shape[1:])
    squeezed = [
        ndimage.map_coordinates(leg.frames[20], [rows / (1 - strain), cols], order=1, mode="mirror")
        for strain in 0.1 * RAMP[::2]
    ]
    assert checked(np.array(squeezed), leg.spacing, 0.05) == (PRESSURE,)
    sliding = leg.frames[:40].copy()
    sliding[:, :90] = sliding[0, :90]
    assert checked(sliding, leg.spacing, 0.3) == (TISSUE_MOVED,)
