"""Scanner settings that change after the calibration, or that make lengths depend on speed."""

from dataclasses import replace
from functools import cache

import pytest

from FreehandSpeckleTrackingLib import calibrate, track
from FreehandSpeckleTrackingLib.simulation import Tissue, simulate, stage_path
from Testing.FreehandSpeckleTracking.scans import PROBE, blended_scan, scan, true_length

CLIPPED = {"dim": {"headroom": 50}, "high contrast": {"dynamic_range": 28, "headroom": 20}}


@cache
def calibration_for(look):
    return calibrate(
        simulate(replace(PROBE, **CLIPPED[look]), Tissue(), stage_path(50, 0.1), seed=3), step=0.1
    )


@pytest.mark.parametrize("look", CLIPPED)
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"smoothing": 0.15}, "is smoothed more or less"),
        ({"envelope_averaging": 0.7}, "blends frames"),
        ({"frame_averaging": 0.6}, None),
    ],
)
def test_processing_switched_on_later_is_undone_or_named(look, change, reason):
    sweep = scan(stage_path(50, 0.18), seed=6, **CLIPPED[look], **change)
    path = track(sweep, calibration_for(look), direction=1)
    if reason:
        assert reason in " ".join(path.verdict.reasons)
    else:
        assert path.verdict.reliable
        assert path.length.value == pytest.approx(true_length(sweep), rel=0.06)


def test_persistence_before_compression_holds_only_at_the_calibrations_speed():
    first, same, slower = (
        scan(stage_path(50, step), seed=seed, envelope_averaging=0.7)
        for seed, step in enumerate((0.26, 0.26, 0.13))
    )
    calibration = calibrate(first, step=0.26)
    path = track(same, calibration, direction=1)
    assert path.verdict.reliable
    assert path.length.value == pytest.approx(true_length(same), rel=0.06)
    assert "depend on speed" in " ".join(track(slower, calibration, direction=1).verdict.reasons)
    switched_off = scan(stage_path(50, 0.15))
    assert "blends frames" in " ".join(track(switched_off, calibration, direction=1).verdict.reasons)


def test_a_scanner_that_blends_frames_is_followed_by_its_anatomy():
    calibration, sweep = calibrate(blended_scan(seed=31)), blended_scan(seed=32)
    path = track(sweep, calibration, direction=1)
    assert calibration.scales.speckle is None
    assert [curve.label[:6] for curve in calibration.curves()] == ["Detail"] * 3
    assert path.verdict.reliable
    assert path.length.value == pytest.approx(true_length(sweep), rel=0.15)
