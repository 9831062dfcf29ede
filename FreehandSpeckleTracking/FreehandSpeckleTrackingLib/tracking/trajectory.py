"""The result of tracking: a pose for each frame, with its error and a verdict."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space, pivot_of, steps_between
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.uncertainty.measurements import (
    Measurement,
    measure_between,
    measure_distance,
    measure_volume,
)
from FreehandSpeckleTrackingLib.uncertainty.propagation import (
    ErrorSource,
    PoseErrors,
    TrackerReadings,
    point_jacobian,
)
from FreehandSpeckleTrackingLib.uncertainty.tracker_errors import TrackerErrors
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import rotation_vector, transform_points
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume

_KIND, _VERSION = "trajectory", 1
_BLOCK_PAIRS = 1_000_000  # of points and frames that are held in memory at once


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Where each frame was. Points in space, and the compounded volume, are in the mm that `poses` map to.

    poses: (n, 4, 4) from a frame's mm to the first placed frame's, or to a tracker's; NaN where not placed.
    outline: (m, 2) frame mm around the image region.
    patch_centres, patch_size: (q, 2) frame mm.
    patch_use: (n, q), the share of each patch's measurements that was used rather than rejected.
    error_sources, readings: the error model of the steps between placed frames.
    """

    poses: Array
    verdict: Verdict
    settings: TrackSettings
    outline: Array
    patch_centres: Array
    patch_size: Array
    patch_use: Array
    error_sources: tuple[ErrorSource, ...] = ()
    readings: TrackerReadings | None = None

    @classmethod
    def unplaced(cls, sweep: Sweep, reason: str, settings: TrackSettings | None = None) -> "Trajectory":
        """The result for a sweep of which no frame could be placed, for this reason."""
        poses, none = np.full((len(sweep), 4, 4), np.nan), np.empty((0, 2))
        unused = np.empty((len(sweep), 0))
        return cls(
            poses, Verdict((reason,)), settings or TrackSettings(), sweep.region.outline, none, none, unused
        )

    @cached_property
    def placed(self) -> Array:
        """Which frames have a pose."""
        return np.isfinite(self.poses[:, 0, 0])

    @cached_property
    def errors(self) -> PoseErrors:
        """The joint error of the placed frames' poses."""
        if not self.placed.any():
            raise InputError(" ".join(("No frame was placed.", *self.verdict.reasons)))
        model = PoseErrors if self.error_sources else TrackerErrors
        return model(self.poses[self.placed], pivot_of(self.outline), self.error_sources, self.readings)

    def point_covariance(self, frame: int, points_xy: ArrayLike) -> Array:
        """The error with which some points of one frame are placed.

        Parameters
        ----------
        frame : int
            Its index in the sweep.
        points_xy : (m, 2) array_like
            In the frame's mm.

        Returns
        -------
        (m, 3, 3) ndarray
            In mm²; NaN if the frame was not placed.
        """
        points = as_numbers(np.atleast_2d(points_xy), (None, 2), "The points")
        if not -len(self.poses) <= frame < len(self.poses):
            raise InputError(f"Frame {frame} is not among the {len(self.poses)} frames.")
        jacobian = point_jacobian(transform_points(self.poses[frame], in_space(points)))
        return jacobian @ self._twist_covariance[frame] @ jacobian.transpose(0, 2, 1)

    def covariance_at(self, points: ArrayLike) -> Array:
        """The error with which tracking placed the anatomy at some points of the volume.

        Parameters
        ----------
        points : (m, 3) array_like
            In mm, in the space that `poses` map to.

        Returns
        -------
        (m, 3, 3) ndarray
            In mm², each from the frame whose plane is nearest to the point.
        """
        places = as_numbers(np.atleast_2d(points), (None, 3), "The points")
        normals = self.errors.poses[:, :3, 2]
        offsets = np.vecdot(normals, self.errors.centres)
        blocks = np.array_split(places, len(places) * len(normals) // _BLOCK_PAIRS + 1)
        nearest = np.concatenate([np.abs(block @ normals.T - offsets).argmin(axis=1) for block in blocks])
        jacobian = point_jacobian(places)
        return jacobian @ self.errors.twist_covariance[nearest] @ jacobian.mT

    @cached_property
    def frame_error(self) -> Array:
        """The expected (RMS) error in mm of each frame's centre."""
        jacobian = point_jacobian(transform_points(self.poses, pivot_of(self.outline)[None])[:, 0])
        return np.sqrt(np.abs(np.einsum("nai,nij,naj->n", jacobian, self._twist_covariance, jacobian)))

    @cached_property
    def length(self) -> Measurement:
        """From the centre of the first placed frame to that of the last; NaN if none was placed."""
        if not self.placed.any():
            return Measurement(np.nan, np.nan)
        return measure_between(self.errors, (0, -1), self.errors.centres[[0, -1]])

    def profile(self) -> dict[str, tuple[Array, Array]]:
        """Each frame's values and standard deviations: "displacement" in mm, "tilt" and "yaw" in degrees.

        Displacement is the distance moved along the frames' normals.
        """
        values, variances = np.full((2, len(self.poses), 3), np.nan)
        if self.placed.any():
            poses, twists = self.errors.poses, self.errors.twist_covariance
            advance = steps_between(poses[:-1], poses[1:], self.errors.pivot)[:, 2]
            along = (poses[:, None, :3, 2] @ point_jacobian(self.errors.centres))[:, 0]
            values[self.placed, 0] = np.concatenate([[0], advance.cumsum()])
            values[self.placed, 1:] = np.degrees(rotation_vector(np.linalg.inv(poses[0]) @ poses)[:, :2])
            variances[self.placed, 0] = np.einsum("ni,nij,nj->n", along, twists, along)
            axes = poses[0, :3, :2] * np.degrees(1)
            variances[self.placed, 1:] = np.einsum("ia,nij,ja->na", axes, twists[:, 3:, 3:], axes)
        deviations = np.sqrt(np.abs(variances))
        return {
            name: (values[:, i], deviations[:, i]) for i, name in enumerate(("displacement", "tilt", "yaw"))
        }

    def distance(self, first: ArrayLike, second: ArrayLike) -> Measurement:
        """The distance between two points of the volume, with the error that tracking gives it.

        Parameters
        ----------
        first, second : (3,) array_like
            In mm, in the space that `poses` map to.

        Returns
        -------
        Measurement
            In mm.

        Examples
        --------
        >>> path.distance((10, 12, 2), (10, 12, 25)).interval  # doctest: +SKIP
        (21.6, 24.4)
        """
        points = np.stack([as_numbers(point, (3,), "A point") for point in (first, second)])
        return measure_distance(self.errors, self.outline, points)

    def volume_of(self, mask: Volume) -> Measurement:
        """The volume that a mask's non-zero voxels fill. Errors in drawing the mask are not included.

        Parameters
        ----------
        mask : Volume
            In the space that `poses` map to.

        Returns
        -------
        Measurement
            In mL.
        """
        return measure_volume(self.errors, self.outline, mask)

    def to_json(self) -> str:
        content = asdict(self) | {"patch_use": np.rint(100 * self.patch_use).astype(int)}
        content["anchors"] = content.pop("readings")
        return dump_document(_KIND, _VERSION, content)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Trajectory":
        content = parse_document(text, _KIND, _VERSION)
        points = {
            name: np.reshape(content[name], (-1, 2)) for name in ("outline", "patch_centres", "patch_size")
        }
        anchors = content["anchors"]
        return cls(
            poses=np.array(content["poses"], dtype=float),
            **points,  # type: ignore[arg-type]
            verdict=Verdict.from_dict(content["verdict"]),
            settings=TrackSettings(**content["settings"]),
            patch_use=np.array(content["patch_use"]) / 100,
            error_sources=tuple(
                ErrorSource(np.array(source["deviation"]), source["length"])
                for source in content["error_sources"]
            ),
            readings=anchors and TrackerReadings(**anchors | {"frames": np.array(anchors["frames"])}),
        )

    @cached_property
    def _twist_covariance(self) -> Array:
        covariance = np.full((len(self.poses), 6, 6), np.nan)
        if self.placed.any():
            covariance[self.placed] = self.errors.twist_covariance
        return covariance
