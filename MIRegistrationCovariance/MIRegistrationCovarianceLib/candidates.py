"""Local optima from the start and from the search, and the choice between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.motion import Pose
from MIRegistrationCovarianceLib.objective import Fit, read
from MIRegistrationCovarianceLib.pair import Pair
from MIRegistrationCovarianceLib.parameters import rms_distance
from MIRegistrationCovarianceLib.search import Search

RIVAL_SHARE = 0.8  # of the winner's evidence
_CONTENDER_SHARE = 0.55  # of the search's best merit
_SETTLING_DETAIL = 0.13  # above this, a clear winner spares the wider searches


@dataclass(frozen=True, eq=False)
class Candidate:
    fit: Fit
    agreement: float  # of all edges
    detail: float  # agreement away from the strong outlines, which look-alikes match too
    overlap: float
    near_start: bool

    @property
    def match(self) -> float:
        return self.fit.information * (max(self.detail, 0) + 0.15 * max(self.agreement, 0.01))

    @property
    def evidence(self) -> float:
        return self.match * np.sqrt(self.overlap)


def separation(pair: Pair, first: Pose, second: Pose) -> float:
    """RMS mm between where two poses put the anchor."""
    points = pair.middle_samples.points.T[::16]
    return float(rms_distance(first.anchor_to_other, second.anchor_to_other, points))


def find_candidates(
    pair: Pair, start: Pose, dof: int, search: bool, progress: Progress, hints: Iterable[Array] = ()
) -> list[Candidate]:
    """Distinct optima, the winner first. `hints` are more `moving_to_fixed` guesses for the search."""
    found: list[Candidate] = []

    def is_new(pose: Pose) -> bool:
        return all(separation(pair, pose, known.fit.pose) > pair.coarse_blur for known in found)

    def refine(pose: Pose) -> None:
        if is_new(pose) and (fit := pair.fit_middle(pose, dof)) and is_new(fit.pose):
            found.append(_assessed(pair, fit, start))
            # A pose near the start gives way only to one that it is no rival to.
            found.sort(key=lambda one: -one.evidence / (RIVAL_SHARE if one.near_start else 1))

    def descend(pose: Pose) -> None:
        if is_new(pose):
            refine(coarse.pose if (coarse := pair.fit_coarse(pose)) else pose)

    def follow(poses: Array, merits: Array, most: int, improve: Callable[[Pose], None]) -> None:
        for matrix in poses[merits >= min(_CONTENDER_SHARE * merits[0], merits[0])][:most]:
            improve(start.placed(matrix))

    descend(start)
    if not _is_settled(found, _SETTLING_DETAIL):
        refine(start)  # the coarse level may have led a good start astray
    if not search and not found:
        return []
    local = found[:1]
    for matrix in hints:
        refine(pair.pose(matrix))
    by_edges = Search(pair, start.anchor_to_other, 0.1)
    follow(*by_edges.centred(stage(progress, 0.05, 0.1)), 4, refine)
    if not search:  # the quick search above only warns of a better pose
        return local + [other for other in found if other is not local[0]]
    if _is_settled(found, _SETTLING_DETAIL):
        return found
    # By edges alone any two strong structures may pair up, such as a tumour in PET with bone in CT.
    by_regions = Search(pair, start.anchor_to_other, 0.6)
    follow(*by_regions.centred(stage(progress, 0.2, 0.25)), 4, descend)
    follow(*by_edges.wide(1_500, stage(progress, 0.3, 0.45)), 8, descend)
    for searching, begun in ((by_regions, 0.5), (by_edges, 0.75)):
        if not _is_settled(found, _SETTLING_DETAIL / 2):
            follow(*searching.wide(5_000, stage(progress, begun, begun + 0.2)), 10, descend)
    return found


def _is_settled(ranked: list[Candidate], least_detail: float) -> bool:
    if not ranked:
        return False
    winner, *others = ranked
    leads = all(other.evidence < RIVAL_SHARE * winner.evidence for other in others)
    return leads and winner.detail > least_detail and winner.overlap > 0.35


def _assessed(pair: Pair, fit: Fit, start: Pose) -> Candidate:
    gradients = np.array(fit.gradients_in_anchor_space(), float)
    coarse = read(pair.coarse[0], np.eye(4), fit.objective.samples.points)[1]
    outline = np.square(coarse / pair.coarse[0].spacing[:, None]).sum(axis=0)
    squares = np.square(gradients).sum(axis=1, keepdims=True)
    strong, faint = (
        gradients / np.sqrt(squares + floor * squares.mean(axis=2, keepdims=True) + 1e-20)
        for floor in (0.03, 0.003)
    )
    detail = _alignment(*faint[:, :, outline <= np.median(outline)])
    near_start = separation(pair, fit.pose, start) < 3 * pair.coarse_blur
    return Candidate(fit, _alignment(*strong), detail, pair.overlap(fit.pose), near_start)


def _alignment(first: Array, second: Array) -> float:
    """The weighted mean cos² between (3, n) vectors, scaled to be 0 for a chance pairing and at most 1."""
    moments = first @ first.T, second @ second.T
    most = np.square(first).sum(axis=0) @ np.square(second).sum(axis=0) + 1e-20
    chance = np.vdot(*moments) / (np.trace(moments[0]) * np.trace(moments[1]) + 1e-20)
    return float((np.square((first * second).sum(axis=0)).sum() / most - chance) / (1 - chance + 1e-6))
