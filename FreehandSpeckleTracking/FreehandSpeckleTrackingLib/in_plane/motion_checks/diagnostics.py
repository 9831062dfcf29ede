"""`check_motion`: which of the travel that was tracked is false, and why."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of
from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import LAYOUT, BlockMatcher
from FreehandSpeckleTrackingLib.in_plane.motion_checks.deformation import (
    Deformation,
    clear_strain_rates,
    measure_deformation,
)
from FreehandSpeckleTrackingLib.in_plane.motion_checks.lifetimes import Decay, median_of_known
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.threads import thread_map

SPIN = (
    "The probe spun about its cable, so one part of the image hardly moved. "
    "Sweep again, sliding both ends of the probe at the same speed."
)
PRESSURE = (
    "The pressure on the probe changed, and squeezed tissue looks like travel. "
    "Sweep again with more gel and a light, steady hand."
)
TISSUE_MOVED = (
    "The tissue moved under the probe, as with breathing or a pulse, or the probe only rocked; that looks "
    "like travel. Slide the probe steadily while the patient keeps still and holds their breath."
)

_TINY = np.finfo(np.float32).tiny


class MotionFindings(NamedTuple):
    """reasons: why the result is unreliable, if it is.

    deviation: (steps, 6), signed; the error of each step that the whole sweep shares.
    """

    reasons: tuple[str, ...]
    deviation: Array


def check_motion(sweep: Sweep, frames: Array, steps: Array) -> MotionFindings:
    """Test tracked steps against how the pictures change, at references spread over the sweep.

    Parameters
    ----------
    sweep : Sweep
    frames : (m,) array
        The indices of the frames that were followed.
    steps : (m - 1, 3) or (m - 1,) array
        The (tz, tilt, yaw) between them in mm and radians, or tz alone.
    """
    steps = np.c_[steps, np.zeros((len(steps), 2))][:, :3]
    matcher, pivot = BlockMatcher(sweep), pivot_of(sweep.region.outline)
    row_lengths = np.abs(steps @ elevation_basis(matcher.centres, pivot).T).reshape(-1, *LAYOUT).mean(axis=2)
    lengths, deviation = row_lengths.mean(axis=1), np.zeros((len(steps), 6))
    if not lengths.sum() > 0:
        return MotionFindings((), deviation)
    travel, (starts, owner) = np.r_[0, lengths.cumsum()], _stretches(lengths)
    decays = list(thread_map(lambda start: Decay.measure(matcher, frames, travel, start), starts))
    deformations = [measure_deformation(decay, matcher.centres) for decay in decays]
    usual = median_of_known(np.array([decay.usual for decay in decays]))
    across = matcher.centres.reshape(*LAYOUT, 2)[..., 0].mean(axis=0) - pivot[0]
    turn_rates, axes = np.array([_turning(decay, across) for decay in decays]).T
    profiles = [_depth_profile(decay, row_lengths[owner == place]) for place, decay in enumerate(decays)]
    causes = [
        SPIN if across[0] <= axis <= across[-1] else _cause_of_false_travel(*evidence, usual)
        for axis, *evidence in zip(axes, decays, deformations, profiles, strict=True)
    ]
    is_false = np.array([cause is not None for cause in causes])[owner]
    # Beams widen and noise grows with depth, but neither makes deep tissue change abruptly slower.
    lags = np.array([_step(profile[::-1], 3, 2) > thresholds.LAGGING for profile in profiles])[owner]
    strain_shares = np.array([deformation.strain_share for deformation in deformations])[owner]
    strain_rates = clear_strain_rates(deformations)[owner]
    # The tissue at the image's middle is squeezed towards the probe, which reads as motion along y.
    deviation[:, 1] = strain_rates * lengths * np.ptp(sweep.region.outline[:, 1]) / 2
    deviation[:, 2] = (
        np.where(is_false, thresholds.FALSE_TRAVEL_ERROR, 1 - np.sqrt(1 - strain_shares)) * steps[:, 0]
    )
    # Tissue that keeps up with the probe hides travel, so the sweep's usual speed sets that error.
    deviation[lags, 2] = np.copysign(lengths.mean(), steps[:, 0].sum())
    tracked_rates = np.abs(np.bincount(owner, steps[:, 2])) / (np.bincount(owner, lengths) + _TINY)
    deviation[:, 4] = (np.sign(turn_rates) * np.maximum(np.abs(turn_rates) - tracked_rates, 0))[
        owner
    ] * lengths
    reasons = []
    if lengths[is_false].sum() > thresholds.MOST_FALSE_TRAVEL * travel[-1]:
        reasons = [Counter(filter(None, causes)).most_common(1)[0][0]]
    elif np.ptp(deviation[:, 4].cumsum()) > np.radians(thresholds.MOST_SPIN):
        reasons = [SPIN]
    elif lags.mean() > thresholds.MOST_FALSE_TRAVEL:
        reasons = [TISSUE_MOVED]
    return MotionFindings(tuple(reasons), deviation)


def _stretches(lengths: Array) -> tuple[list[int], Array]:
    """The reference frame of each stretch of the sweep, and each step's stretch.

    They are equal in a mix of travel and time, since tracked travel may be too long or too short.
    """
    count = np.clip(len(lengths) // thresholds.FRAMES_A_REFERENCE, *thresholds.REFERENCES)
    shares = (lengths / lengths.sum() + 1 / len(lengths)) / 2
    _, firsts, owner, sizes = np.unique(
        ((shares.cumsum() - shares / 2) * count).astype(int),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    return (firsts + sizes // 2).tolist(), owner


def _cause_of_false_travel(
    decay: Decay, deformation: Deformation, profile: Array, usual: float
) -> str | None:
    """`usual` is the sweep's usual lifetime."""
    unchanged = np.isposinf(decay.usual) or decay.usual > usual + thresholds.STILL
    if unchanged or deformation.share > thresholds.DEFORMING:
        is_squeezed = deformation.strain_share > thresholds.SQUEEZED * max(
            deformation.share, thresholds.DEFORMING
        )
        return PRESSURE if is_squeezed else TISSUE_MOVED
    # One row is not enough: clutter under the probe and the floor of a water bath stay in place too.
    still = np.isposinf(decay.rows) & (decay.kept > thresholds.KEPT)
    skin_stays = _step(profile, 3, 3) > thresholds.NEARLY_STILL
    return TISSUE_MOVED if skin_stays or (still[1:] & still[:-1]).any() else None


def _depth_profile(decay: Decay, row_lengths: Array) -> Array:
    """The rows' known lifetimes, each in its own travel; `row_lengths` is that for each (step, row).

    A tracked tilt explains at most an octave either way, since sliding layers can pass for one.
    """
    travelled = row_lengths.sum(axis=0) + _TINY
    lifetimes = np.minimum(decay.rows, np.log2(np.abs(decay.distances[-1])) + 1)
    return (lifetimes + np.clip(np.log2(travelled / travelled.mean()), -1, 1))[~np.isnan(lifetimes)]


def _step(profile: Array, fewest_before: int, fewest_after: int) -> float:
    """The largest fall from most of the values before some place to most of those after it."""
    falls = (
        np.sort(profile[:at])[at // 4] - np.sort(profile[at:])[::-1][(len(profile) - at) // 4]
        for at in range(fewest_before, len(profile) - fewest_after + 1)
    )
    return float(max(falls, default=0.0))


def _turning(decay: Decay, across: Array) -> tuple[float, float]:
    """Radians of spin per mm of travel, and the x of its axis from the image's middle; (0, inf) for none.

    In a spin, each column changes at a rate that grows with its distance from the axis.
    """
    known = ~np.isnan(decay.columns)
    if known.sum() <= LAYOUT[1] // 2 or not np.isfinite(decay.columns).any():
        return 0.0, np.inf
    rates = 2.0 ** -(decay.columns[known] - np.nanmin(decay.columns))
    if rates.min() > 2**-thresholds.TURNING:
        return 0.0, np.inf
    # An axis beyond the last column fits as that column does, and the line's intercept then places it.
    x = across[known]
    candidates = np.linspace(x[0], x[-1], 2 * len(x) - 1)
    distances = np.abs(x - candidates[:, None])
    fits = np.corrcoef(rates, distances)[0, 1:]
    best = fits.argmax()
    if fits[best] < thresholds.TURNING_FIT:
        return 0.0, np.inf
    slope, least = np.polyfit(distances[best], rates, 1)
    side = np.copysign(1, candidates[best])
    beyond = max(least, 0) / slope * (best in (0, len(candidates) - 1))
    return side * slope / rates.mean(), candidates[best] + side * beyond
