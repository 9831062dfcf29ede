"""The positive test: does the fine detail match at this pose, and better than at any look-alike pose?

A body's mirror image is a stranger of exactly the same build, so it shows what a look-alike achieves on this
very pair. Two scans of one anatomy match clearly better than that. Strangers and wrong vertebrae match about
as well either way round, and a mirrored volume matches worse. The same comparison judges rival optima.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance.block_matching import TINY, BlockMatch
from MIRegistrationCovarianceLib.covariance.fine_detail import CommonGrid
from MIRegistrationCovarianceLib.diagnostics import thresholds
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_middle
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search.candidates import Optima
from MIRegistrationCovarianceLib.search.multistart import Search
from MIRegistrationCovarianceLib.search.thresholds import QUICK_PASS
from MIRegistrationCovarianceLib.transform.pose import Pose


@dataclass(frozen=True)
class Lead:
    """How much better the blocks match at the result's pose than at another."""

    t: float  # the paired differences' mean over its standard error
    ratio: float  # of the mean scores

    def exceeds(self, t: float) -> bool:
        return self.t > t and self.ratio > thresholds.LEAD_RATIO

    @property
    def is_behind(self) -> bool:
        return self.t < -thresholds.LEAD_T[1] and self.ratio < 1 / thresholds.LEAD_RATIO


class DetailEvidence:
    """The fine detail of a pair at one pose. Look-alikes are fitted with `dof` parameters."""

    def __init__(self, pyramid: Pyramid, moving_to_fixed: Array, dof: int) -> None:
        self._pyramid, self._dof = pyramid, dof
        self.pose = pose = pyramid.pose(moving_to_fixed)
        self.common, self._echoes = _view(pyramid, pose)
        self.match = self._match_at(pose)
        self.voxel = float(np.cbrt(self.common.grid.spacing.prod()))  # mm
        self.overlap = pyramid.overlap(pose)
        self._has_blocks = len(self.match) >= thresholds.FEWEST_BLOCKS

    @property
    def agreement(self) -> float:
        """`BlockMatch.agreement`, or none if the blocks are too few to tell."""
        return self.match.agreement if self._has_blocks else 0.0

    @cached_property
    def is_exact(self) -> bool:
        """Whether the strong edges match so closely that no lead is needed, as in a symmetric phantom."""
        if not self._has_blocks or self.overlap < thresholds.AMPLE_OVERLAP:
            return False
        strong = self.match.energies >= np.quantile(self.match.energies, 1 - thresholds.STRONG_SHARE)
        return bool(np.quantile(self.match.unshifted[strong], 0.25) > thresholds.EXACT_SCORE)

    @property
    def locates_blocks(self) -> bool:
        """Whether single blocks can be placed, so that local shifts can be measured."""
        if self.overlap < thresholds.AMPLE_OVERLAP:
            return self.agreement >= thresholds.PARTIAL_AGREEMENT
        # Within one modality deformed anatomy still agrees well, and the next slab of a limb scores as high.
        is_deformed = (
            self._pyramid.images[0].is_ct != self._pyramid.images[1].is_ct
            and self.agreement >= thresholds.DEFORMED_AGREEMENT
            and self.match.expected_score >= thresholds.DEFORMED_SCORE
        )
        return self.agreement >= thresholds.AGREEMENT[0] or is_deformed or self.is_exact

    def is_clear(self, lead: Lead) -> bool:
        """The less the blocks agree, the longer the lead must be."""
        return lead.exceeds(float(np.interp(self.agreement, thresholds.AGREEMENT, thresholds.LEAD_T)))

    def is_decisive(self) -> bool:
        """Whether this is the same anatomy beyond doubt, the right way round."""
        return self.agreement >= thresholds.PARTIAL_AGREEMENT and self.is_clear(self.lead_over_mirror())

    def lead_over(self, pose: Pose) -> Lead:
        if not self._has_blocks:
            return Lead(0.0, 1.0)
        ours, other = self.match.unshifted, self._match_at(pose)
        # Where the other pose has no block to compare, it is credited with its own mean.
        lattice = np.full(other.used.shape, other.unshifted.sum() / max(len(other), thresholds.FEWEST_BLOCKS))
        lattice[other.used] = other.unshifted
        theirs = lattice[self.match.used]
        t = (ours - theirs).mean() * np.sqrt(len(ours)) / ((ours - theirs).std() + TINY)
        return Lead(float(t), float(ours.mean() / (theirs.mean() + TINY)))

    def lead_over_mirror(self, optima: Optima | None = None) -> Lead:
        """Over the best mirror image. The search's own is tried first, but blur may have led it astray."""
        leads: list[Lead] = []
        if optima and optima.mirror:
            mirror = fit_middle(self._pyramid, optima.mirror, self._dof)
            # Volumes that match this well have a mirror image that is found at any blur.
            is_plain = (
                self.agreement > thresholds.PLAIN_AGREEMENT
                and self._matched(self.match) > thresholds.PLAIN_MATCH
            )
            goal = thresholds.FAR_BEHIND * optima.ranked[0].fit.information  # at the same level
            if is_plain and optima.pyramid.metric == "global" and mirror and mirror.information < goal:
                return Lead(np.inf, np.inf)  # which saves comparing the detail
            leads.append(self.lead_over(mirror.pose if mirror else optima.mirror))
            if is_plain or leads[0].is_behind:
                return leads[0]
        matrix = self.pose.sampled_to_interpolated
        search = Search(self._pyramid, matrix, self._dof, QUICK_PASS.flat_share, sharp=True)
        starts = [search.mirrored(matrix)]
        if self._pyramid.metric == "local" and self.agreement >= thresholds.DEFORMED_AGREEMENT:
            # That search climbs the mutual information, which misleads in such a pair.
            ours, theirs = (_flips(image.grid) for image in self._pyramid.images)
            starts += [*(matrix @ ours), *(theirs @ matrix)]
        poses = [self.pose.placed(start) for start in starts]
        fits = [fit for pose in poses if (fit := fit_middle(self._pyramid, pose, self._dof))]
        best = sorted(fits, key=lambda fit: -fit.similarity)[: thresholds.MOST_RIVALS]
        leads += map(self.lead_over, [fit.pose for fit in best] or poses[:1])
        return min(leads, key=lambda lead: lead.ratio)

    def resists(self, fit: Fit, step: Array) -> bool:
        """Whether much of the detail stops matching some voxels along a rigid step of the fit, either way.

        A limb's does. What little holds a cylinder is artefacts, and its outline goes on matching.
        """
        scaling = np.where(np.arange(len(step)) < 6, 0, step)
        if not self._has_blocks or fit.length(scaling) > fit.length(step - scaling) / 2:
            return False
        stride = step * thresholds.PROBED_VOXELS * self.voxel / fit.length(step)
        tried = (self._matched(self._match_at(fit.pose.stepped(way * stride))) for way in (1, -1))
        return all(left < thresholds.RESISTING_SHARE * self._matched(self.match) for left in tried)

    def _match_at(self, pose: Pose) -> BlockMatch:
        return BlockMatch(self.common.detail(pose.sampled_to_interpolated, self._echoes))

    @staticmethod
    def _matched(match: BlockMatch) -> float:
        """About the share of the detail's energy that matches."""
        return 1 - float(np.average(np.exp(-match.unshifted), weights=match.energies)) if len(match) else 0.0


def _view(pyramid: Pyramid, pose: Pose) -> tuple[CommonGrid, bool]:
    """The common grid, and whether the sampled image shows the other's edges as echoes."""
    matrix, image = pose.sampled_to_interpolated, pyramid.images[0]
    # Files seldom say that they are ultrasound, but it has an unscanned surround and lies inside the other.
    has_surround = image.grid.coverage is not None and not image.is_ct
    if pyramid.metric == "local" and has_surround and pyramid.overlap(pose) > thresholds.ECHO_OVERLAP:
        common = CommonGrid(pyramid.images, matrix, has_speckle=True)
        by_edges, by_tones = (BlockMatch(common.detail(matrix, way)).unshifted.sum() for way in (True, False))
        if by_edges > thresholds.ECHO_GAIN * by_tones:
            return common, True
    return CommonGrid(pyramid.images, matrix), False


def _flips(grid: Grid) -> Array:
    """(3, 4, 4): the reflections that reverse each of a grid's axes."""
    flips = np.tile(np.eye(4), (3, 1, 1))
    flips[range(3), range(3), range(3)], flips[range(3), range(3), 3] = -1, grid.size - 1
    return grid.to_ras @ flips @ grid.from_ras
