"""The optima of a pair that shares little, each weighed against chance and against staying at the start."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine, fit_middle
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.search.ranking import Candidate, best_first, rate_candidate
from MIRegistrationCovarianceLib.search.shift_scan import ShiftScan
from MIRegistrationCovarianceLib.transform.pose import Pose


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralCandidate(Candidate):
    """An optimum of local correlation. Its significance is in standard deviations of chance.

    The further a search goes, the more poses it tries, and the higher the best of them scores by chance.
    Among n independent poses that is about √(2 ln n), and n grows as the distance to the power of the number
    of parameters.
    """

    significance: float
    distance: float  # from the start, in local scales

    @property
    def match(self) -> float:
        return max(self.significance, 0) ** 2

    @property
    def ranking_score(self) -> float:
        """The squared significance beyond what chance gives so far from the start; 0 if there is none."""
        by_chance = 2 * min(self.fit.objective.dof, 6) * float(np.log1p(self.distance))
        return max(self.match - by_chance - thresholds.CHANCE_SIGNIFICANCE**2, 0)


class StructuralOptima:
    """Those reached from the start, from its best shifts, and from any poses that are added."""

    def __init__(self, pyramid: Pyramid, start: Pose, dof: int) -> None:
        self.pyramid = pyramid.for_metric("local")
        self._start, self._dof = self.pyramid.pose(start.moving_to_fixed), dof
        self._scan = ShiftScan(self.pyramid)
        self._found: list[StructuralCandidate] = []
        self._tried: list[Pose] = []
        # The shifts come first, as they start nearer their optima and so end nearer them too.
        peaks = self._scan.peaks(self._start, self._scan.significances(self._start))
        for shifted in peaks:
            self.add(shifted)
        if peaks and not any(one.ranking_score for one in self._found):
            self._finish(peaks[0])  # the middle level may blur away all that the images share
        self.from_start = self.add(self._start) or min(
            self._found, key=lambda one: one.distance, default=None
        )
        self._scanned = list(self._found)

    def add(self, pose: Pose) -> StructuralCandidate | None:
        """Climb from a pose, and enter the optimum if it is new. Then try any clearly better shift of it."""
        if (climbed := self._climb(pose)) is None:
            return None
        candidate, scores = climbed
        if scores.max() > max(candidate.significance + 1, thresholds.CONFIRMING_SIGNIFICANCE):
            self._climb(self._scan.peaks(candidate.fit.pose, scores)[0])
        return candidate

    def _climb(self, pose: Pose) -> tuple[StructuralCandidate, Array] | None:
        """The new optimum, and the significance of each of its shifts."""
        pyramid, pose = self.pyramid, self.pyramid.pose(pose.moving_to_fixed)
        if any(pyramid.separation(pose, tried) < pyramid.local_scale / 2 for tried in self._tried):
            return None
        self._tried.append(pose)
        if self._is_known(pose):
            return None
        fit = fit_middle(pyramid, pose, self._dof, self._is_futile)
        return self._finish(fit.pose) if fit else None

    def _finish(self, pose: Pose) -> tuple[StructuralCandidate, Array] | None:
        """As `_climb`, at the fine level alone."""
        pyramid = self.pyramid
        if (fit := fit_fine(pyramid, pose, self._dof)) is None:
            return None
        scores = self._scan.significances(fit.pose)
        unshifted = float(scores.flat[scores.size // 2])
        rating: dict = dict(vars(rate_candidate(pyramid, fit, self._start)), significance=unshifted)
        distance = pyramid.separation(fit.pose, self._start) / pyramid.local_scale
        self._found.append(StructuralCandidate(**rating, distance=distance))
        return self._found[-1], scores

    def slide_winner(self) -> None:
        """Climb from either side of a far winner, along its weakest motion. A limb has several optima."""
        for winner in best_first(self._found)[:1]:
            if winner.ranking_score and not winner.near_start:
                weakest = eigh(winner.fit.curvature(), winner.fit.step_metric)[1][:, 0]
                for way in (-1, 1):
                    self._finish(
                        winner.fit.pose.stepped(way * thresholds.SLIDE * self.pyramid.local_scale * weakest)
                    )

    def ranked(self, *, search: bool) -> list[Candidate]:
        """The winner first. With the search off, a far optimum can only be a rival."""
        ranked = best_first(self._found)
        return ranked if search else sorted(ranked, key=lambda one: not self._is_within_reach(one))

    def confirms_start(self, rival: Pose) -> bool:
        """Whether an optimum of the start or its shifts is far beyond chance, and beats that of `rival`."""
        self.add(rival)
        return any(
            winner.match > thresholds.CONFIRMING_SIGNIFICANCE**2 and self.is_from_start(winner)
            for winner in self.ranked(search=True)[:1]
        )

    def is_from_start(self, candidate: Candidate) -> bool:
        """Whether the start or one of its shifts led to it."""
        return candidate in self._scanned

    def _is_within_reach(self, candidate: Candidate) -> bool:
        distance = self.pyramid.separation(candidate.fit.pose, self._start)
        return candidate is self.from_start or distance < thresholds.WITHIN_REACH * self.pyramid.coarse_blur

    def _is_known(self, pose: Pose) -> bool:
        """Whether a pose lies at an optimum that beats chance. Beside a lesser one there may be a better."""
        return any(
            known.ranking_score and self.pyramid.separation(pose, known.fit.pose) < self.pyramid.local_scale
            for known in self._found
        )

    def _is_futile(self, fit: Fit, _steps: int) -> bool:
        return self._is_known(fit.pose)
