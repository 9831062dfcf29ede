"""The published methods as users reach them, with in-plane motion found from the images."""

import numpy as np
import pytest

from FreehandSpeckleTrackingLib import calibrate, read_sweep, samples, track
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.published_error_bars import score


def test_the_sample_sweep_is_reliable_and_ends_within_its_error_bars():
    sweep, calibration = (
        samples.sample_sweep(),
        calibrate(samples.sample_phantom(), step=samples.PHANTOM_STEP),
    )
    distance, error, predicted, length, reliable = score(sweep, calibration, "hyp-k2")
    assert reliable
    assert distance < RADIUS_95
    assert error < 0.06 * length and predicted < 0.1 * length


@pytest.mark.parametrize("method", ["nn", "hyp-k3"])
def test_a_real_leg_gets_a_rough_length_and_a_warning(leg, method):
    sweep, calibration = leg
    path = track(sweep, calibration, direction=1, method=method)
    low, high = path.length.interval
    assert path.length.value == pytest.approx(37, rel=0.4)
    assert low < 37 < high
    assert np.all(path.placed) and not path.verdict.reliable


@pytest.fixture(scope="module")
def leg(real_data):
    long, short = (read_sweep(real_data / "ultrasound" / f"leg-{name}.igs.mha") for name in ("long", "short"))
    return short, calibrate(long, poses=long.poses)
