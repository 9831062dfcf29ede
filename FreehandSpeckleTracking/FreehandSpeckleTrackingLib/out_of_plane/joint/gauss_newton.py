"""One robust Gauss-Newton fit of every step out of the plane to every correlation.

Within a window of frames, each patch has its own curve

    correlation = floor + (top - floor) * falloff(x²),   x² = (distance / (width * exp(stretch)))² + turning

where noise lowers `top` and persistent anatomy raises `floor`. These three numbers are eliminated window
by window (a Schur complement), which leaves a banded system in the steps and two gains for the turning.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import PairSystem, pair_sums
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.estimate import is_consistent
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import falloff
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from ImagePoseLib.arrays import Array

WINDOW = 16  # key frames
TOP, FLOOR, STRETCH = range(3)
_CURVE_LIMITS = np.array([(0.0, -0.15, -1.5), (1.1, 1.0, 1.5)])


class Separations(NamedTuple):
    """How far apart the pairs of one window are, as `[patch, pair]`, in correlation lengths."""

    along: Array  # signed
    turning: Array  # [patch, (lean, swing), pair]: squared, before the gains
    squared: Array  # x²
    slopes: Array  # [patch, (tz, tilt, yaw), pair]: of x² / 2


@dataclass(frozen=True, eq=False)
class JointFit:
    """The state of the fit. Each iteration gives a new one.

    steps: `[key, (tz, tilt, yaw)]`. gains: of the two kinds of turning, squared.
    curves, expected: `[window, patch, (top, floor, stretch)]` and their prior means.
    prior_deviation: how far those three may stray from what is expected.
    influence: `[window, patch]`, the information on its stretch. used: `[key, patch]`, the share accepted.
    """

    seen: Observations
    prior_deviation: tuple[float, float, float]
    widths: Array
    steps: Array
    curves: Array
    expected: Array
    influence: Array
    used: Array
    gains: Array = field(default_factory=lambda: np.ones(2))

    def with_steps(self, steps: Array) -> "JointFit":
        return replace(self, steps=steps)

    def expecting(self, part: int | slice, values: Array) -> "JointFit":
        """With new prior means for a part of the curves."""
        expected = self.expected.copy()
        expected[..., part] = values
        return replace(self, expected=expected)

    def widened(self, stretch: Array) -> "JointFit":
        """The same curves, with this log stretch of each patch moved into its width."""
        curves = self.curves - stretch[:, None] * np.eye(3)[STRETCH]
        return replace(self, widths=self.widths * np.exp(stretch), curves=curves)

    def improved(self, damping: Array, *, select: bool) -> "JointFit":
        """After one iteration, in which each part of a step may change by about its `damping`."""
        seen, gain_weight = self.seen, thresholds.TURNING_DEVIATION**-2
        system = PairSystem(len(self.steps), seen.lags, WINDOW, extras=2)
        sums = pair_sums(self.steps, seen.lags)
        windows = [self._add_window(system, window, sums, select) for window in range(len(self.curves))]
        speed = np.abs(self.steps[:, 0]).sum() / seen.durations.sum()
        jerk = np.array([thresholds.SPEED_JERK * speed + 1e-6, thresholds.TURN_JERK, thresholds.TURN_JERK])
        system.add_smoothness(self.steps, seen.durations, jerk)
        system.add_steps(damping**-2.0, np.zeros_like(self.steps))
        system.add_extras(np.eye(2) * gain_weight, (1 - self.gains) * gain_weight)
        change, gain_change = system.solve()
        padded, curves = np.pad(change, ((0, system.span), (0, 0))), self.curves.copy()
        for window, (own, to_steps, to_gains, _, _) in enumerate(windows):
            follows = to_steps @ padded[window * WINDOW :][: system.span].ravel() + to_gains @ gain_change
            curves[window] += np.clip(own - follows, -thresholds.CURVE_DAMPING, thresholds.CURVE_DAMPING)
        np.clip(curves, *_CURVE_LIMITS, out=curves)
        np.minimum(curves[..., FLOOR], curves[..., TOP], out=curves[..., FLOOR])
        return replace(
            self,
            steps=self.steps + change,
            gains=np.clip(self.gains + gain_change, 0, 4),
            curves=curves,
            influence=np.array([window[3] for window in windows]),
            used=np.concatenate([window[4] for window in windows]),
        )

    def separations(self, window: int, sums: Array) -> Separations:
        grid, (lean_rate, swing_rate) = self.seen.grid, thresholds.TURNING
        per_mm = np.exp(-self.curves[window, :, STRETCH]) / self.widths
        # A wider beam spans more of the carrier's phase when it leans.
        per_radian = lean_rate * self.widths / self.widths.mean()
        bases = np.stack(
            [grid.elevation_basis.T * per_mm, grid.lean_basis.T * per_radian], dtype=np.float32
        ).T
        moves = bases.swapaxes(1, 2) @ of_window(sums, window).astype(np.float32)
        along, gains = moves[:, 0].copy(), self.gains.astype(np.float32)
        turning = np.stack([moves[:, 1], swing_rate * of_window(self.seen.swing, window)], axis=1) ** 2
        moves[:, 1] *= gains[0]
        return Separations(along, turning, along * along + gains @ turning, bases @ moves)

    def presence(self, window: int) -> Array:
        """`[patch, pair]`: 1 for a measurement full of echoes, down to 0 for none."""
        echo = np.clip((of_window(self.seen.echo, window) - 0.3) / 0.6, 0, 1).repeat(
            len(self.seen.lags), axis=1
        )
        return np.isfinite(of_window(self.seen.correlation, window)) * echo * echo

    def _add_window(self, system: PairSystem, window: int, sums: Array, select: bool) -> tuple[Array, ...]:
        """Add a window's equations to the system.

        Returns its curves' change, how that follows the steps and the gains, its influence and its use.
        """
        top, floor, _ = self.curves[window].T[..., None].astype(np.float32)
        along, turning, squared, slopes = self.separations(window, sums)
        shape, fall = falloff(squared)
        fall *= top - floor
        misfit, weights, used = self._weigh(window, floor + (top - floor) * shape, floor, select)
        # The model's derivatives, each `[patch, parameter, pair]`
        by_step, by_gain = -fall[:, None] * slopes, -0.5 * fall[:, None] * turning
        by_curve = np.stack([shape, 1 - shape, fall * along * along], axis=1)

        weighted, prior = by_curve * weights[:, None], np.array(self.prior_deviation) ** -2
        covariance = np.linalg.inv(weighted @ by_curve.mT + np.diag(prior))
        influence = np.maximum(1 / covariance[:, STRETCH, STRETCH] - prior[STRETCH], 0)
        targets = np.concatenate([misfit[:, None], by_gain], axis=1)
        scores = weighted @ targets.mT
        scores[..., 0] += prior * (self.expected[window] - self.curves[window])
        followers = (covariance @ scores).astype(np.float32)
        spans = system.spans[: misfit.shape[1]].astype(np.float32)
        shared = (weighted[:, :, None] * by_step[:, None]).reshape(len(misfit), -1, len(spans)) @ spans
        shared = shared.reshape(len(misfit), 3, 3, -1).mT.reshape(len(misfit), 3, -1).astype(float)
        to_steps = covariance @ shared

        # What is left of the misfit and of the gains' effects once the curves have followed them
        left = (targets - followers.mT @ by_curve) * weights[:, None]
        by_pair = by_step.T.astype(float)
        matrix, right = system.window_equations(
            (by_pair * weights.T[:, None]) @ by_pair.mT, by_pair @ left.T.mT
        )
        by_column = self.seen.grid.layout[1], -1, len(matrix)  # keeps each product on one BLAS thread
        eliminated = (shared.reshape(by_column).mT @ to_steps.reshape(by_column)).sum(axis=0)
        system.add_window(window * WINDOW, matrix - eliminated, right)
        on_gains = (by_gain @ left.mT).sum(axis=0)
        system.add_extras(on_gains[:, 1:], on_gains[:, 0])
        return followers[..., 0], to_steps, followers[..., 1:], influence, used

    def _weigh(self, window: int, model: Array, floor: Array, select: bool) -> tuple[Array, ...]:
        """Misfits, weights and shares used. Patches that fit badly count less, and outliers not at all."""
        misfit, present = (
            np.nan_to_num(of_window(self.seen.correlation, window) - model),
            self.presence(window),
        )
        variance = (1 - model * model) ** 2 / self.seen.grid.grains + (0.015 + 0.1 * np.abs(floor)) ** 2
        scatter = ((present * misfit**2 / variance).sum(axis=1) + 4) / (present.sum(axis=1) + 4)
        variance *= np.maximum(scatter, 0.5)[:, None]
        if select:
            present *= is_consistent(misfit, np.zeros_like(misfit), variance)
        by_key = present.reshape(len(present), -1, len(self.seen.lags))
        return misfit, present / (thresholds.PAIR_REUSE * variance), by_key.mean(axis=2).T


def of_window(values: Array, window: int) -> Array:
    """`[key, ..., last]` values as `[last, pair]`, for the pairs that start in this window."""
    return values[window * WINDOW :][:WINDOW].reshape(-1, values.shape[-1]).T
