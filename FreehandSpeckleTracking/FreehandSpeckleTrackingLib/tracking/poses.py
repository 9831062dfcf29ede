"""From a method's steps to a trajectory: the right way round, fused with any tracker, and judged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, Untrackable
from FreehandSpeckleTrackingLib.geometry.pose_chain import (
    IN_PLANE,
    OUT_OF_PLANE,
    chain_steps,
    join_parts,
    pivot_of,
)
from FreehandSpeckleTrackingLib.in_plane.motion import Course
from FreehandSpeckleTrackingLib.in_plane.track_loss import account_of_losses, bridge, frame_shares
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.propagation import ErrorSource, PoseErrors
from FreehandSpeckleTrackingLib.uncertainty.tracker_fusion import Tracker
from ImagePoseLib.arrays import Array
from ImagePoseLib.verdict import Verdict

_LEAST_EXTENT = 1.5  # correlation lengths
_CLEAR_PACE = 0.05  # correlation lengths a frame; noise alone gives less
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
    grid, pivot = found.grid, pivot_of(found.grid.region.outline)
    reasons = _require_motion(course, found, width, settings)
    located = tracker is not None and tracker.position_error is not None
    placed, steps, sources = _for_every_frame(course, found, len(sweep), width, located)
    losses = account_of_losses(sweep, whole, course, placed)

    def towards(direction: int) -> PoseErrors:
        mirrored = steps.copy()
        mirrored[:, OUT_OF_PLANE] *= direction
        return PoseErrors(chain_steps(mirrored, pivot), pivot, sources)

    if tracker is None:
        errors, fusion = towards(settings.direction), Verdict()
    else:
        errors, direction, fusion = _fuse(tracker, towards, settings.direction, placed)
        settings = replace(settings, direction=direction)
    poses, use = np.full((len(sweep), 4, 4), np.nan), np.zeros((len(sweep), len(grid)))
    poses[placed], use[course.frames] = errors.poses, found.patch_use
    patches = grid.centres_mm, grid.size_mm, use
    result = Trajectory(poses, Verdict(), settings, grid.region.outline, *patches, sources, errors.anchors)
    verdicts = losses, Verdict((*reasons, *found.reasons)), fusion, _judge(result, steps[:, 2])
    combined = Verdict(sum((one.reasons for one in verdicts), ()), sum((one.notes for one in verdicts), ()))
    return replace(result, verdict=combined)


def _require_motion(course: Course, found: Estimate, width: float, settings: TrackSettings) -> list[str]:
    extent = np.ptp(found.out_of_plane.cumsum(axis=0) @ found.grid.elevation_basis.T, axis=0).max()
    if extent >= _LEAST_EXTENT * width:
        return []
    if settings.method == "joint" or course.pace.mean() < _CLEAR_PACE:
        raise Untrackable(NEVER_MOVES)
    return ["This method finds almost no travel, though the picture changes. Use the joint method."]


def _for_every_frame(
    course: Course, found: Estimate, count: int, width: float, located: bool
) -> tuple[Array, Array, tuple[ErrorSource, ...]]:
    """Which of `count` frames are placed, and the steps between those with their errors.

    If a tracker `located` the frames, a loss of track may hide a jump of any size.
    """
    steps, scatter = bridge(course, join_parts(course.in_plane, found.out_of_plane), width)
    scatter[:, IN_PLANE] = np.hypot(scatter[:, IN_PLANE], course.in_plane_deviation)
    scatter[course.blind & located] = _UNKNOWN_JUMP
    first, owner, share = frame_shares(course, count)
    sources = []
    for source in (ErrorSource(scatter, 0.0), *found.error_sources):
        part = share if source.length else np.sqrt(share)
        sources.append(ErrorSource(source.deviation[owner] * part[:, None], source.length))
    placed = (np.arange(count) >= first) & (np.arange(count) <= first + len(owner))
    return placed, steps[owner] * share[:, None], tuple(sources)


def _fuse(
    tracker: Tracker, towards: Callable[[int], PoseErrors], direction: int, placed: Array
) -> tuple[PoseErrors, int, Verdict]:
    """The anchored poses, and their direction: the one given, unless the tracker clearly contradicts it."""
    errors, disagreement = tracker.anchor(towards(direction), placed)
    mirrored, otherwise = tracker.anchor(towards(-direction), placed)
    reasons, notes = [], []
    if otherwise < disagreement - _DECISIVE:
        errors, disagreement, direction = mirrored, otherwise, -direction
        notes.append(
            "The tracker shows that the probe went the other way, and the volume follows the tracker."
        )
    if disagreement > 1.5 * chdtri(errors.anchor_count, 1e-4):
        reasons.append(
            "The tracker and the pictures disagree by more than their errors allow. "
            "Check that its readings belong to these frames, and its stated errors."
        )
    return errors, direction, Verdict(tuple(reasons), tuple(notes))


def _judge(result: Trajectory, advance: Array) -> Verdict:
    reasons, notes = [], []
    error, travel, length = np.nanmax(result.frame_error), np.abs(advance).sum(), result.length
    located = result.anchors is not None and result.anchors.position_error is not None
    if not located and advance.sum() < 0.15 * np.ptp(advance.cumsum()):
        reasons.append(
            "The probe ended about where it began, so the direction is unclear and the volume may be "
            "mirrored. Choose the frames of one pass."
        )
    if error > _WORST_ERROR * max(travel, length.value):
        reasons.append(
            f"Frames may be misplaced by {error:.1f} mm in a sweep of {travel:.0f} mm. "
            "Sweep again more steadily, or use a better calibration."
        )
    spread = (length.interval[1] - length.value) / max(length.value, 1e-9)
    if spread > _NOTABLE_ERROR and not reasons:
        notes.append(
            f"Lengths along the sweep are good only to about {spread:.0%}; read each with its interval."
        )
    return Verdict(tuple(reasons), tuple(notes))
