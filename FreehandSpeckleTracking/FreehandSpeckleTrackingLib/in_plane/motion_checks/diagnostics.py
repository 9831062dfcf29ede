"""`check_motion`: which of the travel that was tracked is false, and why."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import LAYOUT, BlockMatcher
from FreehandSpeckleTrackingLib.in_plane.motion_checks.deformation import (
    Deformation,
    clear_strain_rates,
    measure_deformation,
)
from FreehandSpeckleTrackingLib.in_plane.motion_checks.lifetimes import Decay, median_of_known
from FreehandSpeckleTrackingLib.in_plane.motion_checks.patterns import (
    has_neighbour,
    has_still_layer,
    sliding,
    spins,
)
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
    lengths = np.abs(steps @ elevation_basis(matcher.centres, pivot).T).mean(axis=1)
    deviation = np.zeros((len(steps), 6))
    if not lengths.sum() > 0:
        return MotionFindings((), deviation)
    travel, (starts, owner) = np.r_[0, lengths.cumsum()], _stretches(lengths)
    decays = list(thread_map(lambda start: Decay.measure(matcher, frames, travel, start), starts))
    deformations = [measure_deformation(decay, matcher.centres) for decay in decays]
    usual = median_of_known(np.array([decay.usual for decay in decays]))
    across = matcher.centres.reshape(*LAYOUT, 2)[..., 0].mean(axis=0) - pivot[0]
    turn_rates, axes = spins(decays, across)
    on_the_spot = (across[0] <= axes) & (axes <= across[-1])
    causes = [
        SPIN if spun else _cause_of_false_travel(decay, deformation, usual)
        for spun, decay, deformation in zip(on_the_spot, decays, deformations, strict=True)
    ]
    # A real hand and real anatomy make one reference look odd now and then, so a neighbour must agree.
    is_odd = np.array([cause is not None for cause in causes])
    confirmed = is_odd & has_neighbour(is_odd)
    is_false = confirmed[owner]
    slides, keeps_up = sliding(decays)
    slides = slides[owner]

    strain_shares = np.array([deformation.strain_share for deformation in deformations])[owner]
    deviation[:, 1] = _squeezing(clear_strain_rates(deformations)[owner] * lengths, sweep.region)
    deviation[:, 2] = np.where(is_false, thresholds.FALSE_TRAVEL_ERROR, 1 - np.sqrt(1 - strain_shares))
    deviation[:, 2] *= steps[:, 0]
    # A layer that keeps up with the probe hides travel, and any sliding passes for a tilt.
    at_stake = np.copysign(np.maximum(lengths, lengths.mean()), steps[:, 0].sum())
    deviation[slides, 2] = thresholds.FALSE_TRAVEL_ERROR * at_stake[slides]
    deviation[slides, 3] = steps[slides, 1]
    tracked_rates = np.abs(np.bincount(owner, steps[:, 2])) / (np.bincount(owner, lengths) + TINY)
    # About an axis inside the image, the pictures are the same whichever way the probe turns.
    doubted = np.where(
        on_the_spot, np.maximum(np.abs(turn_rates), tracked_rates), np.abs(turn_rates) - tracked_rates
    )
    deviation[:, 4] = (np.where(on_the_spot, 1, np.sign(turn_rates)) * np.maximum(doubted, 0))[
        owner
    ] * lengths

    if min(lengths[is_false].sum() / travel[-1], confirmed.mean()) > thresholds.MOST_FALSE_TRAVEL:
        return MotionFindings((Counter(filter(None, causes)).most_common(1)[0][0],), deviation)
    if keeps_up or slides.mean() > thresholds.MOST_SLIDING:
        return MotionFindings((TISSUE_MOVED,), deviation)
    has_spun = np.ptp(deviation[:, 4].cumsum()) > np.radians(thresholds.MOST_SPIN)
    return MotionFindings((SPIN,) if has_spun else (), deviation)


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


def _cause_of_false_travel(decay: Decay, deformation: Deformation, usual: float) -> str | None:
    """`usual` is the sweep's usual lifetime."""
    unchanged = np.isposinf(decay.usual) or decay.usual > usual + thresholds.STILL
    if unchanged or deformation.share > thresholds.DEFORMING:
        least = thresholds.SQUEEZED * max(deformation.share, thresholds.DEFORMING)
        return PRESSURE if deformation.strain_share > least else TISSUE_MOVED
    return TISSUE_MOVED if has_still_layer(decay) else None


def _squeezing(strains: Array, region: Region) -> Array:
    """The mm by which each step's strain moves the image's middle along y, which reads as the probe's."""
    # Layers that slope along the sweep also look like strain, and can add up to more than any pressure.
    scale = thresholds.MOST_STRAIN / max(np.ptp(strains.cumsum()), thresholds.MOST_STRAIN)
    return scale * strains * np.ptp(region.outline[:, 1]) / 2
