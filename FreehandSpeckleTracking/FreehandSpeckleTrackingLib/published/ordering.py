"""Frame ordering: which way each patch moved in each step, although correlation has no sign.

Of three frames, the two that correlate least are the outer ones. That holds for any falling curve,
so the order does not depend on the decorrelation model or its bias.
"""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.published.smoothing import nan_median
from ImagePoseLib.arrays import Array

_COMMON_TURN = 0.04  # mean gain in correlation that shows a turn of the whole frame
_LOCAL_TURN = 0.1  # and of one patch
_COST_OF_DISSENT = 0.004  # for each step in which a patch moves against the frame
_INFORMATIVE = 0.35  # a pair that correlates less says nothing of its distance


def step_directions(correlations: Array) -> Array:
    """(frames - 1, patches) of +1 and -1. The frame as a whole starts with +1."""
    evidence = _turning_evidence(correlations)
    common = np.nan_to_num(nan_median(evidence, axis=1), nan=-1.0)
    turns = _peaks(common) & (common > _COMMON_TURN)
    whole_frame = np.where(np.cumsum(turns[:-1]) % 2, -1, 1)
    # A tilting probe moves some patches backwards, or turns them earlier than the rest.
    local = np.nan_to_num(evidence, nan=-1.0)
    costs = np.where(_peaks(local), _LOCAL_TURN - local, np.inf)
    costs[turns] = np.minimum(costs[turns], 0)
    return _cheapest_directions(costs, whole_frame)


def _turning_evidence(correlations: Array) -> Array:
    """By how much frames t - k and t + k correlate better with each other than one does with t."""
    lags, frames, _ = correlations.shape
    total, count = np.zeros((2, *correlations.shape[1:]))
    for k in range(1, min(lags, frames - 1) // 2 + 1):
        before, after = correlations[k - 1, : -2 * k], correlations[k - 1, k:-k]
        gain = correlations[2 * k - 1, : -2 * k] - np.minimum(before, after)
        known = np.isfinite(gain) & (np.maximum(before, after) > _INFORMATIVE)
        total[k:-k] += np.where(known, gain, 0)
        count[k:-k] += known
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def _peaks(evidence: Array) -> Array:
    """The highest point of each stretch of positive evidence, along the first axis."""
    along_time = np.zeros((3,) * evidence.ndim, bool)
    along_time[(slice(None),) + (1,) * (evidence.ndim - 1)] = True
    stretches, count = ndimage.label(evidence > 0, along_time)
    peaks = np.zeros(evidence.shape, bool)
    if count:
        peaks[tuple(np.transpose(ndimage.maximum_position(evidence, stretches, np.arange(1, count + 1))))] = (
            True
        )
    return peaks


def _cheapest_directions(turn_costs: Array, whole_frame: Array) -> Array:
    """Viterbi's algorithm over the two directions; `turn_costs[t]` is for turning at frame t."""
    steps, patches = len(whole_frame), turn_costs.shape[1]
    signs = np.array([1, -1])
    dissent = _COST_OF_DISSENT * (whole_frame[:, None] != signs)[:, :, None]
    total = np.zeros((2, patches))
    total[1] = _LOCAL_TURN
    turned = np.empty((steps, 2, patches), bool)
    for step in range(steps):
        by_turning = total[::-1] + turn_costs[step]
        turned[step] = by_turning < total
        total = np.minimum(total, by_turning) + dissent[step]
    state = (total + _LOCAL_TURN * (whole_frame[-1] != signs)[:, None]).argmin(axis=0)
    directions = np.empty((steps, patches), int)
    for step in reversed(range(steps)):
        directions[step] = signs[state]
        state = state ^ turned[step, state, np.arange(patches)]
    return directions
