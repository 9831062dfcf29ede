"""From a method's steps to a trajectory: the right way round, fused with any tracker, and judged."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from FreehandSpeckleTrackingLib.anchoring import Tracker
from FreehandSpeckleTrackingLib.continuity import account_of_losses, bridge, frame_shares
from FreehandSpeckleTrackingLib.estimate import Estimate
from FreehandSpeckleTrackingLib.following import Course
from FreehandSpeckleTrackingLib.refusals import NEVER_MOVES, Untrackable
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.steps import IN_PLANE, OUT_OF_PLANE, chain_steps, join_parts, pivot_of
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty import ErrorSource, PoseErrors
from ImagePoseLib.arrays import Array
from ImagePoseLib.verdict import Verdict

_LEAST_EXTENT = 1.5  # correlation lengths
_NOTABLE_ERROR = 0.15  # half the interval of the sweep's length, over that length
_WORST_ERROR = 0.4  # the last frame's RMS error, over the distance travelled
_DECISIVE = 12.0  # χ² by which a tracker must prefer the other direction
_UNKNOWN_JUMP = np.array([50.0, 50.0, 50.0, 0.3, 0.3, 0.3])


def assemble(
    sweep: Sweep,
    whole: Course,
    course: Course,
    found: Estimate,
    width: float,
    tracker: Tracker | None,
    settings: TrackSettings,
) -> Trajectory:
    """`course` is the part of `whole` that `found` describes; `width` is the correlation length in mm."""
    grid = found.grid
    if (
        np.ptp(found.out_of_plane.cumsum(axis=0) @ grid.elevation_basis.T, axis=0).max()
        < _LEAST_EXTENT * width
    ):
        raise Untrackable(NEVER_MOVES)
    steps, scatter = bridge(course, join_parts(course.in_plane, found.out_of_plane), width)
    scatter[:, IN_PLANE] = np.hypot(scatter[:, IN_PLANE], course.in_plane_deviation)
    if tracker is not None and tracker.position_error is not None:
        scatter[course.blind] = _UNKNOWN_JUMP
    first, owner, share = frame_shares(course, len(sweep))
    placed = (np.arange(len(sweep)) >= first) & (np.arange(len(sweep)) <= first + len(owner))
    sources = tuple(
        ErrorSource(
            source.deviation[owner] * (share if source.length else np.sqrt(share))[:, None], source.length
        )
        for source in (ErrorSource(scatter, 0.0), *found.error_sources)
    )
    steps, pivot = steps[owner] * share[:, None], pivot_of(grid.region.outline)

    def towards(direction: int) -> PoseErrors:
        mirrored = steps.copy()
        mirrored[:, OUT_OF_PLANE] *= direction
        return PoseErrors(chain_steps(mirrored, pivot), pivot, sources)

    losses = account_of_losses(sweep, whole, course, placed)
    errors, reasons, notes = (
        towards(settings.direction),
        [*losses.reasons, *found.reasons],
        list(losses.notes),
    )
    if tracker is not None:
        (errors, disagreement), other = (
            tracker.anchor(guess, placed) for guess in (errors, towards(-settings.direction))
        )
        if other[1] < disagreement - _DECISIVE:
            (errors, disagreement), settings = other, replace(settings, direction=-settings.direction)
            notes.append(
                "The tracker shows that the probe went the other way, and the volume follows the tracker."
            )
        if disagreement > 1.5 * chdtri(errors.anchor_count, 1e-4):
            reasons.append(
                "The tracker and the pictures disagree by more than their errors allow. "
                "Check that its readings belong to these frames, and its stated errors."
            )
    poses, use = np.full((len(sweep), 4, 4), np.nan), np.zeros((len(sweep), len(grid)))
    poses[placed] = errors.poses
    use[course.frames] = found.patch_use
    outline = grid.region.outline
    result = Trajectory(
        poses, Verdict(), settings, outline, grid.centres_mm, grid.size_mm, use, sources, errors.anchors
    )
    reasons += _doubts(result, steps[:, 2])
    if (spread := np.ptp(result.length.interval) / 2 / max(result.length.value, 1e-9)) > _NOTABLE_ERROR:
        notes.append(
            f"Lengths along the sweep are good only to about {spread:.0%}; read each with its interval."
        )
    return replace(result, verdict=Verdict(tuple(reasons), tuple(notes)))


def _doubts(result: Trajectory, advance: Array) -> list[str]:
    doubts = []
    error, travel = np.nanmax(result.frame_error), np.abs(advance).sum()
    if result.anchors is None and advance.sum() < 0.15 * np.ptp(advance.cumsum()):
        doubts.append(
            "The probe ended about where it began, so the direction is unclear and the volume may be "
            "mirrored. Choose the frames of one pass."
        )
    if error > _WORST_ERROR * max(travel, result.length.value):
        doubts.append(
            f"Frames may be misplaced by {error:.1f} mm in a sweep of {travel:.0f} mm. "
            "Sweep again more steadily, or use a better calibration."
        )
    return doubts
