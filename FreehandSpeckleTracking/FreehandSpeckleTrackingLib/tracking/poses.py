"""From a method's steps to a trajectory: the right way round, fused with any tracker, and judged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, Untrackable
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import (
    IN_PLANE,
    OUT_OF_PLANE,
    chain_steps,
    join_parts,
    pivot_of,
)
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.in_plane.motion_checks import check_motion
from FreehandSpeckleTrackingLib.in_plane.track_loss import (
    account_of_losses,
    bridge,
    frame_shares,
    placed_frames,
)
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking import thresholds
from FreehandSpeckleTrackingLib.tracking.from_tracker import OPPOSITE
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource, PoseErrors
from FreehandSpeckleTrackingLib.uncertainty.tracker_fusion import Tracker
from ImagePoseLib.arrays import Array
from ImagePoseLib.verdict import Verdict


def assemble(
    sweep: Sweep,
    whole: InPlaneMotion,
    motion: InPlaneMotion,
    found: Estimate,
    width: float,
    tracker: Tracker | None,
    settings: TrackSettings,
    direction: int | None,
) -> Trajectory:
    """`motion` is the part of `whole` that `found` describes; `width` is the correlation length in mm.

    `direction` is None if the tracker's positions are to give it.
    """
    grid, pivot = found.grid, pivot_of(found.grid.region.outline)
    reasons = _require_motion(motion, found, width, settings)
    deformation = check_motion(sweep, motion.frames, found.out_of_plane * ~motion.best.lost[:, None])
    found = found._replace(
        error_sources=(*found.error_sources, ErrorSource(deformation.deviation, WHOLE_SWEEP))
    )
    located = tracker is not None and tracker.position_error is not None
    placed = placed_frames(whole, motion, len(sweep))
    steps, sources = _for_every_frame(motion, found, placed, width, located)

    def towards(sign: int) -> PoseErrors:
        mirrored = steps.copy()
        mirrored[:, OUT_OF_PLANE] *= sign
        return PoseErrors(chain_steps(mirrored, pivot), pivot, sources)

    if tracker is None:
        errors, fusion = towards(settings.direction), Verdict()
    else:
        errors, direction, fusion = _fuse(tracker, towards, direction, placed)
        settings = replace(settings, direction=direction)
    poses, use = np.full((len(sweep), 4, 4), np.nan), np.zeros((len(sweep), len(grid)))
    poses[placed], use[motion.frames] = errors.poses, found.patch_use
    patches = grid.centres_mm, grid.size_mm, use
    result = Trajectory(poses, Verdict(), settings, grid.region.outline, *patches, sources, errors.readings)
    verdicts = (
        account_of_losses(sweep, whole, motion, placed),
        Verdict((*reasons, *deformation.reasons, *found.reasons)),
        fusion,
        _judge(result, steps[:, 2], located),
    )
    combined = Verdict(sum((one.reasons for one in verdicts), ()), sum((one.notes for one in verdicts), ()))
    return replace(result, verdict=combined)


def _require_motion(
    motion: InPlaneMotion, found: Estimate, width: float, settings: TrackSettings
) -> list[str]:
    extent = np.ptp(found.out_of_plane.cumsum(axis=0) @ found.grid.elevation_basis.T, axis=0).max()
    if extent >= thresholds.LEAST_EXTENT * width:
        return []
    if settings.method == "joint" or motion.best.pace.mean() < thresholds.CLEAR_PACE:
        raise Untrackable(NEVER_MOVES)
    return ["This method finds almost no travel, though the picture changes. Use the joint method."]


def _for_every_frame(
    motion: InPlaneMotion, found: Estimate, placed: Array, width: float, located: bool
) -> tuple[Array, tuple[ErrorSource, ...]]:
    """The steps between the placed frames, and their errors.

    If a tracker `located` the frames, a loss of track may hide a jump of any size.
    """
    best = motion.best
    steps, scatter = bridge(best.lost, motion.durations, join_parts(best.in_plane, found.out_of_plane), width)
    scatter[:, IN_PLANE] = np.hypot(scatter[:, IN_PLANE], best.deviation)
    scatter[best.lost & located] = thresholds.UNKNOWN_JUMP
    owner, share = frame_shares(motion.frames, best.lost, placed)
    sources = [ErrorSource(scatter[owner] * np.sqrt(share)[:, None], 0.0)]
    for source in found.error_sources:
        if np.abs(source.deviation).sum() > 1e-3:  # less is not worth storing
            part = share if source.length else np.sqrt(share)
            sources.append(ErrorSource(source.deviation[owner] * part[:, None], source.length))
    return steps[owner] * share[:, None], tuple(sources)


def _fuse(
    tracker: Tracker, towards: Callable[[int], PoseErrors], direction: int | None, placed: Array
) -> tuple[PoseErrors, int, Verdict]:
    """The fused poses, and their direction: the one given, unless the tracker clearly shows the other."""
    fused = {sign: tracker.fuse(towards(sign), placed) for sign in (1, -1)}
    preference = fused[-1][1] - fused[1][1]
    shown, clear = (1 if preference >= 0 else -1), abs(preference) > thresholds.DECISIVE
    reasons, notes = list(tracker.verdict.reasons), list(tracker.verdict.notes)
    if direction is None and not clear:
        reasons.append(
            "The sweep is too short for the tracker to show its direction, so the volume may be mirrored. "
            "Give the direction."
        )
    elif clear and direction == -shown:
        reasons.append(OPPOSITE)
    direction = shown if clear or direction is None else direction
    errors, disagreement = fused[direction]
    if disagreement > thresholds.DISAGREEMENT * chdtri(errors.degrees_of_freedom, 1e-4):
        reasons.append(
            "The tracker and the pictures disagree by more than their errors allow. "
            "Check that its readings belong to these frames, and its stated errors."
        )
    return errors, direction, Verdict(tuple(reasons), tuple(notes))


def _judge(result: Trajectory, advance: Array, located: bool) -> Verdict:
    reasons, notes = [], []
    error, travel, length = np.nanmax(result.frame_error), np.abs(advance).sum(), result.length
    if not located and advance.sum() < thresholds.LEAST_NET_TRAVEL * np.ptp(advance.cumsum()):
        reasons.append(
            "The probe ended about where it began, so the direction is unclear and the volume may be "
            "mirrored. Choose the frames of one pass."
        )
    if error > thresholds.WORST_ERROR * max(travel, length.value):
        reasons.append(
            f"Frames may be misplaced by {error:.1f} mm in a sweep of {travel:.0f} mm. "
            "Sweep again more steadily, or use a better calibration."
        )
    spread = (length.interval[1] - length.value) / max(length.value, TINY)
    if spread > thresholds.NOTABLE_ERROR and not reasons:
        notes.append(
            f"Lengths along the sweep are good only to about {spread:.0%}; read each with its interval."
        )
    return Verdict(tuple(reasons), tuple(notes))
