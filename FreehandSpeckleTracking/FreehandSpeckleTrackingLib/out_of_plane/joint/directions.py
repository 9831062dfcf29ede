"""Which way each step went. Correlation has no sign, but frames that the probe returns to are alike again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import FLOOR, STRETCH, TOP, WINDOW, JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import falloff, inverse_falloff
from ImagePoseLib.arrays import Array

_SIGNS = np.array([1, -1, -1])  # of the states: forwards, briefly backwards, backwards for good


def weigh_signs(
    signs: Array, margins: Array, direction_prior: Array, turn_cost: float
) -> tuple[Array, Array]:
    """The likeliest signs, and the probability that each is wrong.

    `margins[k]` is what the pictures charge for mirroring `signs` after step k. `direction_prior` is other
    evidence against each step being backwards, and `turn_cost` is the price of turning round for good.
    """
    own = (_SIGNS < 0) * direction_prior[:, None] + np.array([0, thresholds.BRIEF_STEP_COST, 0])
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
    return best, 1 / (1 + np.exp(np.minimum(gap / (2 * thresholds.OVERCOUNTING), 50)))


def _least_totals(own: Array, links: Array) -> Array:
    """`[step, state]`: the cost of the best sequence that has this state at this step."""
    before, after = np.zeros_like(own), np.zeros_like(own)
    for step, link in enumerate(links):
        before[step + 1] = ((before[step] + own[step])[:, None] + link).min(axis=0)
        after[-2 - step] = (links[-1 - step] + after[-1 - step] + own[-1 - step]).min(axis=1)
    return before + own + after


_ZONES = 3  # a side
_KEPT = 16  # partial solutions


@dataclass(frozen=True, eq=False)
class Directions:
    """The evidence for the steps' signs, with the patches pooled into a few zones.

    A zone's level runs from 0 at its patches' floors to 1 at their tops. Steps are (tz, tilt, yaw), so a
    probe that tilts faster than it advances, and moves its zones in opposite ways, needs no special case.
    """

    fit: JointFit

    def unsigned_steps(self) -> Array:
        """Each step without its sign, from neighbouring keys."""
        levels, weights = (part[:, 0] for part in self._levels)
        squared = inverse_falloff(np.clip(levels, 0.05, 1.1)) - self._swing[:, 0]
        squared *= self._widths**2
        steps = self._bearings(squared, weights)
        shown = (weights * (steps @ self._basis.T) ** 2).sum(axis=1)
        steps *= np.sqrt(np.maximum((weights * squared).sum(axis=1) / (shown + TINY), 1e-4))[:, None]
        known = np.flatnonzero(weights.any(axis=1))
        if not len(known):
            return 0 * steps
        nearest = np.minimum(np.searchsorted(known, np.arange(len(steps))), len(known) - 1)
        return steps[known[nearest]]

    def _bearings(self, squared: Array, weights: Array) -> Array:
        """The mix of advance, tilt and yaw around each step. Squared distance is quadratic in place."""
        scale = np.sqrt((self._basis**2).mean(axis=0)) + TINY
        terms = (self._basis[:, :, None] * self._basis[:, None] / np.outer(scale, scale)).reshape(-1, 9)
        weighted = terms.T * weights[:, None]
        damping = np.diag([1e-3] + [0.3] * 8)  # towards plain advance
        forms = np.linalg.solve(weighted @ terms + damping, weighted @ squared[..., None]).reshape(-1, 3, 3)
        forms[:, 0, 0] = np.maximum(forms[:, 0, 0], 0.5 * np.median(np.abs(forms[:, 0, 0])))
        bearings = np.linalg.eigh(ndimage.uniform_filter1d(forms, 7, axis=0))[1][..., -1] / scale
        return bearings * np.where(bearings[:, :1] < 0, -1, 1)

    def signed(self, lengths: Array, direction_prior: Array) -> Array:
        """These unsigned steps, each the way that the pictures and a hand's habits make likeliest."""
        return self.weigh(lengths * self._search(lengths, direction_prior)[:, None], direction_prior)[0]

    def weigh(self, steps: Array, direction_prior: Array) -> tuple[Array, Array]:
        """These signed steps, mirrored where a hand's habits outweigh the pictures; and the doubt in each."""
        signs = np.where(steps[:, 0] < 0, -1, 1)
        margins = np.maximum(self.margins(steps), 0)
        best, doubt = weigh_signs(signs, margins, direction_prior, thresholds.LASTING_TURN_COST)
        return steps * (best * signs)[:, None], doubt

    def _search(self, steps: Array, direction_prior: Array) -> Array:
        """The signs of least cost, by a beam search. `direction_prior` is the cost of each being -1."""
        back = np.array(self.fit.seen.lags)
        moves, turn_costs = self._moves(steps), self._turn_costs(steps)
        positions, totals, recent = np.zeros((2, back[-1], *moves.shape[1:])), np.zeros(2), np.array([0, 1])
        history = []
        for step, move in enumerate(moves):
            parents, backward = np.divmod(np.arange(2 * len(totals)), 2)
            arrived = positions[parents, -1] + move * (1 - 2 * backward[:, None, None])
            pairs = self._cost(
                np.maximum(step + 1 - back, 0), arrived[:, None] - positions[:, -back][parents]
            )
            totals = totals[parents] + pairs @ (back <= step + 1) + direction_prior[step] * backward
            totals += turn_costs[step] * (backward != recent[parents] % 2)
            recent = (2 * recent[parents] + backward) % 2 ** min(back[-1], 60)
            order = np.argsort(totals, kind="stable")
            # Solutions that agree on the recent steps share their future, so only the best goes on.
            kept = order[np.sort(np.unique(recent[order], return_index=True)[1])[:_KEPT]]
            positions = np.concatenate([positions[parents[kept], 1:], arrived[kept, None]], axis=1)
            totals, recent = totals[kept], recent[kept]
            history.append((parents[kept], backward[kept]))
        signs, best = np.empty(len(steps)), 0
        for step, (parents, backward) in reversed(list(enumerate(history))):
            signs[step], best = 1 - 2 * backward[best], parents[best]
        return signs

    def margins(self, steps: Array) -> Array:
        """For each inner frame, the cost of mirroring all steps after it. Near 0, the images allow both."""
        lags, first = self.fit.seen.lags, np.arange(len(steps))[:, None]
        moves = self._moves(steps)
        whole = pair_sums(moves, lags)
        present = self._cost(first, whole)
        margins = np.zeros(len(steps) + lags[-1])
        for ahead in range(1, lags[-1]):
            mirrored = 2 * pair_sums(moves, [ahead]) - whole
            margins[ahead:][: len(steps)] += (self._cost(first, mirrored) - present) @ (
                np.array(lags) > ahead
            )
        return (margins[: len(steps)] + self._turn_costs(steps))[1:]

    def _moves(self, steps: Array) -> Array:
        """`[step, 2, zone]`: the distance and the lean, in correlation lengths."""
        lean = self._turning[0] * steps @ (self._shares @ self.fit.seen.grid.lean_basis).T
        return np.stack([steps @ self._basis.T / self._widths, lean], axis=1)

    def _cost(self, first: Array, moves: Array) -> Array:
        levels, weights, swing = (
            part[first, np.arange(part.shape[1])] for part in (*self._levels, self._swing)
        )
        apart = moves[..., 0, :] ** 2 + moves[..., 1, :] ** 2 + swing
        misfit = (levels - falloff(apart)[0]) / thresholds.LEVEL_ERROR
        # Much can make two frames less alike than modelled, but nothing can make them more so.
        misfit = np.maximum(misfit, thresholds.LENIENCE * misfit)
        return 4 * (weights * np.log1p(misfit * misfit / 4)).sum(axis=-1)

    def _turn_costs(self, steps: Array) -> Array:
        """Of reversing each step against the one before. A hand slows before it turns."""
        moves = steps @ self._basis.T / self.fit.seen.durations[:, None]
        agreement = (moves[1:] * moves[:-1]).mean(axis=1)
        sizes = np.sqrt((moves**2).mean(axis=1)) + TINY
        cosine = agreement / (sizes[1:] * sizes[:-1])
        return np.append(
            0, thresholds.TURN_COST * (cosine + np.clip(2 * agreement / np.median(sizes) ** 2, -3, 3))
        )

    @cached_property
    def _members(self) -> Array:
        """(patches, zones), 1 where the patch is in the zone."""
        rows, cols = (np.arange(count) * _ZONES // count for count in self.fit.seen.grid.layout)
        zones = (rows[:, None] * _ZONES + cols).ravel()
        return (zones[:, None] == np.unique(zones)).astype(np.float32)

    @cached_property
    def _shares(self) -> Array:
        shares = self._members.T * (self.fit.influence.sum(axis=0) + TINY)
        return shares / shares.sum(axis=1, keepdims=True)

    @cached_property
    def _basis(self) -> Array:
        return self._shares @ self.fit.seen.grid.elevation_basis

    @property
    def _turning(self) -> list[float]:
        return (np.sqrt(self.fit.gains) * thresholds.TURNING).tolist()

    @cached_property
    def _swing(self) -> Array:
        return (self._turning[1] * self.fit.seen.swing) ** 2 @ self._shares.T

    @cached_property
    def _widths(self) -> Array:
        return self._shares @ (self.fit.widths * np.exp(self.fit.curves[..., STRETCH].mean(axis=0)))

    @cached_property
    def _levels(self) -> tuple[Array, Array]:
        """`[first key, lag, zone]`: the levels, and weights that sum to 1 for a pair."""
        fit, window = self.fit, np.arange(len(self.fit.steps)) // WINDOW
        # A missed turn passes for a high floor, but only in its own window.
        floor = np.minimum(
            fit.curves[..., FLOOR], ndimage.median_filter(fit.curves[..., FLOOR], (5, 1)) + 0.03
        )
        top, floor = (part.astype(np.float32)[window, None] for part in (fit.curves[..., TOP], floor))
        weights = (
            np.isfinite(fit.seen.correlation)
            * (fit.influence.astype(np.float32)[window] * fit.seen.echo**2)[:, None]
        )
        above = (np.nan_to_num(fit.seen.correlation - floor) * weights) @ self._members
        full = ((top - floor) * weights) @ self._members
        return above / (full + TINY), full / (full.sum(axis=2, keepdims=True) + TINY)
