"""Placing the frames of a sweep from their pictures."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.model import HOW_TO_CALIBRATE, Calibration
from FreehandSpeckleTrackingLib.errors import Untrackable
from FreehandSpeckleTrackingLib.geometry.pose_chain import pivot_of
from FreehandSpeckleTrackingLib.in_plane.motion import Course, follow
from FreehandSpeckleTrackingLib.in_plane.track_loss import longest_part, require_enough_frames
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.out_of_plane.joint import method as joint
from FreehandSpeckleTrackingLib.out_of_plane.joint.error_model import error_sources
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import observe
from FreehandSpeckleTrackingLib.out_of_plane.published import method as published
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.poses import assemble
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.tracker_fusion import Tracker
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.verdict import Verdict


def track(
    sweep: Sweep,
    calibration: Calibration | None = None,
    *,
    direction: int | None = None,
    method: str = TrackSettings.method,
    tracker: ArrayLike | None = None,
    tracker_position_error: float = TrackSettings.tracker_position_error,
    tracker_angle_error: float = TrackSettings.tracker_angle_error,
    progress: Progress | None = None,
) -> Trajectory:
    """Find each frame's pose.

    tracker: noisy (n, 4, 4) poses or (n, 3, 3) orientations to fuse with, NaN where missing.
        `sweep.poses` is used only if it is passed here.

    A sweep that is too fast or never moves gives an unreliable result with no frame placed.
    """
    settings = TrackSettings(
        method, 1 if direction is None else direction, tracker_position_error, tracker_angle_error
    )
    if not isinstance(calibration, Calibration):
        raise InputError(f"There is no calibration for this probe. {HOW_TO_CALIBRATE}")
    require_enough_frames(sweep)
    calibration.require_valid_for(sweep)
    if settings.method != "joint" and isinstance(calibration.published, str):
        raise InputError(f"This calibration serves only the joint method. {calibration.published}")
    readings = None if tracker is None else Tracker.checked(tracker, len(sweep), settings)
    model = calibration.joint
    width, grid = float(np.median(model.widths)), model.grid
    try:
        whole = follow(sweep, grid, model.first_lag, stage(progress, 0, 0.45))
        course = longest_part(
            whole, width, anchored=readings is not None and readings.position_error is not None
        )
        if settings.method == "joint":
            found = _joint(sweep, course, calibration, readings, stage(progress, 0.45, 1))
        else:
            found = _published(sweep, course, calibration, settings.method, stage(progress, 0.45, 1))
        return assemble(sweep, whole, course, found, width, readings, settings)
    except Untrackable as refusal:
        poses, unused = np.full((len(sweep), 4, 4), np.nan), np.zeros((len(sweep), len(grid)))
        verdict = Verdict((str(refusal),))
        return Trajectory(
            poses, verdict, settings, sweep.region.outline, grid.centres_mm, grid.size_mm, unused
        )


def _joint(
    sweep: Sweep, course: Course, calibration: Calibration, readings: Tracker | None, progress: Progress
) -> Estimate:
    model: JointModel = calibration.joint
    if calibration.was_made_from(sweep):
        # This tissue is the calibration's own, so on the whole it cannot decorrelate unlike it.
        x, y, _, *angles = model.regime.shared_error
        model = replace(
            model, regime=replace(model.regime, shared_error=(x, y, 0.0, angles[0], angles[1], angles[2]))
        )
    leanings = np.zeros(len(course.pace))
    if readings is not None:
        leanings = readings.leanings(course.frames, pivot_of(calibration.region.outline))
    return joint.estimate(
        course,
        observe(course, model.regime, stage(progress, 0, 0.6)),
        model,
        leanings,
        stage(progress, 0.6, 1),
    )


def _published(
    sweep: Sweep, course: Course, calibration: Calibration, method: str, progress: Progress
) -> Estimate:
    """These judge their own steps; the alignment's and the calibration's errors are as for `joint`."""
    assert isinstance(calibration.published, PublishedModel)
    found = published.estimate(
        sweep, calibration.published, course.frames, course.in_plane, method, progress, course.first_lag
    )
    _, *lasting = error_sources(calibration.joint, found.out_of_plane[:, 0], np.array([1, 1, 0, 0, 0, 1]))
    return found._replace(error_sources=(*found.error_sources, *lasting))
