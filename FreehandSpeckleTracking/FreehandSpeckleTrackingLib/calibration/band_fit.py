"""Learning a `BandModel` from stretches of known motion, and its error by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.calibration import thresholds
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import join_parts
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import BandFeatures
from FreehandSpeckleTrackingLib.out_of_plane.bands.model import BandModel
from FreehandSpeckleTrackingLib.out_of_plane.estimate import per_millimetre
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import RUN_LENGTH
from ImagePoseLib.arrays import Array

_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class Stretch:
    """Part of a calibration sweep, as samples of a few steps each. It is held out as a whole.

    pace, features: each sample's band lengths, negative on the way back, and its `[sample, feature]` values.
    travel: the true mm of each sample, or one number for them all.
    drift: the error of the parts other than tz over the whole stretch, in mm; NaN where unknown.
    growth: of the whole sweep, as in `BandFeatures`; 0 if unknown.
    doubt: the relative error of `travel`.
    """

    pace: Array
    features: Array
    travel: Array
    drift: Array
    growth: float
    doubt: float = 0.0

    def totals(self, values: Array) -> Array:
        """The sums of the samples' values that `travel` describes."""
        return values if len(self.travel) == len(values) else values.sum(axis=0, keepdims=True)


def tracked_stretches(
    motion: InPlaneMotion, features: BandFeatures, steps: Array, known: Array
) -> list[Stretch]:
    """From the true (m, 6) steps, and which of them the tracker really saw."""
    units = per_millimetre(motion.grid)
    smooth = ndimage.gaussian_filter1d(steps * known[:, None] / units, thresholds.HESITATION, axis=0)
    # The bands measure the unsigned distance, which is not the centre's advance if the probe mostly turns.
    advancing = np.abs(smooth[:, 3:5]).sum(axis=1) < np.abs(smooth[:, 2])
    chosen = np.flatnonzero(known & advancing & ~motion.coarse.lost)
    travel = steps[:, 2] * np.sign(smooth[:, 2])
    drift = (join_parts(motion.coarse.in_plane, np.zeros((len(steps), 3))) - steps) / units
    drift[:, 2] = np.nan
    covered = features.pace[chosen].cumsum()
    if len(chosen) < 2 * thresholds.WINDOW:
        return []
    count = max(round(covered[-1] / RUN_LENGTH), 1)
    parts = np.split(chosen, np.searchsorted(covered, covered[-1] * np.arange(1, count) / count))
    return [
        Stretch(
            *_samples(features.pace[part], features.values[part]),
            _in_windows(travel[part]),
            drift[part].sum(0),
            features.growth,
        )
        for part in parts
        if travel[part].sum() > 0
    ]


def measured_stretch(features: BandFeatures, signs: Array, travel: float, length: float) -> Stretch:
    """From the mm of `travel` out of the plane, in a sweep whose `length` a ruler gave."""
    samples = _samples(signs * features.pace, features.values)
    return Stretch(
        *samples, np.array([travel]), np.full(6, np.nan), features.growth, thresholds.RULER_ERROR / length
    )


def fit_bands(stretches: Sequence[Stretch]) -> BandModel:
    """The errors are those of each stretch when measured by a model of the others.

    So few stretches can agree by luck, so their errors are averaged with the usual ones of real scanners,
    and never taken below the least of those.
    """
    model = _regress(stretches)
    travels = np.array([stretch.travel.sum() for stretch in stretches])
    runs = np.minimum(travels / (RUN_LENGTH * model.length), 1)
    errors = np.array([stretch.drift for stretch in stretches]) / travels[:, None]
    for held_out, stretch in enumerate(stretches if len(stretches) > 1 else ()):
        others = _regress([*stretches[:held_out], *stretches[held_out + 1 :]])
        error = others.lengths(stretch.pace, stretch.features).sum() / travels[held_out] - 1
        # That error includes the others' own, which is counted separately below.
        errors[held_out, 2] = error / np.sqrt(1 + 1 / (len(stretches) - 1))
    weights = np.isfinite(errors) * runs[:, None]
    squares = (weights * np.nan_to_num(errors) ** 2).sum(axis=0)
    pace = np.abs(np.concatenate([stretch.pace for stretch in stretches])).mean() / thresholds.WINDOW
    squares += (
        thresholds.PRIOR_RUNS * (thresholds.USUAL_RUN_ERROR * np.interp(pace, *thresholds.PACE_FACTOR)) ** 2
    )
    run_error = np.sqrt(squares / (weights.sum(axis=0) + thresholds.PRIOR_RUNS))
    run_error = np.maximum(run_error, thresholds.LEAST_RUN_ERROR)
    # Only the length is learnt, and a longer sweep averages over more kinds of tissue.
    looks = np.sqrt(np.maximum(travels / (RUN_LENGTH * model.length), runs**2)).sum()
    doubt = np.linalg.norm([stretch.doubt for stretch in stretches] * travels) / travels.sum()
    own_error = np.eye(6)[2] * np.hypot(run_error[2] / np.sqrt(max(looks, 0.5)), doubt)
    return replace(model, run_error=run_error, own_error=own_error)


def disagreement(model: BandModel, stretches: Sequence[Stretch]) -> float:
    """By how much the pictures and the known motion differ, sample by sample, as a share of the travel."""
    apart = (np.abs(each.totals(model.lengths(each.pace, each.features)) - each.travel) for each in stretches)
    return float(sum(part.sum() for part in apart) / sum(np.abs(each.travel).sum() for each in stretches))


def _regress(stretches: Sequence[Stretch]) -> BandModel:
    """Quasi-Poisson regression by Gauss-Newton, shrunk towards the prior coefficients."""
    pace, features = (
        np.concatenate([getattr(each, name) for each in stretches]) for name in ("pace", "features")
    )
    travel = np.concatenate([each.travel for each in stretches])
    group = np.concatenate([np.arange(len(each.pace)) < len(each.travel) for each in stretches])
    starts, weights = np.flatnonzero(group), np.abs(pace) + TINY
    means = np.average(features, axis=0, weights=weights)
    spreads = np.sqrt(np.average((features - means) ** 2, axis=0, weights=weights))
    design = np.column_stack([np.ones(len(pace)), features - means])
    prior = np.append(0, thresholds.PRIOR_COEFFICIENTS)
    unit = travel.sum() / (pace @ np.exp(design @ prior))
    fitted, penalty = prior.copy(), np.diag([0] + [thresholds.PENALTY] * len(means))
    for _ in range(_ITERATIONS):
        lengths = pace * np.exp(design @ fitted)
        slopes, variances = (
            np.add.reduceat(lengths[:, None] * design, starts),
            np.add.reduceat(np.abs(lengths), starts),
        )
        weighted = slopes.T / (variances + TINY)
        score = weighted @ (travel / unit - slopes[:, 0]) - penalty @ (fitted - prior)
        fitted += np.clip(np.linalg.solve(weighted @ slopes + penalty, score), -0.5, 0.5)
    length, spreads = float(unit * np.exp(fitted[0])), np.maximum(spreads, thresholds.LEAST_SPREAD)
    # Up to a band length a step, a lag can be chosen that makes the speed irrelevant.
    fastest = max(float(np.abs(pace).max()) / thresholds.WINDOW, 1.0)
    growth = float(np.median([each.growth for each in stretches if each.growth] or 0))
    return BandModel(length, fitted[1:], means, spreads, fastest, growth, np.zeros(6), np.zeros(6))


def _samples(pace: Array, values: Array) -> tuple[Array, Array]:
    weights = np.abs(pace)[:, None] + TINY
    return _in_windows(pace), _in_windows(weights * values) / _in_windows(weights)


def _in_windows(values: Array) -> Array:
    return np.add.reduceat(values, np.arange(0, len(values), thresholds.WINDOW))
