"""What the lifetimes' pattern over the image says of the motion."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.lifetimes import Decay
from ImagePoseLib.arrays import Array

_NO_SPIN = 0.0, np.inf


def has_neighbour(marked: Array) -> Array:
    """Whether the reference before or after each is marked."""
    return np.convolve(marked, [1, 0, 1])[1:-1] > 0


def has_still_layer(decay: Decay) -> bool:
    """One row is not enough: clutter under the probe and the floor of a water bath stay in place too."""
    still = np.isposinf(decay.rows) & (decay.kept > thresholds.KEPT)
    return bool((still[1:] & still[:-1]).any())


def sliding(decays: Sequence[Decay]) -> tuple[Array, bool]:
    """At which references layers slide, and whether a deep one ever plainly keeps up with the probe.

    A breath lasts, so a faint sign counts beside a clear one.
    """
    signed, clarities = np.array([_two_layers(decay) for decay in decays]).T
    steps = np.abs(signed)
    keeps_up = (signed < -thresholds.KEEPING_UP) & (clarities > thresholds.KEEPING_UP_CLARITY)
    faint = (steps > thresholds.SLIDING[0]) & (clarities > thresholds.SLIDING_CLARITY[0])
    clear = (steps > thresholds.SLIDING[1]) & (clarities > thresholds.SLIDING_CLARITY[1])
    # Fat and fascia can outlive the muscle under them, so that way round needs a second clear sign.
    confirmed = np.where(
        signed > 0, has_neighbour(clear), has_neighbour(faint) | (steps > thresholds.KEEPING_UP)
    )
    return ndimage.binary_propagation(clear & confirmed, mask=faint), bool(keeps_up.any())


def _two_layers(decay: Decay) -> tuple[float, float]:
    """The clearest fall in lifetime at any depth, in octaves; and its size over the scatter on both sides.

    A beam's width, noise and a tilt change lifetimes smoothly with depth, and anatomy does so raggedly.
    """
    lifetimes = np.minimum(decay.rows, np.log2(np.abs(decay.distances[-1])) + 1)
    depths = np.array(thresholds.BLOCK_DEPTHS)[~np.isnan(lifetimes)]
    lifetimes, found = lifetimes[~np.isnan(lifetimes)], [(0.0, 0.0)]
    for split in range(2, len(lifetimes) - 2):
        # The row at the boundary may hold some of each layer.
        above, below = lifetimes[:split], lifetimes[split + (len(lifetimes) - split > 3) :]
        step = above.mean() - below.mean()
        is_clutter = step > -thresholds.KEEPING_UP and depths[split - 1] < thresholds.CLUTTER_DEPTH
        if len(above) + len(below) >= thresholds.FEWEST_ROWS and not is_clutter:
            scatter = np.sqrt(np.mean(np.r_[above - above.mean(), below - below.mean()] ** 2))
            found.append((step, abs(step) / (scatter + TINY)))
    return max(found, key=lambda pair: pair[1])


def spins(decays: Sequence[Decay], across: Array) -> tuple[Array, Array]:
    """At each reference, radians of spin per mm of travel and the x of its axis; (0, inf) for none.

    `across` is each column's x from the image's middle. A noisy pattern counts if its neighbours share it.
    """
    rates = 2.0 ** -np.array([decay.columns for decay in decays])
    means = np.nansum(rates, axis=1) / np.maximum(np.isfinite(rates).sum(axis=1), 1)
    rates /= np.where(means > 0, means, np.nan)[:, None]
    found = []
    for place, own in enumerate(rates):
        first = max(min(place - 1, len(rates) - 3), 0)
        spin = _fit_spin(own, across, thresholds.LONE_TURNING_FIT)
        shared = np.median(rates[first : first + 3], axis=0)
        found.append(spin if spin[0] else _fit_spin(shared, across, thresholds.TURNING_FIT))
    turn_rates, axes = np.array(found).T
    return turn_rates, axes


def _fit_spin(rates: Array, across: Array, least_fit: float) -> tuple[float, float]:
    """In a spin, each column changes at a rate that grows with its distance from the axis."""
    x, rates = across[np.isfinite(rates)], rates[np.isfinite(rates)]
    if len(x) < thresholds.FEWEST_COLUMNS or rates.min() >= rates.max() * 2**-thresholds.TURNING:
        return _NO_SPIN
    # An axis beyond the last column fits as that column does, and the line's intercept then places it.
    candidates = np.linspace(x[0], x[-1], 2 * len(x) - 1)
    distances = np.abs(x - candidates[:, None])
    fits = np.corrcoef(rates, distances)[0, 1:]
    best = fits.argmax()
    if fits[best] < least_fit:
        return _NO_SPIN
    slope, least = np.polyfit(distances[best], rates, 1)
    side = np.copysign(1, candidates[best])
    beyond = max(least, 0) / slope * (best in (0, len(candidates) - 1))
    return side * slope / rates.mean(), candidates[best] + side * beyond
