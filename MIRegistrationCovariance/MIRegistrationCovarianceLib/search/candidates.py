"""Local optima from the start and from the search, and the choice between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.pyramid import Pair
from MIRegistrationCovarianceLib.search.multistart import Search
from MIRegistrationCovarianceLib.search.ranking import LEAST_RIVAL_SHARE, RIVAL_SHARE, Candidate, assess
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


def find_candidates(
    pair: Pair, start: Pose, dof: int, search: bool, progress: Progress, hints: Iterable[Array] = ()
) -> Optima:
    """`hints` are more `moving_to_fixed` guesses for the search."""
    field = _Field(pair, start, dof)
    field.descend(start)
    if not field.is_settled(_SETTLING_DETAIL):
        field.refine(start)  # the coarse level may have led a good start astray
    if not search and not field.ranked:
        return Optima([])
    local = field.ranked[:1]
    for matrix in hints:
        field.refine(pair.pose(matrix))
    by_edges = Search(pair, start.anchor_to_other, 0.1)
    field.follow(*by_edges.centred(stage(progress, 0.05, 0.1)), 4, field.refine)
    if search and not field.is_settled(_SETTLING_DETAIL):
        _search_widely(field, by_edges, pair, start, stage(progress, 0.2, 0.95))
    if not field.ranked:
        return Optima([])
    field.follow(*by_edges.around(field.ranked[0].fit.pose.anchor_to_other), 3, field.refine, 0.7)
    mirror = by_edges.mirrored(field.ranked[0].fit.pose.anchor_to_other)
    # With the search off, what was found elsewhere only warns of a better pose.
    ranked = field.ranked if search else local + [other for other in field.ranked if other is not local[0]]
    return Optima(ranked, None if mirror is None else field.if_better(start.placed(mirror)))


def _search_widely(field: "_Field", by_edges: Search, pair: Pair, start: Pose, progress: Progress) -> None:
    # By edges alone any two strong structures may pair up, such as a tumour in PET with bone in CT.
    by_regions = Search(pair, start.anchor_to_other, 0.6)
    # Some contrasts share only fine structure, which the coarse level blurs away.
    by_detail = Search(pair, start.anchor_to_other, 0.6, sharp=True)
    field.follow(*by_regions.centred(stage(progress, 0, 0.05)), 4, field.descend)
    field.follow(*by_detail.centred(stage(progress, 0.05, 0.1)), 3, field.refine)
    field.follow(*by_edges.wide(1_500, stage(progress, 0.1, 0.25)), 8, field.descend)
    last_resorts = (
        (by_detail, field.refine, _SETTLING_DETAIL),
        (by_regions, field.descend, _SETTLING_DETAIL / 2),
        (by_edges, field.descend, _SETTLING_DETAIL / 2),
    )
    for number, (searching, improve, least_detail) in enumerate(last_resorts, 1):
        if not field.is_settled(least_detail):
            field.follow(*searching.wide(5_000, stage(progress, number / 4, (number + 1) / 4)), 10, improve)


class _Field:
    """The optima so far."""

    def __init__(self, pair: Pair, start: Pose, dof: int) -> None:
        self._pair, self._start, self._dof = pair, start, dof
        self._visited: list[Candidate] = []
        self.ranked: list[Candidate] = []  # those not refuted, best first

    def refine(self, pose: Pose) -> None:
        """Climb from a pose at the middle level, and enter a new optimum."""
        if not self._is_new(pose) or not (fit := self._pair.fit_middle(pose, self._dof, self._is_futile)):
            return
        visited = self._visited
        visited.append(assess(self._pair, fit, self._start))
        standing = [one for one in visited if one.near_start or not any(by.refutes(one) for by in visited)]
        # A pose near the start gives way only to one that it is no rival to.
        self.ranked = sorted(
            standing or visited, key=lambda one: -one.evidence / (RIVAL_SHARE if one.near_start else 1)
        )

    def descend(self, pose: Pose) -> None:
        """As `refine`, by way of the coarse level."""
        if self._is_new(pose):
            self.refine(coarse.pose if (coarse := self._pair.fit_coarse(pose)) else pose)

    def follow(
        self, poses: Array, merits: Array, most: int, improve: Callable[[Pose], None], share: float = 0.55
    ) -> None:
        """Improve the best poses, if they have this share of the best merit."""
        for matrix in poses[merits >= min(share * merits[0], merits[0])][:most]:
            improve(self._start.placed(matrix))

    def if_better(self, pose: Pose) -> Candidate | None:
        """The optimum near a pose, if no other is a rival to it. It is not entered."""
        goal = max(one.evidence for one in self.ranked) / RIVAL_SHARE
        fit = self._pair.fit_middle(pose, self._dof, lambda fit, steps: self._lags(fit, steps, goal))
        candidate = assess(self._pair, fit, self._start) if fit else None
        return candidate if candidate and candidate.evidence > goal else None

    def is_settled(self, least_detail: float) -> bool:
        return self._has_good_winner(least_detail) and all(
            other.evidence < RIVAL_SHARE * self.ranked[0].evidence for other in self.ranked[1:]
        )

    def _has_good_winner(self, least_detail: float) -> bool:
        return any(winner.detail > least_detail and winner.overlap > 0.35 for winner in self.ranked[:1])

    def _is_new(self, pose: Pose) -> bool:
        pair = self._pair
        return all(pair.separation(pose, known.fit.pose) > pair.coarse_blur for known in self._visited)

    def _is_futile(self, fit: Fit, steps: int) -> bool:
        """Whether a climb has reached a known optimum, or lags too far behind a good one."""
        return not self._is_new(fit.pose) or (
            self._has_good_winner(_SETTLING_DETAIL)
            and self._lags(fit, steps, LEAST_RIVAL_SHARE * self.ranked[0].evidence)
        )

    def _lags(self, fit: Fit, steps: int, goal: float) -> bool:
        if steps not in _LEAST_PROGRESS:
            return False
        so_far = assess(self._pair, fit, self._start)
        return not so_far.near_start and so_far.evidence < _LEAST_PROGRESS[steps] * goal
