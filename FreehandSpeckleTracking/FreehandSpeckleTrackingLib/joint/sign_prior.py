"""What a hand is likely to do, where the pictures leave its direction in doubt.

It goes forwards, backs up briefly, or now and then turns round for good. Costs are -2 log probability.
"""

import numpy as np

from ImagePoseLib.arrays import Array

_BRIEF_STEP_COST = 0.5
_OVERCOUNTING = 2.5  # neighbouring pairs share their errors, so margins overstate the evidence
_SIGNS = np.array([1, -1, -1])  # of the states: forwards, briefly backwards, backwards for good


def weigh_signs(signs: Array, margins: Array, leanings: Array, turn_cost: float) -> tuple[Array, Array]:
    """The likeliest signs, and the probability that each is wrong.

    `margins[k]` is what the pictures charge for mirroring `signs` after step k, `leanings` is other evidence
    against each step being backwards, and `turn_cost` is the price of turning round for good.
    """
    own = (_SIGNS < 0) * leanings[:, None] + np.array([0, _BRIEF_STEP_COST, 0])
    own[:, 2] += np.linspace(
        1e-4, 2e-4, len(own)
    )  # of two long runs, the longer or else the later goes forwards
    own[0, 2] += turn_cost
    turns = np.not_equal.outer(_SIGNS, _SIGNS)
    links = margins[:, None, None] * (turns != (signs[1:] != signs[:-1])[:, None, None])
    links[:, :2, 2] += turn_cost
    best = _SIGNS[_least_totals(own, links).argmin(axis=1)]
    # Mirroring a whole sweep changes nothing, so doubt is counted from the middle of its longest run.
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(best)) + 1, [len(best)]])
    longest = np.diff(bounds).argmax()
    middle = (bounds[longest] + bounds[longest + 1]) // 2
    own[middle, best[middle] != _SIGNS] = np.inf
    totals = _least_totals(own, links)
    gap = np.abs(totals[:, 0] - totals[:, 1:].min(axis=1))
    return best, 1 / (1 + np.exp(np.minimum(gap / (2 * _OVERCOUNTING), 50)))


def _least_totals(own: Array, links: Array) -> Array:
    """`[step, state]`: the cost of the best sequence that has this state at this step."""
    before, after = np.zeros_like(own), np.zeros_like(own)
    for step, link in enumerate(links):
        before[step + 1] = ((before[step] + own[step])[:, None] + link).min(axis=0)
        after[-2 - step] = (links[-1 - step] + after[-1 - step] + own[-1 - step]).min(axis=1)
    return before + own + after
