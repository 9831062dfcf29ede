"""A weak prior on how a hand turns the probe.

A correlation length that is 3% off between the top and bottom of the image reads as a tilt that grows
steadily with travel. A hand's tilt wanders instead. The sweep itself shows by how much: hardly at all on
a stage, tens of degrees in a fan. So the size of the wander is averaged over, weighted by the evidence.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.thresholds import WANDER_LENGTHS, WANDERS
from ImagePoseLib.arrays import Array

_MOST_KNOTS = 32


def without_drift(
    turns: Array, travel: Array, scatter: Array, drifts: Sequence[tuple[Array, float]]
) -> tuple[Array, float]:
    """The steps of one angle with their likely drift removed, and the factor by which that shrinks its error.

    `travel` is each step's length and `scatter` its independent error. `drifts` are (deviation, correlation
    length) of the errors that last.
    """
    starts = np.unique(np.linspace(0, len(turns), _MOST_KNOTS, endpoint=False).astype(int))
    ends = np.concatenate([[0], np.add.reduceat(travel, starts).cumsum()])
    middles = (ends[1:] + ends[:-1]) / 2
    measured, knot = (
        np.add.reduceat(turns, starts),
        np.searchsorted(starts, np.arange(len(turns)), "right") - 1,
    )
    with_knots = sum(
        (np.exp(-np.abs(middles[:, None] - middles) / length) * np.add.reduceat(deviation, starts))[knot]
        * deviation[:, None]
        for deviation, length in drifts
    )
    assert isinstance(with_knots, np.ndarray)
    drift = np.add.reduceat(with_knots, starts)
    hands = []
    for wander, length in product(WANDERS, WANDER_LENGTHS):
        apart = np.abs(ends[:, None] - ends) / length
        hands.append(np.diff(np.diff(wander**2 * (1 + apart) * np.exp(-apart), axis=0), axis=1))
    covariances = np.array(hands) + drift + np.diag(np.add.reduceat(scatter**2, starts) + 1e-14)
    solved = np.linalg.solve(covariances, np.stack([measured, drift.sum(axis=0)], axis=1)[None])
    evidence = -0.5 * (solved[..., 0] @ measured + np.linalg.slogdet(covariances)[1])
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    total = solved[..., 0] @ drift.sum(axis=0)
    variance = weights @ (drift.sum() - solved[..., 1] @ drift.sum(axis=0) + (total - weights @ total) ** 2)
    return turns - with_knots @ (weights @ solved[..., 0]), float(
        np.sqrt(max(variance, 0) / (drift.sum() + 1e-30))
    )
