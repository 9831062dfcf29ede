"""Choosing which distances to fuse: spanning-tree starts (5, 6) and the hypothesis test (4)."""

import numpy as np
from scipy import sparse

from FreehandSpeckleTrackingLib.out_of_plane.estimate import is_consistent
from FreehandSpeckleTrackingLib.out_of_plane.published.fusion import fuse
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress, stage


def start_costs(method: str, distances: Array, variances: Array, stretch: Array) -> Array:
    """κ1 of (5), or κ2 or κ3 of (6), for unsigned distances and each pair's r_e."""
    if method == "hyp-k1":
        return np.broadcast_to(np.arange(1.0, len(distances) + 1)[:, None, None], distances.shape)
    return np.sign(stretch - 1) * (distances if method == "hyp-k2" else distances / variances)


def spanning_tree(costs: Array, candidates: Array) -> Array:
    """Which pairs form each patch's minimal spanning tree.

    Where the candidates do not connect the frames, consecutive pairs close the gaps.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree  # slow to load

    _, frames, patches = candidates.shape
    edges = candidates.copy()
    edges[0, :-1] = True
    lag, frame, patch = np.nonzero(edges)
    # Sparse graphs read a cost of zero as no edge, and a tree depends only on the costs' order.
    ranks = np.empty(len(lag))
    ranks[np.argsort(np.where(candidates, costs, np.inf)[edges], kind="stable")] = np.arange(1, len(lag) + 1)
    first = (patch * frames + frame).astype(np.int32)
    graph = sparse.csr_array((ranks, (first, first + np.int32(lag) + 1)), shape=(frames * patches,) * 2)
    ends = minimum_spanning_tree(graph, overwrite=True).nonzero()
    first, second = np.minimum(*ends), np.maximum(*ends)
    tree = np.zeros_like(candidates)
    tree[second - first - 1, first % frames, first // frames] = True
    return tree


def select(
    distances: Array, variances: Array, candidates: Array, start: Array, progress: Progress | None = None
) -> Array:
    """The pairs accepted by section 3.1, from signed distances and a spanning tree.

    Each lag in turn is tested against the fusion of all accepted so far. A patch stops at the first
    lag of which it holds no pair. Unlike in the paper, the starting tree's pairs count towards that.
    """
    accepted = start.copy()
    active = np.ones(start.shape[2], bool)
    start_lags = np.flatnonzero(start.any(axis=(1, 2)))[-1] + 1
    for lag in range(1, min(len(distances) + 1, start.shape[1])):
        stage(progress)((lag - 1) / len(distances), "Testing distances")
        untested = candidates[lag - 1, :-lag] & ~start[lag - 1, :-lag]
        tested = np.flatnonzero(active & untested.any(axis=0))
        if not len(tested):
            continue
        band = np.s_[: max(lag, start_lags), :, tested]
        pairs = np.s_[lag - 1, : start.shape[1] - lag]
        fused = fuse(distances[band], np.where(accepted[band], 1 / variances[band], 0))
        expected, variance = fused.separation(lag)
        measured = np.abs(distances[pairs][:, tested])
        passed = untested[:, tested] & is_consistent(
            measured, np.abs(expected), variance + variances[pairs][:, tested]
        )
        accepted[pairs][:, tested] |= passed
        active[tested] = accepted[pairs][:, tested].any(axis=0)
    return accepted
