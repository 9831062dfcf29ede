"""Equations (2) to (6), against dense linear algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from FreehandSpeckleTrackingLib.out_of_plane.estimate import is_consistent
from FreehandSpeckleTrackingLib.out_of_plane.published.fusion import fuse
from FreehandSpeckleTrackingLib.out_of_plane.published.selection import select, spanning_tree, start_costs


def separations(positions, lags):
    pairs = np.full((lags, *positions.shape), np.nan)
    for lag in range(1, min(lags + 1, len(positions))):
        pairs[lag - 1, :-lag] = positions[lag:] - positions[:-lag]
    return pairs


@given(st.integers(2, 14), st.integers(1, 6), st.integers(0, 999))
def test_banded_fusion_equals_dense_least_squares_and_its_covariance(frames, lags, seed):
    rng = np.random.default_rng(seed)
    distances = separations(rng.normal(size=(frames, 3)), lags) + rng.normal(size=(lags, frames, 3))
    weights = rng.uniform(0.1, 9, distances.shape) * np.isfinite(distances)
    weights[1:] *= rng.random(weights[1:].shape) < 0.6
    fused = fuse(distances, weights)
    for patch in range(3):
        lag, first = np.nonzero(weights[..., patch])
        design = (np.eye(frames)[first + lag + 1] - np.eye(frames)[first])[:, 1:]
        weighted = design.T * weights[lag, first, patch]
        covariance = np.linalg.inv(weighted @ design)
        expected = covariance @ weighted @ distances[lag, first, patch]
        np.testing.assert_allclose(fused.positions[:, patch], [0, *expected], atol=1e-9)
        for k in range(min(lags + 1, frames)):
            dense = np.diag(np.pad(covariance, (1, 0)), k)
            np.testing.assert_allclose(fused.covariance[k, : frames - k, patch], dense, atol=1e-9)


def test_the_test_rejects_one_unbiased_measurement_in_a_hundred():
    errors = np.random.default_rng(0).normal(0, 0.3, 200_000)
    assert 1 - is_consistent(1 + errors, 1, 0.09).mean() == pytest.approx(0.01, abs=0.001)


def kruskal_cost(costs, candidates):
    group, total = list(range(costs.shape[1])), 0
    for cost, lag, first in sorted(zip(costs[candidates], *np.nonzero(candidates), strict=True)):
        a, b = group[first], group[first + lag + 1]
        if a != b:
            group, total = [a if member == b else member for member in group], total + cost
    return total


@given(st.integers(0, 999))
def test_the_start_is_a_minimal_tree_even_with_zero_and_negative_costs(seed):
    candidates = np.isfinite(separations(np.zeros((12, 2)), 4))
    costs = np.random.default_rng(seed).integers(-2, 3, candidates.shape).astype(float)
    tree = spanning_tree(costs, candidates)
    assert tree.sum(axis=(0, 1)).tolist() == [11, 11]
    for patch in range(2):
        assert costs[..., patch][tree[..., patch]].sum() == kruskal_cost(
            costs[..., patch], candidates[..., patch]
        )


def test_a_consecutive_pair_closes_a_gap_that_no_candidate_spans():
    candidates = np.isfinite(separations(np.zeros((8, 1)), 2))
    candidates[0, 3] = candidates[1, 2:4] = False
    tree = spanning_tree(np.ones(candidates.shape), candidates)
    assert tree.sum() == 7
    assert np.argwhere(tree & ~candidates).tolist() == [[0, 3, 0]]


@pytest.mark.parametrize(
    "method, stretch, lag",
    [("hyp-k1", 0.8, 1), ("hyp-k2", 1.2, 1), ("hyp-k2", 0.8, 3), ("hyp-k3", 1.2, 1), ("hyp-k3", 0.8, 3)],
)
def test_the_second_and_third_starts_prefer_long_pairs_only_where_the_model_fails(method, stretch, lag):
    distances = separations(0.1 * np.arange(30.0)[:, None], 3)
    costs = start_costs(method, distances, np.full_like(distances, 1e-3), np.full_like(distances, stretch))
    assert spanning_tree(costs, np.isfinite(distances))[lag - 1].sum() == 30 - lag


def test_selection_keeps_unbiased_lags_and_drops_those_that_persistent_structure_shortens():
    rng = np.random.default_rng(0)
    truth = 0.1 * np.arange(80.0)[:, None] * np.ones(4)
    distances = np.minimum(separations(truth, 8), 0.4) + rng.normal(0, 0.01, (8, 80, 4))
    variances, candidates = np.full_like(distances, 1e-4), np.isfinite(distances)
    start = spanning_tree(start_costs("hyp-k1", distances, variances, variances), candidates)
    accepted = select(distances, variances, candidates, start)
    assert accepted[:4].sum() / candidates[:4].sum() > 0.97
    assert not accepted[4:].any()
    assert np.abs(fuse(distances, accepted * 1e4).positions - truth).max() < 0.05
    assert np.abs(fuse(distances, candidates * 1e4).positions - truth).max() > 1
