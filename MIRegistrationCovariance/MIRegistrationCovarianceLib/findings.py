"""Why a registration should not be trusted, from the images alone."""

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import RADIUS_95, rotation_vector
from ImagePoseLib.verdict import Verdict
from MIRegistrationCovarianceLib.candidates import RIVAL_SHARE, Candidate, separation
from MIRegistrationCovarianceLib.motion import SCALE_LIMITS
from MIRegistrationCovarianceLib.objective import Fit
from MIRegistrationCovarianceLib.pair import Pair
from MIRegistrationCovarianceLib.uncertainty import Uncertainty

_LEAST_OVERLAP = 0.2
_LEAST_INFORMATION = 0.02  # nats a voxel
_CHANCE_INFORMATION = 100  # nats in all
_FEWEST_VOXELS = 500
_LEAST_AGREEMENT = 0.12
_LEAST_DETAIL = 0.04
_LEAST_STIFFNESS = 0.02  # relative to the best-held motion
_LARGEST_DRIFT = 5.0  # mm RMS, at 95%, of any one motion
_AXES = ("left-right (x)", "anterior-posterior (y)", "superior-inferior (z)")

NO_OVERLAP = (
    "The volumes do not overlap, so nothing could be aligned. "
    "Turn the search on, or give a starting transform that brings them together."
)


def judge(
    pair: Pair, fit: Fit, uncertainty: Uncertainty, candidates: list[Candidate], searched: bool
) -> Verdict:
    winner, *others = candidates
    reasons, notes = [], []
    if (overlap := pair.overlap(fit.pose)) < _LEAST_OVERLAP:
        reasons.append(
            f"There is little overlap: {overlap:.0%} of the smaller volume. "
            "Check that both show the same anatomy, or mask the part that they share."
        )
    if not _beats_chance(fit) or not _edges_line_up(winner):
        reasons.append(
            "The volumes have almost no shared information: even at the best pose, few edges line up. "
            "Check that both show the same anatomy, or give a starting transform."
        )
    if loose := _unconstrained_motions(fit, uncertainty):
        reasons.append(
            f"The images leave a direction unconstrained: {'; '.join(loose)}. "
            "Include anatomy that changes in that direction"
            + (", or use 6 parameters." if "scale" in "".join(loose) else ".")
        )
    rivals = [other for other in others if other.evidence > RIVAL_SHARE * winner.evidence]
    if rivals:
        reasons.append(
            f"A rival optimum, {_difference(pair, fit, rivals[0])}, fits about as well. "
            "The anatomy may be symmetric or repeat itself: check the fusion by eye."
        )
    if not searched:
        notes.append("The search was off, so only poses near the start were compared.")
    elif not winner.near_start:
        notes.append("The best pose is far from the start. Check that left and right are as you expect.")
    return Verdict(tuple(reasons), tuple(notes))


def _beats_chance(fit: Fit) -> bool:
    """Whether the information is more than a search could find in the overlap's few voxels."""
    objective = fit.objective
    voxel = max(abs(np.linalg.det(grid.to_ras)) for grid in (objective.anchor, objective.other))
    voxels = objective.samples.volumes.sum() / voxel
    return voxels > _FEWEST_VOXELS and fit.information > max(_LEAST_INFORMATION, _CHANCE_INFORMATION / voxels)


def _edges_line_up(winner: Candidate) -> bool:
    # A phantom may have nothing but outlines, which must then match well.
    return winner.agreement > (_LEAST_AGREEMENT if winner.detail > _LEAST_DETAIL else 0.6)


def _difference(pair: Pair, fit: Fit, rival: Candidate) -> str:
    turn = rival.fit.pose.moving_to_fixed @ np.linalg.inv(fit.pose.moving_to_fixed)
    angle = np.degrees(np.linalg.norm(rotation_vector(turn)))
    return f"{separation(pair, fit.pose, rival.fit.pose):.0f} mm and {angle:.0f}° away"


def _unconstrained_motions(fit: Fit, uncertainty: Uncertainty) -> list[str]:
    """Names of the motions that cost almost no information, or whose error bar is wide."""
    dof, metric = fit.objective.dof, fit.metric.copy()
    if dof == 9:
        # A scale is judged by what it does across the widest side, not across a slab's thickness.
        scales = np.arange(6, 9)
        metric[scales, scales] = np.maximum(metric[scales, scales], 0.75 * metric[scales, scales].max())
    stiffnesses, motions = eigh(uncertainty.curvature, metric)
    least = _LEAST_STIFFNESS * stiffnesses[-1]
    # If one motion is loose, those nearly as loose are named with it.
    loose = [motions[:, stiffnesses < (2 * least if stiffnesses[0] < least else least)]]
    variances, motions = eigh(metric @ uncertainty.covariances["total"] @ metric, metric)
    loose.append(motions[:, variances > (_LARGEST_DRIFT / RADIUS_95) ** 2])
    # Each motion has unit size, so these are the shares of it that each step carries.
    shares = np.max(
        [np.square(np.sqrt(np.diag(metric))[:, None] * part).sum(axis=1) for part in loose], axis=0
    )
    if dof == 9:
        shares[6:][np.isclose(fit.pose.scales[:, None], SCALE_LIMITS).any(axis=1)] = 1
    return _names(shares)


def _names(shares: Array) -> list[str]:
    kinds = ("translation along", "rotation about", "scale along")
    named = np.flatnonzero((shares > 0) & (shares >= min(0.4, shares.max())))
    return [f"{kinds[step // 3]} the {_AXES[step % 3]} axis" for step in named]
