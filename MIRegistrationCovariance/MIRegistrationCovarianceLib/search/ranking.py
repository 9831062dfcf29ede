"""How much the images say in favour of one local optimum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points, nearest
from MIRegistrationCovarianceLib.image.linalg import inner
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.transform.pose import Pose

RIVAL_SHARE = 0.8  # of the winner's ranking score
LEAST_RIVAL_SHARE = 0.55  # if the winner matches little detail
_AMPLE_OVERLAP = 0.5
_BLOCK = 5  # voxels along the edge of a block in which two optima are compared
_CLOSE_AGREEMENT = 0.6
_TELLING_GAIN = 0.4  # nats a point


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
    def ranking_score(self) -> float:
        # Far from the start, any two patches of skin may match, so a small overlap is doubted twice.
        doubt = 1 if self.near_start else min(self.overlap / _AMPLE_OVERLAP, 1)
        return self.match * np.sqrt(self.overlap * doubt)

    def refutes(self, other: "Candidate") -> bool:
        """Whether `other` clearly fails in a few places and is clearly better in none.

        This tells the ends of a nearly symmetric object apart, though both fit most of it.
        """
        (ours, our_counts), (theirs, their_counts) = self._by_block, other._by_block
        shared = np.minimum(our_counts, their_counts) >= 6
        if self.agreement < _CLOSE_AGREEMENT or shared.sum() < 30 or self.overlap < 0.8 * other.overlap:
            return False
        gains = np.sort((ours - theirs)[shared])
        gains -= np.median(gains)
        return bool(gains[-3] > max(_TELLING_GAIN, -3 * gains[1]))

    @cached_property
    def _by_block(self) -> tuple[Array, Array]:
        """The mean pointwise information in blocks of the sampled image, and their numbers of points."""
        grid, histogram = self.fit.objective.sampled, self.fit.histogram
        cells = map_points(grid.from_ras, self.fit.objective.samples.points).astype(np.intp) // _BLOCK
        shape = grid.size // _BLOCK + 1
        labels = np.ravel_multi_index(tuple(cells), shape, mode="clip")
        counts = np.bincount(labels, minlength=shape.prod())
        sums = np.bincount(labels, histogram.slopes(0, 0), len(counts))
        return sums / np.maximum(counts, 1), counts


def rate_candidate(pyramid: Pyramid, fit: Fit, start: Pose) -> Candidate:
    gradients = np.array(fit.gradients_in_sampled_space)
    squares = np.square(gradients).sum(axis=1)
    means = squares.mean(axis=1, keepdims=True)
    # Each gradient counts nearly alike, unless it is far weaker than most.
    strong, faint = (1 / (squares + floor * means + np.float32(1e-20)) for floor in (0.03, 0.003))
    outline = nearest(pyramid.outlines, map_points(pyramid.coarse[0].from_ras, fit.objective.samples.points))
    detail = _alignment(gradients, squares, faint * (outline <= np.median(outline[::4])))
    near_start = pyramid.separation(fit.pose, start) < 3 * pyramid.coarse_blur
    return Candidate(
        fit, _alignment(gradients, squares, strong), detail, pyramid.overlap(fit.pose), near_start
    )


def _alignment(vectors: Array, squares: Array, weights: Array) -> float:
    """The weighted mean cos² between (2, 3, n) vectors, scaled to be 0 for a chance pairing and at most 1."""
    moments = [inner(rows * weight, rows) for rows, weight in zip(vectors, weights, strict=True)]
    chance = np.vdot(*moments) / (np.trace(moments[0]) * np.trace(moments[1]) + 1e-20)
    parallel = np.vdot(np.square((vectors[0] * vectors[1]).sum(axis=0)) * weights[0], weights[1])
    return float((parallel / (np.vdot(*(squares * weights)) + 1e-20) - chance) / (1 - chance + 1e-6))
