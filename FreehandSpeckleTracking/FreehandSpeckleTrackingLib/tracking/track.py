"""Placing the frames of a sweep from their pictures."""

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.model import HOW_TO_CALIBRATE, Calibration
from FreehandSpeckleTrackingLib.errors import NO_DIRECTION, Untrackable
from FreehandSpeckleTrackingLib.geometry.pose_chain import pivot_of
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion, first_independent_lag, follow, survey
from FreehandSpeckleTrackingLib.in_plane.track_loss import longest_part, require_enough_frames
from FreehandSpeckleTrackingLib.out_of_plane import scales as joint
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate, advance_error
from FreehandSpeckleTrackingLib.out_of_plane.noise import require_echoes
from FreehandSpeckleTrackingLib.out_of_plane.processing_changes import BLENDING, judge_processing
from FreehandSpeckleTrackingLib.out_of_plane.published import method as published
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.preprocessing.processing import Processing
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.from_tracker import trajectory_from_tracker
from FreehandSpeckleTrackingLib.tracking.poses import assemble
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP
from FreehandSpeckleTrackingLib.uncertainty.tracker_fusion import Tracker
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage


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
    """Find each frame's pose from the pictures, from a tracker, or from both.

    Parameters
    ----------
    sweep : Sweep
        Its own `poses` are used only if they are passed as `tracker`.
    calibration : Calibration, optional
        For this probe and these settings. Without one, a tracker's poses alone place the frames, in the
        tracker's coordinates.
    direction : {+1, -1}, optional
        Which way the probe travelled: +1 into the displayed image, -1 out of it. The pictures cannot show
        this, and the wrong way mirrors the anatomy. It is required unless a tracker gives positions.
    method : str, optional
        "joint", or one of Laporte and Arbel's: "hyp-k1", "hyp-k2", "hyp-k3", "nms" or "nn".
    tracker : (n, 4, 4) or (n, 3, 3) array_like, optional
        Noisy poses or orientations, NaN where missing. The lag of poses is measured and removed.
    tracker_position_error, tracker_angle_error : float, optional
        Their standard deviations, in mm and in degrees.
    progress : callable, optional
        Called with the fraction done and a message.

    Returns
    -------
    Trajectory
        Check its `verdict`. A sweep that is too fast, never moves or shows no tissue gives an unreliable
        one with no frame placed.

    Examples
    --------
    >>> path = track(sweep, probe, direction=+1)  # doctest: +SKIP
    >>> path.verdict.reliable, path.length.interval  # doctest: +SKIP
    (True, (27.1, 30.2))
    """
    settings = TrackSettings(
        method,
        TrackSettings.direction if direction is None else direction,
        tracker_position_error,
        tracker_angle_error,
    )
    readings = None if tracker is None else Tracker.for_sweep(tracker, sweep, settings)
    located = readings is not None and readings.position_error is not None
    if calibration is None and readings is not None and located:
        return trajectory_from_tracker(sweep, readings, settings, direction)
    require_calibration(calibration, method)
    assert calibration is not None
    require_enough_frames(sweep)
    calibration.require_valid_for(sweep)
    if direction is None and not located:
        raise InputError(NO_DIRECTION)
    scales = calibration.scales
    try:
        frames, processing = survey(sweep, calibration.region, calibration.binning)
        grid, report = scales.speckle_grid, stage(progress, 0, 0.75)
        whole = follow(
            sweep, frames, calibration.region, grid, processing.persistence, report, bands=bool(scales.bands)
        )
        motion = longest_part(whole, scales.width, tracked=located)
        require_echoes(sweep, motion)
        if method == "joint":
            found = _joint(sweep, motion, calibration, processing, readings, stage(progress, 0.75, 1))
        else:
            found = _published(sweep, motion, calibration, processing, method, stage(progress, 0.75, 1))
        return assemble(sweep, whole, motion, found, scales.width, readings, settings, direction)
    except Untrackable as refusal:
        return Trajectory.unplaced(sweep, str(refusal), settings)


def require_calibration(calibration: Calibration | None, method: str) -> None:
    if not isinstance(calibration, Calibration):
        raise InputError(f"There is no calibration for this probe. {HOW_TO_CALIBRATE}")
    if method != "joint" and isinstance(calibration.published, str):
        raise InputError(f"This calibration serves only the joint method. {calibration.published}")


def _joint(
    sweep: Sweep,
    motion: InPlaneMotion,
    calibration: Calibration,
    processing: Processing,
    readings: Tracker | None,
    progress: Progress,
) -> Estimate:
    direction_prior = np.zeros(len(motion.durations))
    if readings is not None:
        direction_prior = readings.direction_prior(motion.frames, pivot_of(calibration.region.outline))
    scales = calibration.scales
    if len(calibration.sweeps) == 1 and calibration.was_made_from(sweep):
        scales = scales.for_own_sweep()
    # Version 1 calibrations do not say how smoothed their pictures were, so this sweep stands in for them.
    processed = (processing if calibration.from_version_1 else calibration.processing).processed
    found = joint.estimate(motion, scales, processed, direction_prior, progress)
    advance = found.out_of_plane[:, 0]
    speed_ratio = np.abs(advance).mean() / calibration.speed if calibration.speed and advance.any() else 1.0
    error, reasons = judge_processing(calibration.processing, processing, speed_ratio)
    if scales.speckle and not reasons and first_independent_lag(sweep, motion, processing.persistence) > 1:
        reasons.append(BLENDING)
    sources = (*found.error_sources, advance_error(error * advance, WHOLE_SWEEP))
    return found._replace(error_sources=sources, reasons=(*reasons, *found.reasons))


def _published(
    sweep: Sweep,
    motion: InPlaneMotion,
    calibration: Calibration,
    processing: Processing,
    method: str,
    progress: Progress,
) -> Estimate:
    """These judge their own steps; the alignment's and the calibration's errors are as for `joint`."""
    assert isinstance(calibration.published, PublishedModel)
    first_lag = first_independent_lag(sweep, motion, processing.persistence)
    found = published.estimate(
        sweep, calibration.published, motion.frames, motion.best.in_plane, method, progress, first_lag
    )
    lasting = joint.alignment_errors(
        motion, calibration.scales, found.out_of_plane[:, 0], processing.processed
    )
    return found._replace(error_sources=(*found.error_sources, *lasting))
