"""Local optima from the start and from the search, and the choice between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_coarse, fit_middle
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search.multistart import Search
from MIRegistrationCovarianceLib.search.ranking import (
    LEAST_RIVAL_SHARE,
    RIVAL_SHARE,
    Candidate,
    rate_candidate,
)
from MIRegistrationCovarianceLib.transform.pose import Pose

_SETTLING_DETAIL = 0.13  # above this, a clear winner spares the wider searches
_LEAST_PROGRESS = {
    0: 0.15,
    3: 0.25,
    7: 0.4,
    14: 0.55,
}  # share of its goal that a climb needs after so many steps


@dataclass(frozen=True)
class Optima:
    ranked: list[Candidate]  # distinct, the winner first
    mirrored: Candidate | None = None  # a mirror image that beats them all
    mirror: Pose | None = None  # the winner's best mirror image, found at the coarse level


def find_candidates(
    pyramid: Pyramid, start: Pose, dof: int, search: bool, progress: Progress, hints: Iterable[Array] = ()
) -> Optima:
    """`hints` are more `moving_to_fixed` guesses for the search."""
    found = _CandidateSet(pyramid, start, dof)
    found.descend(start)
    if not found.is_settled(_SETTLING_DETAIL):
        found.refine(start)  # the coarse level may have led a good start astray
    if not search and not found.ranked:
        return Optima([])
    local = found.ranked[:1]
    for matrix in hints:
        found.refine(pyramid.pose(matrix))
    by_edges = Search(pyramid, start.sampled_to_interpolated, dof, 0.1)
    found.follow(*by_edges.centred(stage(progress, 0.05, 0.1)), 4, found.refine)
    if search and not found.is_settled(_SETTLING_DETAIL):
        _search_widely(found, by_edges, pyramid, start, dof, stage(progress, 0.2, 0.95))
    if not found.ranked:
        return Optima([])
    found.follow(*by_edges.around(found.ranked[0].fit.pose.sampled_to_interpolated), 3, found.refine, 0.7)
    matrix, is_close = by_edges.mirrored(found.ranked[0].fit.pose.sampled_to_interpolated)
    # With the search off, what was found elsewhere only warns of a better pose.
    ranked = found.ranked if search else local + [other for other in found.ranked if other is not local[0]]
    mirror = start.placed(matrix)
    return Optima(ranked, found.if_better(mirror) if is_close else None, mirror)


def _search_widely(
    found: "_CandidateSet", by_edges: Search, pyramid: Pyramid, start: Pose, dof: int, progress: Progress
) -> None:
    # By edges alone any two strong structures may pair up, such as a tumour in PET with bone in CT.
    by_regions = Search(pyramid, start.sampled_to_interpolated, dof, 0.6)
    # Some contrasts share only fine structure, which the coarse level blurs away.
    by_detail = Search(pyramid, start.sampled_to_interpolated, dof, 0.6, sharp=True)
    found.follow(*by_regions.centred(stage(progress, 0, 0.05)), 4, found.descend)
    found.follow(*by_detail.centred(stage(progress, 0.05, 0.1)), 3, found.refine)
    found.follow(*by_edges.wide(1_500, stage(progress, 0.1, 0.25)), 8, found.descend)
    last_resorts = (
        (by_detail, found.refine, _SETTLING_DETAIL),
        (by_regions, found.descend, _SETTLING_DETAIL / 2),
        (by_edges, found.descend, _SETTLING_DETAIL / 2),
    )
    for number, (searching, improve, least_detail) in enumerate(last_resorts, 1):
        if not found.is_settled(least_detail):
            found.follow(*searching.wide(5_000, stage(progress, number / 4, (number + 1) / 4)), 10, improve)


class _CandidateSet:
    """The optima so far."""

    def __init__(self, pyramid: Pyramid, start: Pose, dof: int) -> None:
        self._pyramid, self._start, self._dof = pyramid, start, dof
        self._visited: list[Candidate] = []
        self.ranked: list[Candidate] = []  # those not refuted, best first

    def refine(self, pose: Pose) -> None:
        """Climb from a pose at the middle level, and enter a new optimum."""
        if not self._is_new(pose) or not (fit := fit_middle(self._pyramid, pose, self._dof, self._is_futile)):
            return
        visited = self._visited
        visited.append(rate_candidate(self._pyramid, fit, self._start))
        standing = [one for one in visited if one.near_start or not any(by.refutes(one) for by in visited)]
        # A pose near the start gives way only to one that it is no rival to.
        self.ranked = sorted(
            standing or visited, key=lambda one: -one.ranking_score / (RIVAL_SHARE if one.near_start else 1)
        )

    def descend(self, pose: Pose) -> None:
        """As `refine`, by way of the coarse level."""
        if self._is_new(pose):
            self.refine(coarse.pose if (coarse := fit_coarse(self._pyramid, pose, self._dof)) else pose)

    def follow(
        self, poses: Array, scores: Array, most: int, improve: Callable[[Pose], None], share: float = 0.55
    ) -> None:
        """Improve the best poses, if they have this share of the best score."""
        for matrix in poses[scores >= min(share * scores[0], scores[0])][:most]:
            improve(self._start.placed(matrix))

    def if_better(self, pose: Pose) -> Candidate | None:
        """The optimum near a pose, if no other is a rival to it. It is not entered."""
        goal = max(one.ranking_score for one in self.ranked) / RIVAL_SHARE
        fit = fit_middle(self._pyramid, pose, self._dof, lambda fit, steps: self._lags(fit, steps, goal))
        candidate = rate_candidate(self._pyramid, fit, self._start) if fit else None
        return candidate if candidate and candidate.ranking_score > goal else None

    def is_settled(self, least_detail: float) -> bool:
        return self._has_good_winner(least_detail) and all(
            other.ranking_score < RIVAL_SHARE * self.ranked[0].ranking_score for other in self.ranked[1:]
        )

    def _has_good_winner(self, least_detail: float) -> bool:
        return any(winner.detail > least_detail and winner.overlap > 0.35 for winner in self.ranked[:1])

    def _is_new(self, pose: Pose) -> bool:
        pyramid = self._pyramid
        return all(pyramid.separation(pose, known.fit.pose) > pyramid.coarse_blur for known in self._visited)

    def _is_futile(self, fit: Fit, steps: int) -> bool:
        """Whether a climb has reached a known optimum, or lags too far behind a good one."""
        return not self._is_new(fit.pose) or (
            self._has_good_winner(_SETTLING_DETAIL)
            and self._lags(fit, steps, LEAST_RIVAL_SHARE * self.ranked[0].ranking_score)
        )

    def _lags(self, fit: Fit, steps: int, goal: float) -> bool:
        if steps not in _LEAST_PROGRESS:
            return False
        so_far = rate_candidate(self._pyramid, fit, self._start)
        return not so_far.near_start and so_far.ranking_score < _LEAST_PROGRESS[steps] * goal
