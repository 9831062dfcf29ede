"""Why a registration should not be trusted, whatever its targets and tolerance."""

from dataclasses import dataclass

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
from MIRegistrationCovarianceLib.diagnostics.same_anatomy import DetailEvidence
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.search.alignment import Alignment
from MIRegistrationCovarianceLib.search.thresholds import (
    CONFIRMING_SIGNIFICANCE,
    LEAST_RIVAL_SHARE,
    RIVAL_SHARE,
)
from MIRegistrationCovarianceLib.transform.pose import Pose

NO_OVERLAP = (
    "The volumes do not overlap, so nothing could be aligned. "
    "Turn the search on, or give a starting transform that brings them together."
)
KEPT_START = (
    "The images hold too little evidence to improve on the start, so the start was kept. "
    "Check it by eye or with landmarks."
)
_CHECK_ANATOMY = "Check that both show the same part of the same patient, or give a starting transform."


@dataclass
class Findings:
    """Reasons and notes as they are gathered. The likeliest cause of the others comes first."""

    reasons: list[str]
    notes: list[str]
    is_determined: bool = True  # whether the pose is the only one that the images allow

    def refuse_pose(self, reason: str) -> None:
        self.reasons.append(reason)
        self.is_determined = False

    @property
    def verdict(self) -> Verdict:
        return Verdict(tuple(self.reasons), tuple(self.notes))


def of_headers(volumes: tuple[Volume, Volume], different_patients: bool) -> Findings:
    """The first findings. The patient IDs are only compared: they are never stored or printed."""
    findings, identifiers = Findings([], []), {volume.patient_id.strip() for volume in volumes}
    if len(identifiers) > 1 and all(identifiers):
        if different_patients:
            findings.notes.append("The volumes' patient IDs differ, and you said that this is meant.")
        else:
            findings.reasons.append(
                "The volumes' patient IDs differ. Check that both are of one patient; if the difference is "
                "meant, turn on the setting for different patients."
            )
    if (size := max((volume.size * volume.spacing).max() for volume in volumes)) < thresholds.NOTED_SIZE:
        findings.notes.append(
            f"The volumes are only {length(size)} across. If their files are in metres, so are these errors."
        )
    return findings


def check_anatomy(
    findings: Findings,
    alignment: Alignment,
    fit: Fit,
    evidence: DetailEvidence,
    unmasked: DetailEvidence | None,
) -> None:
    """Whether the fine detail shows the same anatomy, at this pose and no other."""
    lead = evidence.lead_over_mirror(alignment.optima)
    is_proven = evidence.locates_blocks and evidence.is_clear(lead)
    if unmasked and evidence.locates_blocks and not (is_proven or lead.is_behind):
        # A thin mask is its own mirror image, and a small one has few blocks. Its surroundings may tell.
        is_proven = unmasked.is_decisive()
    # Look-alikes beat the search's test of chance too, so it proves no more than a faint match.
    beats_chance = (alignment.optima.ranked[0].significance or 0) > CONFIRMING_SIGNIFICANCE
    if lead.is_behind:
        findings.refuse_pose(
            "A mirror image of the moving volume fits clearly better. Left and right, or the order of the "
            "slices, may be swapped in one volume: check its source."
        )
    elif is_proven or (evidence.is_exact and lead.t > -thresholds.SLIGHT_T):
        pass
    elif lead.exceeds(thresholds.SLIGHT_T) or (
        beats_chance and evidence.agreement and not evidence.locates_blocks
    ):
        findings.reasons.append(
            "The fine detail matches only faintly, as it does between PET and CT or after a change of shape. "
            "That cannot rule out a look-alike, so check the fusion by eye or with landmarks."
        )
    elif evidence.locates_blocks:
        findings.refuse_pose(
            "The fine detail matches little better than a mirror image's, so this may be a look-alike, such "
            f"as another person or the next vertebra. {_CHECK_ANATOMY}"
        )
    else:
        findings.refuse_pose(
            f"The volumes have almost no shared information in their fine detail. {_CHECK_ANATOMY}"
        )
    if rival := _rival(alignment, fit, evidence, is_proven or evidence.is_exact):
        findings.refuse_pose(rival)
    if evidence.overlap < thresholds.LEAST_OVERLAP:
        findings.refuse_pose(
            f"There is little overlap: {evidence.overlap:.0%} of the smaller volume. "
            "Check that both show the same anatomy, or mask the part that they share."
        )


def check_errors(findings: Findings, fit: Fit, uncertainty: Uncertainty, misfit: float, voxel: float) -> None:
    """Whether the errors are small enough to be measured by matching blocks of `voxel` mm voxels."""
    drift = thresholds.LARGEST_DRIFT * voxel
    if loose := name_motions(fit, uncertainty.loose_motions):
        findings.reasons.append(
            f"The images leave a direction unconstrained: {'; '.join(loose)}. "
            "Include anatomy that changes in that direction"
            + (", or use 6 parameters." if "scale" in "".join(loose) else ".")
        )
    elif findings.reasons:
        return  # the errors are wide for a reason that has been given
    elif wide := name_motions(
        fit, uncertain_motions(fit, uncertainty.covariances["total"], drift / RADIUS_95)
    ):
        findings.reasons.append(
            f"The error may exceed {length(drift)} in a nearly unconstrained direction: "
            f"{'; '.join(wide)}. The anatomy may have changed shape: mask a part that is rigid."
        )
    elif misfit > thresholds.LARGEST_MISFIT * voxel:
        findings.reasons.append(
            f"The anatomy may be {length(misfit)} from its match on average, as no one transform fits it. "
            "Mask a part that is rigid."
        )


def check_given(findings: Findings, alignment: Alignment, fit: Fit, given: Array, voxel: float) -> None:
    """Whether an assessed alignment is near enough to the best one for its own detail to match."""
    away = alignment.pyramid.separation(alignment.pyramid.pose(given), fit.pose)
    if alignment.kept_start:
        findings.reasons.append("The images hold too little evidence to check this alignment.")
    elif findings.is_determined and away > thresholds.GROSS_VOXELS * voxel:
        findings.reasons.append(
            f"This alignment is {length(away)} from the one that fits best. "
            "Apply the correction, or register the volumes."
        )


def note_motion(findings: Findings, alignment: Alignment, reported: Pose, best: Pose) -> None:
    """What the user should know of how the volume was moved, or was not."""
    if alignment.kept_start:
        findings.reasons.insert(0, KEPT_START)
    elif (left_out := _turn(reported, best)) > thresholds.NOTED_LOST_TURN:
        findings.notes.append(
            f"The chosen motion leaves out a turn of {left_out:.1f}°, which counts in the errors. "
            "6 parameters would remove it."
        )
    if alignment.dropped_turn > thresholds.NOTED_LOST_TURN:
        findings.notes.append(
            f"The starting transform turns by {alignment.dropped_turn:.1f}° in a way that the chosen motion "
            "cannot. To keep that turn, apply it to the volume first."
        )
    if (turn := _turn(reported, alignment.start)) > thresholds.NOTED_TURN:
        findings.notes.append(
            f"The moving volume was turned by {turn:.0f}°. Check that left and right are correct."
        )


def _rival(alignment: Alignment, fit: Fit, evidence: DetailEvidence, detail_matches: bool) -> str | None:
    """Names another optimum that the result does not clearly lead."""
    pyramid, (winner, *others) = alignment.pyramid, alignment.optima.ranked
    contenders = [
        other
        for other in others
        if pyramid.separation(other.fit.pose, fit.pose) > pyramid.coarse_blur
        and other.ranking_score > 0
        and (other.near_start or other.ranking_score > LEAST_RIVAL_SHARE * winner.ranking_score)
    ]
    for other in contenders[: thresholds.MOST_RIVALS]:
        pose = other.fit.pose
        away = f"{length(pyramid.separation(fit.pose, pose))} and {_turn(fit.pose, pose):.0f}° away"
        if not detail_matches and RIVAL_SHARE * other.ranking_score < winner.ranking_score:
            continue  # among poses that all fail, a tie is no news
        lead = evidence.lead_over(pose)
        if lead.is_behind and RIVAL_SHARE * other.ranking_score > winner.ranking_score:
            return f"A rival optimum, {away}, fits better. Turn the search on to use it."
        # In a plain phantom a few small features decide, which the search's ranking has weighed.
        if not lead.exceeds(thresholds.LEAD_T[1]) and (
            not evidence.is_exact or other.ranking_score > RIVAL_SHARE * winner.ranking_score
        ):
            return (
                f"A rival optimum, {away}, fits about as well. "
                "The anatomy may be symmetric or repeat itself: check the fusion by eye."
            )
    return None


def _turn(first: Pose, second: Pose) -> float:
    """Degrees between two poses."""
    between = first.moving_to_fixed @ np.linalg.inv(second.moving_to_fixed)
    return float(np.degrees(np.linalg.norm(rotation_vector(between))))
