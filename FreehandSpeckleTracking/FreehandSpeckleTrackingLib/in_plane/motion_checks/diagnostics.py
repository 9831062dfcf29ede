"""`check_motion`: which of the travel that was tracked is false, and why."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of
from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import LAYOUT, BlockMatcher
from FreehandSpeckleTrackingLib.in_plane.motion_checks.deformation import Deformation, measure_deformation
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


class MotionFindings(NamedTuple):
    """reasons: why the result is unreliable, if it is.

    deviation: (steps, 6), signed; the error of each step that the whole sweep shares.
    """

    reasons: tuple[str, ...]
    deviation: Array


def check_motion(sweep: Sweep, frames: Array, steps: Array) -> MotionFindings:
    """Test tracked steps against how the pictures change, at references spread evenly over the travel.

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
    lengths = np.abs(steps @ elevation_basis(matcher.centres, pivot).T).mean(axis=1)
    travel = np.r_[0, lengths.cumsum()]
    if not travel[-1] > 0:
        return MotionFindings((), np.zeros((len(steps), 6)))
    count = int(np.clip(len(frames) // thresholds.FRAMES_A_REFERENCE, *thresholds.REFERENCES))
    starts = np.searchsorted(travel, (np.arange(count) + 0.5) / count * travel[-1]).tolist()
    decays = list(thread_map(lambda start: Decay.measure(matcher, frames, travel, start), starts))
    deformations = [measure_deformation(decay, matcher.centres) for decay in decays]
    usual = median_of_known(np.array([decay.usual for decay in decays]))
    across = matcher.centres.reshape(*LAYOUT, 2)[..., 0].mean(axis=0) - pivot[0]
    turn_rates, axes = np.array([_turning(decay, across) for decay in decays]).T
    causes = [
        SPIN if across[0] <= axis <= across[-1] else _cause_of_false_travel(decay, deformation, usual)
        for decay, deformation, axis in zip(decays, deformations, axes, strict=True)
    ]
    # Each step is judged by the nearest reference.
    owner = np.minimum(((travel[:-1] + lengths / 2) / travel[-1] * count).astype(int), count - 1)
    is_false = np.array([cause is not None for cause in causes])
    _, strain_shares, strain_rates = np.array(deformations).T
    deviation = np.zeros((len(steps), 6))
    deviation[:, 1] = strain_rates[owner] * lengths * np.ptp(sweep.region.outline[:, 1]) / 2
    deviation[:, 2] = np.where(is_false, thresholds.FALSE_TRAVEL_ERROR, 1 - np.sqrt(1 - strain_shares))[owner]
    deviation[:, 2] *= steps[:, 0]
    tracked_rates = np.abs(np.bincount(owner, steps[:, 2], count)) / (travel[-1] / count)
    missed = np.sign(turn_rates) * np.maximum(np.abs(turn_rates) - tracked_rates, 0)
    deviation[:, 4] = missed[owner] * lengths
    reasons = []
    if is_false.mean() > thresholds.MOST_FALSE_TRAVEL:
        reasons = [Counter(filter(None, causes)).most_common(1)[0][0]]
    elif np.ptp(deviation[:, 4].cumsum()) > np.radians(thresholds.MOST_SPIN):
        reasons = [SPIN]
    return MotionFindings(tuple(reasons), deviation)


def _cause_of_false_travel(decay: Decay, deformation: Deformation, usual_lifetime: float) -> str | None:
    unchanged = np.isposinf(decay.usual) or decay.usual > usual_lifetime + thresholds.STILL
    if unchanged or deformation.share > thresholds.DEFORMING:
        return PRESSURE if deformation.strain_share > max(deformation.share, 0.5) * 0.7 else TISSUE_MOVED
    # One row is not enough: clutter under the probe and the floor of a water bath stay in place too.
    changing = decay.rows[np.isfinite(decay.rows)]
    still = decay.rows > (median_of_known(changing) + thresholds.STILL if len(changing) else 1e9)
    return TISSUE_MOVED if (still[1:] & still[:-1]).any() else None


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
