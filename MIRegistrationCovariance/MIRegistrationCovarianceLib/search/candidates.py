"""Local optima from the start and from the search, and the choice between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress, stage
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_coarse, fit_middle
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.search.multistart import Search
from MIRegistrationCovarianceLib.search.ranking import Candidate, best_first, rate_candidate
from MIRegistrationCovarianceLib.search.structural_optima import StructuralOptima
from MIRegistrationCovarianceLib.search.thresholds import (
    LEAST_RIVAL_SHARE,
    RIVAL_SHARE,
    SETTLING_DETAIL,
    SETTLING_OVERLAP,
    Pass,
)
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.transform.pose import Pose


@dataclass(frozen=True)
class Optima:
    """The local optima of a pair."""

    ranked: list[Candidate]  # distinct, the winner first
    pyramid: Pyramid  # with the measure whose optima they are
    mirror: Pose | None = None  # the winner's best mirror image, found at the coarse level
    keeps_start: bool = False  # none beats chance; the first is the one that the start leads to


def find_candidates(
    pyramid: Pyramid,
    start: Pose,
    settings: RegistrationSettings,
    progress: Progress,
    hints: Iterable[Array] = (),
) -> Optima:
    """Search by mutual information and, if the pair shares little, let local correlation decide.

    `hints` are more `moving_to_fixed` guesses. With the search off, what is found far from the start only
    warns of a better pose.
    """
    found = _CandidateSet(pyramid, start, settings.dof)
    found.descend(start)
    if not found.is_settled(SETTLING_DETAIL):
        found.refine(start)  # the coarse level may have led a good start astray
    if not settings.search and not found.ranked:
        return Optima([], pyramid)
    from_start = found.ranked[:1]
    for matrix in hints:
        found.refine(pyramid.pose(matrix))
    if not found.is_settled(thresholds.UNMISTAKABLE_DETAIL):
        found.search(thresholds.QUICK_PASS, stage(progress, 0.05, 0.1))
    structural = cache(lambda: StructuralOptima(pyramid, start, settings.dof))
    if settings.search and not found.is_settled(SETTLING_DETAIL):
        shares_little = found.ranked and not found.ranked[0].shares_much
        if not (shares_little and structural().confirms_start(found.ranked[0].fit.pose)):
            found.search_widely(stage(progress, 0.2, 0.9))
    if not found.ranked:
        return Optima([], pyramid)
    found.add_look_alikes()
    ranked = found.ranked
    if not settings.search:
        ranked = from_start + [other for other in ranked if other is not from_start[0]]
    progress(0.9, "Comparing the best poses")
    is_clear = ranked[0].near_start or not settings.search or found.has_clear_winner()
    # A plain phantom's outline may match in many poses. If it does at the start, the histogram serves.
    is_plain = any(one.near_start and one.agreement > thresholds.CLOSE_AGREEMENT for one in from_start)
    stands = (is_plain and ranked[0].shares_much) or (is_clear and ranked[0].is_convincing(pyramid))
    if settings.metric == "local" or not stands:
        optima = _by_structure(structural(), ranked, start, settings)
        if optima is not None:
            return replace(optima, mirror=found.mirror_of(optima.ranked[0].fit.pose))
    return Optima(ranked, pyramid, found.mirror_of(found.ranked[0].fit.pose))


def _by_structure(
    structural: StructuralOptima, by_information: list[Candidate], start: Pose, settings: RegistrationSettings
) -> Optima | None:
    """The optima of local correlation, or None if those of the mutual information stand."""
    pyramid, best = structural.pyramid, by_information[0]
    for candidate in by_information[: thresholds.STRUCTURAL_RIVALS]:
        if candidate.ranking_score >= LEAST_RIVAL_SHARE * best.ranking_score:
            structural.add(candidate.fit.pose)
    structural.slide_winner()
    ranked = structural.ranked(search=settings.search)
    if not ranked or not ranked[0].ranking_score:
        kept = structural.from_start
        if kept is None or pyramid.overlap(start) < thresholds.LEAST_START_OVERLAP:
            return None  # such a start is no answer either
        return Optima([kept, *(other for other in ranked if other is not kept)], pyramid, keeps_start=True)
    apart = pyramid.separation(ranked[0].fit.pose, best.fit.pose)
    if best.shares_much:
        # Between far poses of such a pair, the mutual information is the better judge.
        stands = apart < pyramid.coarse_blur or not structural.is_from_start(ranked[0])
    else:
        # If both measures find one pose, only noise hid the detail, and the histogram withstands it better.
        stands = (
            apart < thresholds.SAME_OPTIMUM * pyramid.local_scale
            and best.agreement > thresholds.NOISY_AGREEMENT
        )
    return None if stands and settings.metric != "local" else Optima(ranked, pyramid)


class _CandidateSet:
    """The optima of the mutual information that have been found so far."""

    def __init__(self, pyramid: Pyramid, start: Pose, dof: int) -> None:
        self._pyramid, self._start, self._dof = pyramid, start, dof
        self._searches: dict[tuple[float, bool], Search] = {}
        self._visited: list[Candidate] = []
        self.ranked: list[Candidate] = []  # those not refuted, best first

    def refine(self, pose: Pose) -> None:
        """Climb from a pose at the middle level, and enter a new optimum."""
        if not self._is_new(pose) or not (fit := fit_middle(self._pyramid, pose, self._dof, self._is_futile)):
            return
        visited = self._visited
        visited.append(rate_candidate(self._pyramid, fit, self._start))
        standing = [one for one in visited if one.near_start or not any(by.refutes(one) for by in visited)]
        self.ranked = best_first(standing or visited)

    def descend(self, pose: Pose) -> None:
        """As `refine`, by way of the coarse level."""
        if self._is_new(pose):
            self.refine(coarse.pose if (coarse := fit_coarse(self._pyramid, pose, self._dof)) else pose)

    def search(self, plan: Pass, progress: Progress) -> None:
        """Run one pass over all orientations, and refine its best poses."""
        search = self._search(plan)
        poses = search.wide(plan.random_starts, progress) if plan.random_starts else search.centred(progress)
        self._follow(
            *poses, plan.refined, thresholds.REFINED_SHARE, self.descend if plan.descends else self.refine
        )

    def search_widely(self, progress: Progress) -> None:
        count = len(thresholds.WIDE_PASSES)
        for number, plan in enumerate(thresholds.WIDE_PASSES):
            if plan.skipped_above is None or not self.is_settled(plan.skipped_above):
                self.search(plan, stage(progress, number / count, (number + 1) / count))

    def add_look_alikes(self) -> None:
        """Try slides and quarter turns of the winner."""
        poses = self._search(thresholds.QUICK_PASS).around(self.ranked[0].fit.pose.sampled_to_interpolated)
        self._follow(*poses, thresholds.LOOK_ALIKES, thresholds.LOOK_ALIKE_SHARE, self.refine)

    def mirror_of(self, pose: Pose) -> Pose:
        """A pose's best mirror image."""
        return self._start.placed(self._search(thresholds.QUICK_PASS).mirrored(pose.sampled_to_interpolated))

    def _search(self, plan: Pass) -> Search:
        if (key := (plan.flat_share, plan.sharp)) not in self._searches:
            start = self._start.sampled_to_interpolated
            self._searches[key] = Search(self._pyramid, start, self._dof, plan.flat_share, sharp=plan.sharp)
        return self._searches[key]

    def _follow(
        self, poses: Array, scores: Array, most: int, share: float, improve: Callable[[Pose], None]
    ) -> None:
        """Improve the best poses, if they have this share of the best score."""
        for matrix in poses[scores >= min(share * scores[0], scores[0])][:most]:
            improve(self._start.placed(matrix))

    def is_settled(self, least_detail: float) -> bool:
        return self._has_good_winner(least_detail) and self.has_clear_winner()

    def has_clear_winner(self) -> bool:
        return all(
            other.ranking_score < RIVAL_SHARE * self.ranked[0].ranking_score for other in self.ranked[1:]
        )

    def _has_good_winner(self, least_detail: float) -> bool:
        return any(
            winner.detail > least_detail and winner.overlap > SETTLING_OVERLAP for winner in self.ranked[:1]
        )

    def _is_new(self, pose: Pose) -> bool:
        pyramid = self._pyramid
        return all(pyramid.separation(pose, known.fit.pose) > pyramid.coarse_blur for known in self._visited)

    def _is_futile(self, fit: Fit, steps: int) -> bool:
        """Whether a climb has reached a known optimum, or lags too far behind a good one."""
        return not self._is_new(fit.pose) or (
            self._has_good_winner(SETTLING_DETAIL)
            and self._lags(fit, steps, LEAST_RIVAL_SHARE * self.ranked[0].ranking_score)
        )

    def _lags(self, fit: Fit, steps: int, goal: float) -> bool:
        if steps not in thresholds.LEAST_PROGRESS:
            return False
        so_far = rate_candidate(self._pyramid, fit, self._start)
        return not so_far.near_start and so_far.ranking_score < thresholds.LEAST_PROGRESS[steps] * goal
