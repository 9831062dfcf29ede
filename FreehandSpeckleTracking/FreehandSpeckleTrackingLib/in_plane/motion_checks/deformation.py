"""How much of the change between frames comes from tissue that deforms within the image plane."""

from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import Match
from FreehandSpeckleTrackingLib.in_plane.motion_checks.lifetimes import Decay
from ImagePoseLib.arrays import Array


class Deformation(NamedTuple):
    """share: of the correlation that a rigid alignment loses, what the blocks regain by moving freely.

    strain_share: the part of that share which an even strain along y explains.
    strain_rate: that strain per mm of travel, less what noise could give.
    """

    share: float = 0.0
    strain_share: float = 0.0
    strain_rate: float = 0.0


def measure_deformation(decay: Decay, centres: Array) -> Deformation:
    """Losses are counted from the nearest frame's, which removes those of noise."""
    usable = decay.has_echoes & (decay.matches[0].correlation > thresholds.MATCH)
    if usable.sum() < thresholds.FEWEST_IN_FIT:
        return Deformation()
    sharpness, found, nearest = decay.matches[0].sharpness, Deformation(), None
    for match, distance in zip(decay.matches, decay.distances, strict=True):
        matched = usable & (match.correlation > (thresholds.MATCH + thresholds.CHANCE) / 2)
        if matched.sum() < usable.sum() / 2:
            break
        rigid_misfit, strained_misfit, strain = _fit_shifts(match, centres, sharpness, matched)
        losses = np.array([rigid_misfit, strained_misfit, -np.log(np.median(match.correlation[usable]))])
        nearest = losses if nearest is None else nearest
        rigid, strained, lost = losses - nearest
        whole = max(rigid + lost, thresholds.LEAST_LOSS)
        shares = np.clip([rigid / whole, (rigid - strained) / whole * (strain != 0)], 0, 1)
        found = Deformation(float(shares[0]), float(shares[1]), strain / distance)
        if whole > thresholds.USUAL_LOSS:
            break
    return found


def _fit_shifts(match: Match, centres: Array, sharpness: Array, chosen: Array) -> tuple[float, float, float]:
    """The median block's loss of log correlation under a rigid motion and with a strain; and that strain."""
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
    noise = thresholds.STRAIN_NOISE * np.sqrt(covariance[3, 3] * squares.mean())
    return misfits[0], misfits[1], float(fitted[3] - np.clip(fitted[3], -noise, noise))
