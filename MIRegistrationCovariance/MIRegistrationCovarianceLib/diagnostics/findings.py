"""Why a registration should not be trusted, from the images alone."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.formatting import length
from ImagePoseLib.rigid import rotation_vector
from ImagePoseLib.statistics import RADIUS_95
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.degeneracy import name_motions, uncertain_motions
from MIRegistrationCovarianceLib.covariance.estimate import Uncertainty
from MIRegistrationCovarianceLib.diagnostics import thresholds
from MIRegistrationCovarianceLib.image.prepared import FEWEST_VOXELS
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search.alignment import Alignment
from MIRegistrationCovarianceLib.search.candidates import Optima
from MIRegistrationCovarianceLib.search.ranking import LEAST_RIVAL_SHARE, RIVAL_SHARE, Candidate
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.transform.pose import Pose

_LEAST_OVERLAP = 0.2
_LEAST_INFORMATION = 0.02  # nats a voxel
_CHANCE_INFORMATION = 100  # nats in all
_LEAST_AGREEMENT = 0.1
_LEAST_DETAIL = 0.04
_LARGEST_DRIFT = 5.0  # mm RMS, at 95%, of any one motion
_LARGEST_ERROR = 3.5  # mm RMS
_UNMISTAKABLE_DETAIL = 1 / 3
_NOTED_TURN = 45.0  # degrees

_CHECK_SIDES = "Left and right, or the order of the slices, may be swapped in one volume: check its source."
DIFFERENT_PATIENTS = (
    "The volumes' patient IDs differ. Check that both are of one patient; if the difference is meant, "
    "turn on the setting for different patients."
)
NO_OVERLAP = (
    "The volumes do not overlap, so nothing could be aligned. "
    "Turn the search on, or give a starting transform that brings them together."
)


def judge(pyramid: Pyramid, fit: Fit, uncertainty: Uncertainty, optima: Optima, start: Pose) -> Verdict:
    winner, *others = optima.ranked
    reasons, notes = [], []
    if (overlap := pyramid.overlap(fit.pose)) < _LEAST_OVERLAP:
        reasons.append(
            f"There is little overlap: {overlap:.0%} of the smaller volume. "
            "Check that both show the same anatomy, or mask the part that they share."
        )
    if not _beats_chance(fit) or not _edges_line_up(winner):
        reasons.append(
            "The volumes have almost no shared information: even at the best pose, few edges line up. "
            "Check that both show the same anatomy, or give a starting transform."
        )
    if loose := name_motions(fit, uncertainty.loose_motions):
        reasons.append(
            f"The images leave a direction unconstrained: {'; '.join(loose)}. "
            "Include anatomy that changes in that direction"
            + (", or use 6 parameters." if "scale" in "".join(loose) else ".")
        )
    elif wide := name_motions(
        fit, uncertain_motions(fit, uncertainty.covariances["total"], _LARGEST_DRIFT / RADIUS_95)
    ):
        reasons.append(
            f"The error may exceed {_LARGEST_DRIFT:g} mm in a nearly unconstrained direction: "
            f"{'; '.join(wide)}. The anatomy may have changed shape: mask a part that is rigid."
        )
    elif (expected := _expected_error(fit, uncertainty)) > _LARGEST_ERROR:
        reasons.append(
            f"The anatomy may be {expected:.1f} mm from its match on average, as no one transform fits it. "
            "Mask a part that is rigid."
        )
    elsewhere = [
        other for other in others if pyramid.separation(other.fit.pose, fit.pose) > pyramid.coarse_blur
    ]
    if rivals := [other for other in elsewhere if _is_rival(pyramid, other, winner)]:
        rival = rivals[0].fit.pose
        away = f"{pyramid.separation(fit.pose, rival):.0f} mm and {_turn(fit.pose, rival):.0f}° away"
        if RIVAL_SHARE * rivals[0].ranking_score > winner.ranking_score:
            reasons.append(f"A rival optimum, {away}, fits better. Turn the search on to use it.")
        else:
            reasons.append(
                f"A rival optimum, {away}, fits about as well. "
                "The anatomy may be symmetric or repeat itself: check the fusion by eye."
            )
    if (mirrored := optima.mirrored) and mirrored.detail > _UNMISTAKABLE_DETAIL:
        # First, as it causes the other signs.
        reasons.insert(0, f"A mirror image of the moving volume fits clearly better. {_CHECK_SIDES}")
    elif mirrored:
        notes.append(f"A mirror image of the moving volume fits better, in faint detail. {_CHECK_SIDES}")
    if (turn := _turn(fit.pose, start)) > _NOTED_TURN:
        notes.append(f"The moving volume was turned by {turn:.0f}°. Check that left and right are correct.")
    return Verdict(tuple(reasons), tuple(notes))


def judge_report(
    findings: Verdict,
    alignment: Alignment,
    settings: RegistrationSettings,
    volumes: tuple[Volume, Volume],
    given: Array | None,
) -> Verdict:
    """Adds what concerns the headers and the reported transform. `given` is an assessed one."""
    reasons, notes = list(findings.reasons), list(findings.notes)
    identifiers = {volume.patient_id.strip() for volume in volumes}
    if len(identifiers) > 1 and all(identifiers):
        if settings.different_patients:
            notes.append("The volumes' patient IDs differ, and you said that this is meant.")
        else:
            reasons.insert(0, DIFFERENT_PATIENTS)
    if given is not None and alignment.fit:
        pyramid = alignment.pyramid
        away = pyramid.separation(pyramid.pose(given), alignment.fit.pose)
        if away > pyramid.coarse_blur:
            reasons.append(
                f"This alignment is {length(away)} from the one that fits best. "
                "Apply the correction, or register the volumes."
            )
    elif alignment.kept_start:
        notes.append("The images hold too little evidence to improve on the start, so the start was kept.")
    if alignment.dropped_turn > thresholds.NOTED_LOST_TURN:
        notes.append(
            f"The starting transform turns by {alignment.dropped_turn:.1f}° in a way that {settings.dof} "
            "parameters cannot. To keep that turn, apply it to the volume first."
        )
    return Verdict(tuple(reasons), tuple(notes))


def _beats_chance(fit: Fit) -> bool:
    """Whether the information is more than a search could find in the overlap's few voxels."""
    objective = fit.objective
    voxel = max(abs(np.linalg.det(grid.to_ras)) for grid in (objective.sampled, objective.interpolated))
    voxels = objective.samples.volumes.sum() / voxel
    return voxels > FEWEST_VOXELS and fit.information > max(_LEAST_INFORMATION, _CHANCE_INFORMATION / voxels)


def _edges_line_up(winner: Candidate) -> bool:
    # A phantom may have nothing but outlines, which must then match well.
    return winner.agreement > (_LEAST_AGREEMENT if winner.detail > _LEAST_DETAIL else 0.6)


def _expected_error(fit: Fit, uncertainty: Uncertainty) -> float:
    """RMS mm over the overlap, of the transform and the local misfit together."""
    return float(
        np.sqrt(np.vdot(fit.step_metric, uncertainty.covariances["total"]) + uncertainty.local_misfit**2)
    )


def _is_rival(pyramid: Pyramid, other: Candidate, winner: Candidate) -> bool:
    # A start that fits better where it overlaps is not dismissed for overlapping less.
    if other.near_start and other.overlap > _LEAST_OVERLAP / 2 and other.match > winner.match:
        return True
    if pyramid.separation(other.fit.pose, winner.fit.pose) < 2 * pyramid.coarse_blur:  # the same hill
        return other.ranking_score > RIVAL_SHARE * winner.ranking_score
    # With little detail in its favour, a winner needs a longer lead. A plain phantom has outlines instead.
    support = max(winner.detail, winner.agreement - 0.45)
    share = float(np.interp(support, (_LEAST_DETAIL, 0.15), (LEAST_RIVAL_SHARE, RIVAL_SHARE)))
    return other.ranking_score > share * winner.ranking_score


def _turn(first: Pose, second: Pose) -> float:
    """Degrees between two poses."""
    between = first.moving_to_fixed @ np.linalg.inv(second.moving_to_fixed)
    return float(np.degrees(np.linalg.norm(rotation_vector(between))))
