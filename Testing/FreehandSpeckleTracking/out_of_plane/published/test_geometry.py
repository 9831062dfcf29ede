"""Frame ordering, the median filter and the robust planes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from FreehandSpeckleTrackingLib.out_of_plane.published.ordering import step_directions
from FreehandSpeckleTrackingLib.out_of_plane.published.plane_fit import (
    fit_planes,
    median_filter,
    nan_median,
    spans_a_plane,
)

CELLS = np.indices((6, 5)).reshape(2, -1).T
CENTRES = CELLS * (4.0, 6.0) - (10, 12)


def directions_for(steps, floor=0.0):
    """From noisy correlations of (steps, patches) motion in correlation lengths."""
    steps = np.broadcast_to(steps, (len(steps), len(CELLS)))
    positions = np.vstack([np.zeros(len(CELLS)), steps.cumsum(axis=0)])
    correlations = np.full((12, *positions.shape), np.nan)
    for lag in range(1, 13):
        correlations[lag - 1, :-lag] = 0.97 * np.exp(-0.5 * (positions[lag:] - positions[:-lag]) ** 2)
    correlations = floor + (1 - floor) * correlations
    correlations += 0.1 * (1 - correlations) * np.random.default_rng(0).standard_normal(correlations.shape)
    return step_directions(correlations, CELLS)


@pytest.mark.parametrize("floor", [0.0, 0.5])
def test_a_reversal_is_found_whatever_correlation_persists(floor):
    steps = np.repeat([0.25, -0.2, 0.3], [30, 12, 30])[:, None]
    assert (directions_for(steps, floor) == np.sign(steps)).mean() > 0.99


def test_a_pause_is_not_a_reversal():
    assert (directions_for(np.repeat([0.25, 0, 0.25], [30, 20, 30])[:, None]) == 1).all()


def test_a_sweep_may_end_backwards():
    steps = np.repeat([0.25, -0.25], [50, 15])[:, None]
    directions = directions_for(steps)
    assert (directions[:49] == 1).all() and (directions[51:] == -1).all()  # to within a frame


def test_a_tilt_sends_only_the_deep_patches_backwards():
    steps = np.full((80, len(CELLS)), 0.25)
    steps[30:45, CELLS[:, 0] >= 4] = -0.25
    assert (directions_for(steps) == np.sign(steps)).mean() > 0.99


def test_the_median_filter_keeps_a_tilted_plane_with_holes_and_removes_a_spike():
    kept = np.delete(np.arange(len(CELLS)), [3, 21])
    plane = (CENTRES @ (0.1, -0.07))[None]
    np.testing.assert_allclose(median_filter(plane[:, kept], CELLS[kept]), plane[:, kept], atol=1e-12)
    assert np.abs(median_filter(plane + 50 * (np.arange(30) == 12), CELLS) - plane).max() < 0.5


@given(st.integers(0, 999))
def test_planes_are_recovered_although_four_patches_in_ten_are_far_off(seed):
    rng = np.random.default_rng(seed)
    planes = rng.normal(0, (5, 0.1, 0.1), (70, 3))
    positions = planes[:, :1] + planes[:, 1:] @ CENTRES.T + rng.normal(0, 0.01, (70, 30))
    wrong = rng.choice(30, 12, replace=False)
    positions[:, wrong] += rng.uniform(1, 4, (70, 12))
    fitted, inliers = fit_planes(positions, CENTRES)
    assert np.abs(fitted - planes).max() < 0.02
    assert not inliers[:, wrong].any()


def test_too_few_patches_or_one_row_of_them_give_no_plane():
    assert spans_a_plane(CENTRES[:6])
    assert not spans_a_plane(CENTRES[3:7])
    assert not spans_a_plane(CENTRES[::5])


def test_the_median_skips_nan():
    values = np.array([[3, np.nan, 1, 2], [4, 1, np.nan, np.nan], [np.nan] * 4])
    np.testing.assert_array_equal(nan_median(values, axis=1), [2, 2.5, np.nan])
