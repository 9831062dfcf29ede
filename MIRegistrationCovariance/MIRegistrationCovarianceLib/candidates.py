"""Local optima from the start and from the search, and the choice between them."""

from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.motion import Pose
from MIRegistrationCovarianceLib.objective import Fit
from MIRegistrationCovarianceLib.pair import Pair
from MIRegistrationCovarianceLib.parameters import rms_distance
from MIRegistrationCovarianceLib.search import Search

RIVAL_SHARE = 0.8  # of the winner's evidence
_CONTENDER_SHARE = 0.6  # of the search's best merit
_MOST_CONTENDERS = 5
_CONVINCING_AGREEMENT = 0.4
_CONVINCING_LEAD = 0.65


@dataclass(frozen=True, eq=False)
class Candidate:
    pose: Pose
    information: float
    agreement: float
    overlap: float
    near_start: bool

    @property
    def evidence(self) -> float:
        return self.information * max(self.agreement, 0.01) * np.sqrt(self.overlap)


def edge_agreement(fit: Fit) -> float:
    """How parallel the two scans' edges are, faint ones as much as strong: 0 by chance, 1 if all are."""
    first, second = fit.gradients_in_anchor_space()
    squares = np.array([np.square(first).sum(axis=0), np.square(second).sum(axis=0)], float)
    first, second = (
        np.array([first, second])
        / np.sqrt(squares + 0.03 * squares.mean(axis=1, keepdims=True) + 1e-20)[:, None]
    )
    moments = first @ first.T, second @ second.T
    most = np.square(first).sum(axis=0) @ np.square(second).sum(axis=0) + 1e-20
    chance = np.vdot(*moments) / (np.trace(moments[0]) * np.trace(moments[1]) + 1e-20)
    return float((np.square((first * second).sum(axis=0)).sum() / most - chance) / (1 - chance + 1e-6))


def separation(pair: Pair, first: Pose, second: Pose) -> float:
    """RMS mm between where two poses put the anchor."""
    points = pair.middle_samples.points.T[::16]
    return float(rms_distance(first.anchor_to_other, second.anchor_to_other, points))


def find_candidates(pair: Pair, start: Pose, dof: int, search: bool, progress: Progress) -> list[Candidate]:
    """Distinct optima, the winner first."""
    found: list[Candidate] = []

    def is_new(pose: Pose) -> bool:
        return all(separation(pair, pose, known.pose) > pair.coarse_blur for known in found)

    def refine(pose: Pose) -> None:
        if is_new(pose) and (fit := pair.fit_middle(pose, dof)) and is_new(fit.pose):
            near_start = separation(pair, fit.pose, start) < 3 * pair.coarse_blur
            overlap = pair.overlap(fit.pose)
            found.append(Candidate(fit.pose, fit.information, edge_agreement(fit), overlap, near_start))

    def descend(pose: Pose) -> None:
        if is_new(pose) and (fit := pair.fit_coarse(pose)):
            refine(fit.pose)

    def follow(poses: Array, merits: Array) -> None:
        for matrix in poses[merits >= _CONTENDER_SHARE * merits[0]][:_MOST_CONTENDERS]:
            descend(start.placed(matrix))

    descend(start)
    refine(start)  # the coarse level may have led a good start astray
    if search:
        searching = Search(pair)
        follow(*searching.centred(start.anchor_to_other, stage(progress, 0.1, 0.3)))
        if not _is_convincing(_ranked(found)):
            follow(*searching.wide(start.anchor_to_other, stage(progress, 0.4, 0.9)))
    return _ranked(found)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """A pose near the start gives way only to one that it is no rival to."""
    return sorted(candidates, key=lambda one: -one.evidence / (RIVAL_SHARE if one.near_start else 1))


def _is_convincing(ranked: list[Candidate]) -> bool:
    if not ranked:
        return False
    winner, *others = ranked
    leads = all(other.evidence < _CONVINCING_LEAD * winner.evidence for other in others)
    return leads and winner.agreement > _CONVINCING_AGREEMENT
