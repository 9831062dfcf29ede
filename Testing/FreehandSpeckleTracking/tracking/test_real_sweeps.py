import numpy as np
import pytest

from FreehandSpeckleTrackingLib import calibrate, read_sweep, track
from ImagePoseLib import InputError
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.tracking_scores import score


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
