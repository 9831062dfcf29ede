"""A trajectory from a tracker's poses alone, in the tracker's coordinates."""

from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of, steps_between
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking import thresholds
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.propagation import TrackerReadings
from FreehandSpeckleTrackingLib.uncertainty.tracker_fusion import Tracker
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import nearest_orthonormal, transform_points
from ImagePoseLib.statistics import MAD_TO_DEVIATION, Z_95
from ImagePoseLib.verdict import Verdict

OPPOSITE = (
    "The tracker shows the probe moving against the direction that you gave, so its poses may be for the "
    "flipped image and the volume mirrored. Check the direction, the scanner's flip and the probe "
    "calibration."
)


def trajectory_from_tracker(
    sweep: Sweep, tracker: Tracker, settings: TrackSettings, direction: int | None
) -> Trajectory:
    """`tracker` must have positions. A `direction` that the user gave is only checked against it."""
    assert tracker.position_error is not None
    outline, placed = sweep.region.outline, np.isfinite(tracker.poses[:, 0, 0])
    poses, pivot = tracker.poses[placed], pivot_of(outline)
    steps = steps_between(poses[:-1], poses[1:], pivot)
    # Jitter that the readings show is a floor under the stated errors.
    jitter = _jitter(steps)
    position_error = max(tracker.position_error, jitter[:3].max())
    readings = TrackerReadings(
        np.arange(len(poses)), position_error, max(tracker.angle_error, jitter[3:].max())
    )
    elevations = steps[:, 2:5].cumsum(axis=0) @ elevation_basis(outline, pivot).T
    net, extent = steps[:, 2].sum(), np.ptp(np.r_[elevations, 0 * elevations[:1]], axis=0).max()
    reasons, notes = list(tracker.verdict.reasons), list(tracker.verdict.notes)
    if extent < thresholds.LEAST_TRACKED_EXTENT * position_error:
        reasons.append(
            f"The probe moves only {extent:.1f} mm out of its plane, too little for a tracker that errs by "
            f"{position_error:.2g} mm. Sweep further, use a calibration, or state the tracker's true error."
        )
    elif direction is not None and direction * net < -Z_95 * np.sqrt(2) * position_error:
        reasons.append(OPPOSITE)
    if not placed.all():
        missing = f"The tracker has no reading for {(~placed).sum()} of {len(sweep)} frames."
        (notes if placed.mean() >= thresholds.LEAST_PLACED else reasons).append(missing)
    notes.append(
        f"The frames are placed by the tracker alone, taken as good to {position_error:.2g} mm and "
        f"{np.degrees(readings.angle_error):.2g}°. With a calibration, the pictures smooth its jitter."
    )
    return Trajectory(
        poses=tracker.poses,
        verdict=Verdict(tuple(reasons), tuple(notes)),
        settings=replace(settings, direction=1 if net >= 0 else -1),
        outline=outline,
        patch_centres=np.empty((0, 2)),
        patch_size=np.empty((0, 2)),
        patch_use=np.empty((len(sweep), 0)),
        readings=readings,
    )


def to_tracker(path: Trajectory, readings: Array) -> Array:
    """The rigid 4x4 that takes a trajectory's space to that of the tracker with these (n, 4, 4) poses.

    With it, sweeps that were fused with one tracker can be compounded together.
    """
    both = path.placed & np.isfinite(readings[:, 0, 0])
    pivot = pivot_of(path.outline)[None]
    ours, theirs = (transform_points(poses[both], pivot)[:, 0] for poses in (path.poses, readings))
    matrix = np.eye(4)
    matrix[:3, :3] = nearest_orthonormal(
        (readings[both, :3, :3] @ path.poses[both, :3, :3].swapaxes(1, 2)).mean(axis=0)
    )
    matrix[:3, 3] = theirs.mean(axis=0) - matrix[:3, :3] @ ours.mean(axis=0)
    return matrix


def _jitter(steps: Array) -> Array:
    """The standard deviation of white noise in each of the poses' six parts, from their third differences."""
    if len(steps) < 3:
        return np.zeros(6)
    # Third differences have 20 times the variance.
    return MAD_TO_DEVIATION * np.median(np.abs(np.diff(steps, 2, axis=0)), axis=0) / np.sqrt(20)
