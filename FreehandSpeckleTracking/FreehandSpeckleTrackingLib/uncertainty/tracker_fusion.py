"""Fusion with a noisy tracker, which has no drift, while the images have no jitter."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import steps_between
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_poses
from FreehandSpeckleTrackingLib.trackers.synchronisation import synchronise
from FreehandSpeckleTrackingLib.uncertainty.propagation import PoseErrors, TrackerReadings, point_jacobian
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import nearest_orthonormal, rigid_matrix, rotation_vector, transform_points
from ImagePoseLib.verdict import Verdict

_FEWEST_READINGS = 3
_SMOOTHING = 5.0  # frames


@dataclass(frozen=True, eq=False)
class Tracker:
    """`poses[frame]` map frame mm to the tracker's axes, and are NaN where missing. Errors are per axis.

    `verdict` says what comparing the readings with the pictures showed.
    """

    poses: Array
    position_error: float | None
    angle_error: float  # radians
    verdict: Verdict = field(default_factory=Verdict)

    @classmethod
    def for_sweep(cls, readings: ArrayLike, sweep: Sweep, settings: TrackSettings) -> "Tracker":
        """From (n, 4, 4) poses, whose lag is taken out, or from (n, 3, 3) orientations."""
        matrices = as_numbers(readings, (None, None, None), "The tracker's readings", finite=False)
        position_error: float | None = settings.tracker_position_error
        if matrices.shape[1:] == (3, 3):
            matrices, position_error = np.pad(matrices, ((0, 0), (0, 1), (0, 1))), None
            matrices[:, 3, 3] = 1
        poses = checked_poses(matrices, len(sweep))
        if np.isfinite(poses[:, 0, 0]).sum() < _FEWEST_READINGS:
            raise InputError(f"The tracker needs valid readings for at least {_FEWEST_READINGS} frames.")
        if position_error is None:
            return cls(poses, None, np.radians(settings.tracker_angle_error))
        found = synchronise(sweep, poses)
        return cls(found.poses, position_error, np.radians(settings.tracker_angle_error), found.verdict)

    def direction_prior(self, frames: Array, pivot: Array) -> Array:
        """For each step between these frames, the cost of its going against the sweep's net motion."""
        known = np.flatnonzero(np.isfinite(self.poses[frames, 0, 0]))
        if self.position_error is None or len(known) < _FEWEST_READINGS:
            return np.zeros(len(frames) - 1)
        poses = self.poses[frames[known]]
        travel = np.append(0, steps_between(poses[:-1], poses[1:], pivot)[:, 2].cumsum())
        travel = np.interp(np.arange(len(frames)), known, travel)
        speed = np.diff(ndimage.gaussian_filter1d(travel, _SMOOTHING, mode="nearest"))
        noise = self.position_error / np.sqrt(4 * np.sqrt(np.pi) * _SMOOTHING**3 * len(known) / len(frames))
        return np.sign(speed.sum()) * np.clip(speed * np.abs(speed) / noise**2 / _SMOOTHING, -3, 3)

    def fuse(self, errors: PoseErrors, placed: Array) -> tuple[PoseErrors, float]:
        """The fused poses with their errors, and the squared Mahalanobis distance between the two sources."""
        frames = np.flatnonzero(np.isfinite(self.poses[placed, 0, 0]))
        if len(frames) < _FEWEST_READINGS:
            raise InputError("The tracker has no valid readings for the frames that could be followed.")
        readings, pivot = self.poses[placed][frames], errors.pivot
        # The turn may be read about any point of the frame, which shakes the others.
        shake = self.position_error and float(
            np.hypot(self.position_error, 0.8 * self.angle_error * np.linalg.norm(pivot))
        )
        errors = replace(errors, readings=TrackerReadings(frames, shake, self.angle_error))
        turns = errors.poses[frames, :3, :3] @ readings[:, :3, :3].swapaxes(1, 2)
        readings[:, :3] = nearest_orthonormal(turns.mean(axis=0)) @ readings[:, :3]
        apart = transform_points(readings, pivot[None])[:, 0] - errors.centres[frames]
        turned = rotation_vector(readings[:, :3, :3] @ errors.poses[frames, :3, :3].swapaxes(1, 2))
        twists, disagreement = errors.explain(np.hstack([apart - apart.mean(axis=0), turned]))
        moved = errors.centres + (point_jacobian(errors.centres) @ twists[..., None])[..., 0]
        poses = rigid_matrix(np.zeros(3), twists[:, 3:]) @ errors.poses
        poses[:, :3, 3] = moved - poses[:, :3, :3] @ pivot
        return replace(errors, poses=poses), disagreement
