"""How much the images say in favour of one local optimum."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points, nearest
from MIRegistrationCovarianceLib.image.linalg import TINY, inner
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.transform.pose import Pose


@dataclass(frozen=True, eq=False)
class Candidate:
    """A local optimum. Agreement is 0 if the images' edges cross at random, and 1 if all are parallel."""

    fit: Fit
    agreement: float  # of all edges
    detail: float  # agreement away from the strong outlines, which look-alikes match too
    overlap: float
    near_start: bool
    significance: float | None = None  # of a pair that shares little; see `StructuralCandidate`

    @property
    def shares_much(self) -> bool:
        """Whether the images are alike enough here for one joint histogram to describe them."""
        return self.detail > thresholds.AMPLE_DETAIL or self.agreement > thresholds.CLOSE_AGREEMENT

    def is_convincing(self, pyramid: Pyramid) -> bool:
        """Whether it needs no test against chance.

        A far optimum is the best of many, and chance agreement falls with the root of the region's size.
        """
        if not self.shares_much or self.overlap <= thresholds.SETTLING_OVERLAP:
            return False
        cells = self.fit.objective.samples.volumes.sum() / pyramid.coarse_blur**3
        strength = max(self.detail, self.agreement / 2) * np.sqrt(cells)
        return self.near_start or bool(strength > thresholds.CONVINCING_STRENGTH)

    @property
    def match(self) -> float:
        """How well the images fit where they overlap."""
        return self.fit.information * (
            max(self.detail, 0) + thresholds.OUTLINE_WEIGHT * max(self.agreement, thresholds.LEAST_AGREEMENT)
        )

    @property
    def ranking_score(self) -> float:
        """What optima are ranked by. Only its ratio between two optima of one pair means anything."""
        # Far from the start, any two patches of skin may match, so a small overlap is doubted twice.
        doubt = 1 if self.near_start else min(self.overlap / thresholds.AMPLE_OVERLAP, 1)
        return self.match * np.sqrt(self.overlap * doubt)

    def refutes(self, other: "Candidate") -> bool:
        """Whether `other` clearly fails in a few places and is clearly better in none.

        This tells the ends of a nearly symmetric object apart, though both fit most of it.
        """
        (ours, our_counts), (theirs, their_counts) = self._by_block, other._by_block
        shared = np.minimum(our_counts, their_counts) >= thresholds.FEWEST_BLOCK_POINTS
        if (
            self.agreement < thresholds.CLOSE_AGREEMENT
            or shared.sum() < thresholds.FEWEST_BLOCKS
            or self.overlap < thresholds.LIKE_OVERLAP * other.overlap
        ):
            return False
        gains = np.sort((ours - theirs)[shared])
        gains -= np.median(gains)
        return bool(gains[-3] > max(thresholds.TELLING_GAIN, -thresholds.GAIN_PER_LOSS * gains[1]))

    @cached_property
    def _by_block(self) -> tuple[Array, Array]:
        """The mean pointwise information in blocks of the sampled image, and their numbers of points."""
        grid, histogram = self.fit.objective.sampled, self.fit.histogram
        cells = (
            map_points(grid.from_ras, self.fit.objective.samples.points).astype(np.intp) // thresholds.BLOCK
        )
        shape = grid.size // thresholds.BLOCK + 1
        labels = np.ravel_multi_index(tuple(cells), shape, mode="clip")
        counts = np.bincount(labels, minlength=shape.prod())
        sums = np.bincount(labels, histogram.slopes(0, 0), len(counts))
        return sums / np.maximum(counts, 1), counts


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """An optimum near the start gives way only to one that it is no rival to."""
    return sorted(
        candidates, key=lambda one: -one.ranking_score / (thresholds.RIVAL_SHARE if one.near_start else 1)
    )


def rate_candidate(pyramid: Pyramid, fit: Fit, start: Pose) -> Candidate:
    """Measure how well the two images' edges agree at an optimum."""
    gradients = np.array(fit.gradients_in_sampled_space)
    squares = np.square(gradients).sum(axis=1)
    means = squares.mean(axis=1, keepdims=True)
    # Each gradient counts nearly alike, unless it is far weaker than most.
    strong, faint = (
        1 / (squares + floor * means + TINY) for floor in (thresholds.STRONG_EDGE, thresholds.FAINT_DETAIL)
    )
    outline = nearest(pyramid.outlines, map_points(pyramid.coarse[0].from_ras, fit.objective.samples.points))
    detail = _alignment(gradients, squares, faint * (outline <= np.median(outline[::4])))
    near_start = pyramid.separation(fit.pose, start) < thresholds.NEAR_START * pyramid.coarse_blur
    return Candidate(
        fit, _alignment(gradients, squares, strong), detail, pyramid.overlap(fit.pose), near_start
    )


def _alignment(vectors: Array, squares: Array, weights: Array) -> float:
    """The weighted mean cos² between (2, 3, n) vectors, scaled to be 0 for a chance pairing and at most 1."""
    moments = [inner(rows * weight, rows) for rows, weight in zip(vectors, weights, strict=True)]
    chance = np.vdot(*moments) / (np.trace(moments[0]) * np.trace(moments[1]) + TINY)
    parallel = np.vdot(np.square((vectors[0] * vectors[1]).sum(axis=0)) * weights[0], weights[1])
    return float((parallel / (np.vdot(*(squares * weights)) + TINY) - chance) / (1 - chance + TINY))
