"""Least squares for the steps between frames, from measurements on pairs of frames a few steps apart.

A pair sees the sum of the steps between its frames, so the normal equations are banded and the cost is
linear in the number of frames. Arrays over pairs are `[first frame, lag, ...]`.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solveh_banded

from ImagePoseLib.arrays import Array


def pair_sums(steps: Array, lags: Sequence[int] | Array) -> Array:
    """[first frame, lag, ...]: the sum of the steps between each pair, cut short at the last frame."""
    positions = np.concatenate([np.zeros_like(steps[:1]), steps.cumsum(axis=0)])
    partners = np.minimum(np.arange(len(steps))[:, None] + np.array(lags), len(steps))
    return positions[partners] - positions[:-1, None]


class PairSystem:
    """Normal equations for `count` steps of three parts each, built one window of first frames at a time.

    `extras` further unknowns may touch every step. Scores then have a last axis: the misfit's, then theirs.
    """

    def __init__(self, count: int, lags: Sequence[int], window: int = 8, extras: int = 0) -> None:
        self.count, self.window = count, window
        self.span = span = window + max(max(lags), 2) - 1
        after_first = np.arange(span) - np.arange(window)[:, None, None]
        # [pair in a window, step from the window's start]: whether the pair spans the step
        self.spans = ((after_first >= 0) & (after_first < np.array(lags)[:, None])).reshape(-1, span) * 1.0
        self._band = np.zeros((3 * (count + span), 3 * span))
        self._right = np.zeros((count + span, 3, 1 + extras))
        self._extra_matrix, self._extra_right = np.zeros((extras, extras)), np.zeros(extras)

    def add_pairs(self, information: Array, scores: Array) -> None:
        """Add `information[first, lag, 3, 3]` and `scores[first, lag, 3]`, which is it times the misfit."""
        for start in range(0, self.count, self.window):
            own = np.s_[start : start + self.window]
            self.add_window(start, *self.window_equations(information[own], scores[own]))

    def window_equations(self, information: Array, scores: Array) -> tuple[Array, Array]:
        """The dense matrix and right-hand side that one window's pairs give the steps that they span."""
        spans = self.spans[: information.size // 9]
        # One part at a time, since BLAS spends more on waking its threads for the whole than they save.
        blocks = spans.T * information.reshape(-1, 3, 3, 1).transpose(1, 2, 3, 0) @ spans
        matrix = blocks.transpose(2, 0, 3, 1).reshape(3 * self.span, -1)
        return matrix, spans.T @ scores.reshape(len(spans), -1)

    def add_window(self, start: int, matrix: Array, right: Array) -> None:
        size = len(matrix)
        padded = np.zeros((size + 1, 2 * size))
        padded[:size, :size] = matrix
        from_diagonal = padded.ravel()[: size * (2 * size + 1)].reshape(size, -1)[:, :size]
        self._band[3 * start : 3 * start + size] += from_diagonal
        self._right[start : start + self.span] += right.reshape(self.span, 3, -1)

    def add_steps(self, weights: Array, misfits: Array) -> None:
        """Pull each step by its (count, 3) misfit."""
        self._band[: 3 * self.count, 0] += np.broadcast_to(weights, misfits.shape).ravel()
        self._right[: self.count, :, 0] += weights * misfits

    def add_smoothness(self, steps: Array, durations: Array, deviation: Array) -> None:
        """Expect the velocity to change by `deviation` a frame, with the heavy tails of a hand's jerks.

        `steps` is the current estimate, to which the solution is added.
        """
        rate = 1 / durations[:, None]
        change = np.diff(steps * rate, axis=0)
        variance = deviation**2 * (durations[1:] + durations[:-1])[:, None] / 2
        weights = 1 / (variance + change**2 / 4)
        band = self._band[: 3 * self.count].reshape(self.count, 3, -1)
        band[1:, :, 0] += weights * rate[1:] ** 2
        band[:-1, :, 0] += weights * rate[:-1] ** 2
        band[:-1, :, 3] -= weights * rate[1:] * rate[:-1]
        self._right[1 : self.count, :, 0] -= weights * change * rate[1:]
        self._right[: self.count - 1, :, 0] += weights * change * rate[:-1]

    def add_extras(self, matrix: Array, right: Array) -> None:
        self._extra_matrix += matrix
        self._extra_right += right

    def solve(self) -> tuple[Array, Array]:
        """The (count, 3) change to the steps, and that to the extras."""
        band, right = self._band[: 3 * self.count], self._right[: self.count].reshape(3 * self.count, -1)
        solved = solveh_banded(band.T[: len(band)], right, lower=True, check_finite=False)
        links = right[:, 1:].T
        extras = np.linalg.solve(
            self._extra_matrix - links @ solved[:, 1:], self._extra_right - links @ solved[:, 0]
        )
        return (solved[:, 0] - solved[:, 1:] @ extras).reshape(-1, 3), extras
