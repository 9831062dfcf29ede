"""Frame ordering: which way each patch moved in each step, although correlation has no sign.

Of three frames, the two that correlate least are the outer ones. That holds for any falling curve,
so the order does not depend on the decorrelation model or its bias.
"""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.plane_fit import median_filter, nan_median
from ImagePoseLib.arrays import Array


def step_directions(correlations: Array, cells: Array) -> Array:
    """(frames - 1, patches) signs, for patches at (patches, 2) grid cells. Most steps are +1."""
    evidence = _turning_evidence(correlations)
    common = nan_median(evidence, axis=1)[:, None]
    forwards = np.ones(len(common) - 1, int)
    backwards = thresholds.COST_OF_RETREAT / len(forwards)
    whole_frame = _cheapest_directions(_turn_costs(common, thresholds.COMMON_TURN), forwards, backwards)[:, 0]
    whole_frame *= -1 if whole_frame.sum() < 0 else 1
    # A tilting probe moves some patches backwards, or turns them earlier than the rest.
    costs = _turn_costs(median_filter(evidence, cells), thresholds.LOCAL_TURN)
    turns = np.flatnonzero(np.diff(whole_frame)) + 1
    costs[turns] = np.minimum(costs[turns], 0)
    return _cheapest_directions(costs, whole_frame, thresholds.COST_OF_DISSENT)


def _turn_costs(evidence: Array, needed: float) -> Array:
    evidence = np.nan_to_num(evidence)
    return np.where(_peaks(evidence) & (evidence > thresholds.LEAST_EVIDENCE), needed - evidence, np.inf)


def _turning_evidence(correlations: Array) -> Array:
    """By how much frames t - k and t + k correlate better with each other than one does with t."""
    lags, frames, _ = correlations.shape
    total, count = np.zeros((2, *correlations.shape[1:]))
    for k in range(1, min(lags, frames - 1) // 2 + 1):
        before, after = correlations[k - 1, : -2 * k], correlations[k - 1, k:-k]
        gain = correlations[2 * k - 1, : -2 * k] - np.minimum(before, after)
        known = np.isfinite(gain) & (np.maximum(before, after) > thresholds.INFORMATIVE)
        total[k:-k] += np.where(known, gain, 0)
        count[k:-k] += known
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def _peaks(evidence: Array) -> Array:
    """The highest point of each stretch of positive evidence, along the first axis."""
    stretches, count = ndimage.label(evidence > 0, [[0, 1, 0]] * 3)
    peaks = np.zeros(evidence.shape, bool)
    if count:
        peaks[tuple(np.transpose(ndimage.maximum_position(evidence, stretches, np.arange(1, count + 1))))] = (
            True
        )
    return peaks


def _cheapest_directions(turn_costs: Array, expected: Array, cost_of_dissent: float) -> Array:
    """Viterbi's algorithm over the two directions; `turn_costs[t]` is for turning at frame t.

    Starting or ending against the `expected` direction costs as much as a turn.
    """
    steps, patches = len(expected), turn_costs.shape[1]
    signs = np.array([1, -1])
    dissent = cost_of_dissent * (expected[:, None] != signs)[:, :, None]
    total = np.zeros((2, patches))
    total[1] = thresholds.LOCAL_TURN
    turned = np.empty((steps, 2, patches), bool)
    for step in range(steps):
        by_turning = total[::-1] + turn_costs[step]
        turned[step] = by_turning < total
        total = np.minimum(total, by_turning) + dissent[step]
    state = (total + thresholds.LOCAL_TURN * (expected[-1] != signs)[:, None]).argmin(axis=0)
    directions = np.empty((steps, patches), int)
    for step in reversed(range(steps)):
        directions[step] = signs[state]
        state = state ^ turned[step, state, np.arange(patches)]
    return directions
