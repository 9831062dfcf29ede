"""The stages of tracking, each against a known answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.pose_chain import IN_PLANE, chain_steps, pivot_of
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import PairSystem, pair_sums
from FreehandSpeckleTrackingLib.in_plane.correlation import correlate, normalised_patches
from FreehandSpeckleTrackingLib.in_plane.motion import first_independent_lag, follow
from FreehandSpeckleTrackingLib.out_of_plane.joint.directions import weigh_signs
from FreehandSpeckleTrackingLib.out_of_plane.joint.tilt_drift import without_drift
from FreehandSpeckleTrackingLib.preprocessing import persistence
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import split_bands
from FreehandSpeckleTrackingLib.simulation import stage_path
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP
from ImagePoseLib.runtime.progress import stage
from Testing.FreehandSpeckleTracking.scans import scan, with_frames

GRID = PatchGrid.covering(Region((96, 96), (0.1, 0.1), (0, 0, 96, 96)), (24, 24), 9)


def followed(sweep, calibration):
    grid = calibration.scales.speckle.grid
    return follow(sweep, np.arange(len(sweep)), grid.region, grid, 0.0, stage(None))


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_a_shifted_copy_correlates_fully_at_its_shift(down, across):
    spectrum = ndimage.fourier_gaussian(np.fft.fft2(np.random.default_rng(0).normal(size=(96, 96))), 0.9)
    images = np.fft.ifft2([spectrum, ndimage.fourier_shift(spectrum, (down, across))]).real
    shifts = np.full((1, len(GRID), 2), (down, across))
    patches, _ = normalised_patches(GRID, images[:1])
    correlation, slope, _ = correlate(GRID, patches, images, np.array([1]), shifts).at(shifts)
    assert correlation[0, 4] == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(slope[0, 4], 0, atol=0.04)


def test_the_band_holds_speckle_and_no_shading():
    rows, cols = np.indices((50, 61), np.float32)
    shading, speckle = (
        split_bands(image[None])[0][0, 10:40, 10:50] for image in (rows + 2 * cols, np.sin(cols))
    )
    # The filter works in float32, and its sums here reach 16 · 256 · 150, where that steps by 0.06 / 256.
    np.testing.assert_allclose(shading, 0, atol=1e-3)
    assert np.corrcoef(speckle.ravel(), np.sin(cols)[10:40, 10:50].ravel())[0, 1] > 0.99


@given(st.integers(1, 30), st.integers(0, 99))
def test_the_banded_system_recovers_steps_from_their_sums(count, seed):
    steps, lags = np.random.default_rng(seed).normal(size=(count, 3)), (1, 2, 5)
    information = np.broadcast_to(np.eye(3) + 0.3, (count, 3, 3, 3))
    system = PairSystem(count, lags)
    system.add_pairs(information, (information @ pair_sums(steps, lags)[..., None])[..., 0])
    np.testing.assert_allclose(system.solve()[0], steps, atol=1e-9)


@pytest.mark.parametrize("step", [(0.013, -0.02, 0.1, 0, 0, 0.001), (0.6, 0.2, 0.1, 0, 0, -0.004)])
def test_in_plane_motion_is_found_to_a_tenth_of_a_pixel(a_calibration, step):
    steps = np.tile(step, (20, 1))
    sweep = scan(chain_steps(steps, pivot_of(a_calibration.region.outline)))
    error = followed(sweep, a_calibration).fine.in_plane - steps[:, IN_PLANE]
    assert (np.abs(error).mean(axis=0) < (0.0125, 0.0125, 0.001)).all()


@pytest.mark.parametrize("weight", [0.0, 0.3, 0.6])
def test_a_running_average_is_measured_from_the_pictures(weight):
    sweep = scan(stage_path(80, 0.2), frame_averaging=weight)
    assert persistence.persistence(persistence.detail_in_time(sweep, np.arange(80))) == pytest.approx(
        weight, abs=0.05
    )


def test_frames_that_a_scanner_blends_are_not_compared(a_calibration):
    sweep = scan(chain_steps(np.tile((0.3, 0, 0.1, 0, 0, 0), (45, 1)), np.zeros(3)))
    blended = with_frames(sweep, np.s_[:], ndimage.uniform_filter1d(sweep.frames, 3, axis=0))
    lags = [first_independent_lag(each, followed(each, a_calibration), 0.0) for each in (sweep, blended)]
    assert lags == [1, 3]


@pytest.mark.parametrize(("true", "kept"), [(0.0, False), (0.5, True)])
def test_a_steady_tilt_is_drift_unless_too_large_for_that(true, kept):
    travel = np.full(100, 0.2)
    turns = np.radians(0.015 + true) + np.random.default_rng(0).normal(0, 2e-5, 100)
    steadied, shrinkage = without_drift(turns, travel, np.full(100, 2e-5), [(travel * 0.002, WHOLE_SWEEP)])
    assert (steadied.sum() > 0.9 * turns.sum()) if kept else (abs(steadied.sum()) < 0.3 * turns.sum())
    assert (shrinkage > 0.9) == kept


@pytest.mark.parametrize(("margin", "believed"), [(60.0, True), (2.0, False)])
def test_turning_round_for_good_needs_evidence(margin, believed):
    signs, margins = np.repeat([1, -1], [50, 50]), np.full(99, 100.0)
    margins[49] = margin
    best, doubt = weigh_signs(signs, margins, np.zeros(100), turn_cost=10)
    assert (best[0] != best[-1]) == believed
    assert (doubt.max() < 0.01) == believed
