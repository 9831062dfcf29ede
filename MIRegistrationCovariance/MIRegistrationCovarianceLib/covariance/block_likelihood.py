"""The blocks' shifts by the fit's own likelihood, at its full resolution.

Correlation finds a block from several voxels away, but it misplaces layered tissue between contrasts: the
dark of skull and fluid in T1 is laid on the skull alone in T2. The joint histogram knows which values belong
together. So it accepts or rejects each proposed shift, and then takes a Newton step.
"""

from dataclasses import replace

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.covariance.block_matching import (
    BLOCK,
    TINY,
    BlockMatch,
    BlockShifts,
    limited,
    no_surer_than,
)
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.interpolation import map_points, nearest, within
from MIRegistrationCovarianceLib.image.linalg import sums_at, times
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective, read

_SPREAD = np.random.default_rng(0).uniform(-0.5, 0.5, (thresholds.CLOSE_POINTS[1], 3))  # over a block


class BlockLikelihood:
    """`grid` is the one whose voxels were matched. Shifts are in its voxels."""

    def __init__(self, match: BlockMatch, grid: Grid, fit: Fit) -> None:
        self._match, self._grid, self._fit = match, grid, fit
        self._tables = [fit.histogram.table(*orders) for orders in ((0, 0), (0, 1), (1, 1))]
        self._labels = match.labels(map_points(grid.from_ras, fit.objective.samples.points))

    def survey(self, proposed: BlockShifts) -> BlockShifts:
        """Every block, from the fit's own few points in it."""
        return self._measure(self._fit, self._labels, proposed, [proposed.shifts])

    def close_look(self, which: Array, proposed: BlockShifts, guesses: Array) -> BlockShifts:
        """The blocks numbered `which`, from about as many new points as they have independent voxels."""
        objective, grid = self._fit.objective, self._grid
        voxel = max(one.spacing.prod() for one in (objective.sampled, objective.interpolated))
        count = int(np.clip(BLOCK**3 * grid.spacing.prod() / voxel, *thresholds.CLOSE_POINTS))
        indices = (self._match.centres[which, None] + BLOCK * _SPREAD[:count]).reshape(-1, 3).T
        inside = nearest(self._match.valid, indices) & within(indices, grid.size, 0)
        labels = np.repeat(which, count)[inside]
        points = map_points(grid.to_ras, np.ascontiguousarray(indices[:, inside], np.float32))
        values, gradients = read(objective.sampled, np.eye(4), points)
        samples = Samples(points, np.ones(len(labels), np.float32))
        dense = replace(objective, samples=samples, values=values, gradients=gradients, gains=None)
        if objective.gains is not None:  # they are smooth, so each block takes the mean around it
            sums = self._sums(self._labels, np.vstack([objective.gains, np.ones_like(objective.gains[:1])]))
            sums += self._match.around(sums) + 1e-3
            dense = dense.with_gains((sums[:, :2] / sums[:, 2:]).T.astype(np.float32).take(labels, axis=1))
        return self._measure(dense.at(self._fit.pose), labels, proposed, [proposed.shifts, guesses])

    def _measure(self, still: Fit, labels: Array, proposed: BlockShifts, starts: list[Array]) -> BlockShifts:
        """From the likeliest of no shift and the `starts`, the first of which is correlation's."""
        log_ratios = self._tables[0]
        there = [
            log_ratios.take(self._shifted(still.objective, labels, one).histogram.places) for one in starts
        ]
        gains = self._sums(labels, np.array(there) - log_ratios.take(still.histogram.places))
        is_rejected = gains[:, :1, None] < -thresholds.REJECTING_LOSS
        advised = gains + thresholds.NEIGHBOURS_GAIN * self._match.around(
            gains.clip(*thresholds.NEIGHBOURS_GAINS)
        )
        shifts = np.choose(advised.argmax(axis=1)[:, None], starts)
        shifts[advised.max(axis=1) < thresholds.LEAST_GAIN] = 0
        step, information = self._newton(self._shifted(still.objective, labels, shifts), labels)
        information = no_surer_than(gains.max(axis=1), information, shifts)
        shifts += step
        # Correlation sees more voxels, so it is counted too unless the likelihood rejects it.
        added = limited(proposed.information, thresholds.CORRELATION_ERROR) * ~is_rejected
        information += added
        scores = added @ (proposed.shifts - shifts)[:, :, None]
        shifts += np.linalg.solve(information + 1e-6 * np.eye(3), scores)[:, :, 0]
        return BlockShifts(shifts, information, proposed.scores)

    def _newton(self, fit: Fit, labels: Array) -> tuple[Array, Array]:
        """Each block's step, and its information."""
        edges, places = self._grid.to_ras[:3, :3], fit.histogram.places
        ours, theirs = (times(edges.T, gradients) for gradients in fit.gradients_in_sampled_space)
        scores = theirs * self._tables[1].take(places)
        # The product of the two images' gradients is the Hessian without their noise in it.
        hessians = self._sums(
            labels, ((ours * self._tables[2].take(places))[:, None] * theirs).reshape(9, -1)
        )
        hessians = hessians.reshape(-1, 3, 3)
        curvatures, axes = np.linalg.eigh((hessians + hessians.transpose(0, 2, 1)) / 2)
        curvatures = curvatures.clip(0)
        scatter = self._sums(labels, np.square(scores).sum(axis=0, keepdims=True))
        steps = np.einsum("na,nab->nb", self._sums(labels, scores), axes) / (curvatures + 1)
        # A block's own scatter is a noisy estimate, so it is averaged with what its curvature implies.
        totals = curvatures.sum(axis=1, keepdims=True)
        efficiency = 2 * totals / (scatter + totals * scatter.sum() / (totals.sum() + TINY) + TINY)
        return (
            np.einsum("nab,nb->na", axes, steps.clip(-1, 1)),
            (axes * (curvatures * efficiency)[:, None]) @ axes.transpose(0, 2, 1),
        )

    def _shifted(self, objective: Objective, labels: Array, shifts: Array) -> Fit:
        """With each block's points read where its shift leads."""
        moves = np.vstack([shifts @ self._grid.to_ras[:3, :3].T, np.zeros(3)]).T.astype(np.float32)
        samples = Samples(objective.samples.points + moves.take(labels, axis=1), objective.samples.volumes)
        return replace(objective, samples=samples).at(self._fit.pose)

    def _sums(self, labels: Array, rows: Array) -> Array:
        """(blocks, m) of (m, points)."""
        return sums_at(labels, rows, len(self._match) + 1)[:, :-1].T.astype(float)
