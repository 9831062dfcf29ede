"""How much of the change between frames comes from tissue that deforms within the image plane."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import Match
from FreehandSpeckleTrackingLib.in_plane.motion_checks.lifetimes import Decay
from ImagePoseLib.arrays import Array


class Deformation(NamedTuple):
    """share: of the correlation that a rigid alignment loses, what the blocks regain by moving freely.

    strain_share: the part of that share which an even strain along y explains.
    strain_rate, rate_error: that strain per mm of travel, and its standard error.
    """

    share: float = 0.0
    strain_share: float = 0.0
    strain_rate: float = 0.0
    rate_error: float = 0.0


def measure_deformation(decay: Decay, centres: Array) -> Deformation:
    """Losses are counted from the nearest frame's, which removes those of noise."""
    usable = decay.has_echoes & (decay.matches[0].correlation > thresholds.MATCH)
    if usable.sum() < max(thresholds.FEWEST_IN_FIT, decay.has_echoes.sum() / 2):
        return Deformation()
    sharpness, found, nearest = decay.matches[0].sharpness, Deformation(), None
    for match, distance in zip(decay.matches, decay.distances, strict=True):
        matched = usable & (match.correlation > (thresholds.MATCH + thresholds.CHANCE) / 2)
        if matched.sum() < usable.sum() / 2:
            break
        rigid_misfit, strained_misfit, strain, error = _fit_shifts(match, centres, sharpness, matched)
        losses = np.array([rigid_misfit, strained_misfit, -np.log(np.median(match.correlation[usable]))])
        nearest = losses if nearest is None else nearest
        rigid, strained, lost = losses - nearest
        whole = max(rigid + lost, thresholds.LEAST_LOSS)
        shares = np.clip(
            [rigid / whole, (rigid - strained) / whole * (abs(strain) > thresholds.STRAIN_NOISE * error)],
            0,
            1,
        )
        found = Deformation(float(shares[0]), float(shares[1]), strain / distance, error / abs(distance))
        if whole > thresholds.USUAL_LOSS:
            break
    return found


def clear_strain_rates(deformations: Sequence[Deformation]) -> Array:
    """The strain rates that stand out from noise, each by itself or as a trend that they share; else 0."""
    *_, rates, errors = np.array(deformations).T
    is_trend = abs(rates.sum()) > thresholds.STRAIN_NOISE * np.linalg.norm(errors)
    return rates * (is_trend | (np.abs(rates) > thresholds.STRAIN_NOISE * errors))


def _fit_shifts(match: Match, centres: Array, sharpness: Array, chosen: Array) -> tuple[float, ...]:
    """The median block's loss of log correlation if rigid and if strained; that strain; and its error."""
    x, y = (centres[chosen] - centres[chosen].mean(axis=0)).T
    zero, scale = np.zeros_like(x), np.sqrt(sharpness[chosen]).ravel()
    # Columns: a shift along x, one along y, a roll, a strain along y and the bulge along x that goes with it.
    basis = np.array([[zero + 1, zero, -y, zero, x], [zero, zero + 1, x, y, zero]]).transpose(2, 0, 1)
    design, shifts = basis.reshape(-1, 5) * scale[:, None], match.shift[chosen].ravel() * scale
    misfits = []
    for columns in (design[:, :3], design):
        covariance = np.linalg.pinv(columns.T @ columns, hermitian=True)
        fitted = covariance @ (shifts @ columns)
        squares = (shifts - columns @ fitted) ** 2
        misfits.append(float(np.median(squares.reshape(-1, 2).sum(axis=1))))
    return *misfits, float(fitted[3]), float(np.sqrt(covariance[3, 3] * squares.mean()))
