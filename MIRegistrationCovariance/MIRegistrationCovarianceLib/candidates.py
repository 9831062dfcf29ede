"""Local optima from the start and from the search, and the choice between them."""

from collections.abc import Callable, Iterable

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.evidence import RIVAL_SHARE, Candidate, assess, separation
from MIRegistrationCovarianceLib.motion import Pose
from MIRegistrationCovarianceLib.pair import Pair
from MIRegistrationCovarianceLib.search import Search

_SETTLING_DETAIL = 0.13  # above this, a clear winner spares the wider searches


def find_candidates(
    pair: Pair, start: Pose, dof: int, search: bool, progress: Progress, hints: Iterable[Array] = ()
) -> list[Candidate]:
    """Distinct optima, the winner first. `hints` are more `moving_to_fixed` guesses for the search."""
    visited: list[Candidate] = []
    found: list[Candidate] = []  # those not refuted, best first

    def is_new(pose: Pose) -> bool:
        return all(separation(pair, pose, known.fit.pose) > pair.coarse_blur for known in visited)

    def refine(pose: Pose) -> None:
        if is_new(pose) and (fit := pair.fit_middle(pose, dof)) and is_new(fit.pose):
            visited.append(assess(pair, fit, start))
            standing = [
                one for one in visited if one.near_start or not any(by.refutes(one) for by in visited)
            ]
            found[:] = standing or visited
            # A pose near the start gives way only to one that it is no rival to.
            found.sort(key=lambda one: -one.evidence / (RIVAL_SHARE if one.near_start else 1))

    def descend(pose: Pose) -> None:
        if is_new(pose):
            refine(coarse.pose if (coarse := pair.fit_coarse(pose)) else pose)

    def follow(
        poses: Array, merits: Array, most: int, improve: Callable[[Pose], None], share: float = 0.55
    ) -> None:
        """Improve the best poses, if they have this share of the best merit."""
        for matrix in poses[merits >= min(share * merits[0], merits[0])][:most]:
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
    if search and not _is_settled(found, _SETTLING_DETAIL):
        # By edges alone any two strong structures may pair up, such as a tumour in PET with bone in CT.
        by_regions = Search(pair, start.anchor_to_other, 0.6)
        follow(*by_regions.centred(stage(progress, 0.2, 0.25)), 4, descend)
        follow(*by_edges.wide(1_500, stage(progress, 0.3, 0.45)), 8, descend)
        for searching, begun in ((by_regions, 0.5), (by_edges, 0.75)):
            if not _is_settled(found, _SETTLING_DETAIL / 2):
                follow(*searching.wide(5_000, stage(progress, begun, begun + 0.2)), 10, descend)
    if found:
        follow(*by_edges.around(found[0].fit.pose.anchor_to_other), 3, refine, 0.7)
    # With the search off, what was found elsewhere only warns of a better pose.
    return found if search else local + [other for other in found if other is not local[0]]


def _is_settled(ranked: list[Candidate], least_detail: float) -> bool:
    if not ranked:
        return False
    winner, *others = ranked
    leads = all(other.evidence < RIVAL_SHARE * winner.evidence for other in others)
    return leads and winner.detail > least_detail and winner.overlap > 0.35
