"""Two images at the resolutions that the registration passes through."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_map
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image.channels import equalised, gradient_size, squared_gradient
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.intensity_range import noise_deviation
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.prepared import PreparedImage, prepare
from MIRegistrationCovarianceLib.image.sampling import Sampler
from MIRegistrationCovarianceLib.metric.local_correlation import Channels
from MIRegistrationCovarianceLib.metric.mutual_information import read
from MIRegistrationCovarianceLib.optimisation import thresholds
from MIRegistrationCovarianceLib.optimisation.smoothing_scale import (
    fine_resolution,
    grid_locks,
    quiet_resolution,
)
from MIRegistrationCovarianceLib.transform.pose import Pose

_THREADED_VOXELS = 2_000_000  # below this, starting threads costs more than they save

Grids = tuple[Grid, Grid]


@dataclass(frozen=True, eq=False)
class LocalLevel:
    """Both images at one blur, as local correlation compares them."""

    grids: Grids
    channels: tuple[Channels, Channels]
    blur: float  # standard deviation, mm


class Pyramid:
    """Points are drawn in the sampled image, which has the smaller region, and read in the interpolated one.

    Unless the two are of one size, swapping fixed and moving therefore only inverts the result.
    """

    def __init__(self, fixed: PreparedImage, moving: PreparedImage, seed: int) -> None:
        self.fixed_is_sampled = _rank(fixed) <= _rank(moving)
        self.images = (fixed, moving) if self.fixed_is_sampled else (moving, fixed)
        self.seed = seed
        self.metric = "global"  # or "local"; see `for_metric`
        widths = [
            np.cbrt(abs(np.linalg.det(image.grid.to_ras)) * image.grid.values.size) for image in self.images
        ]
        self.coarse_blur = (
            max(min(widths), max(widths) / thresholds.LARGEST_WIDTH_RATIO) / thresholds.COARSE_DETAILS
        )  # standard deviation, mm
        # Fine structure is compared at the smaller region's own scale, but never finer than the voxels.
        self.voxel_size = max(np.cbrt(abs(np.linalg.det(image.grid.to_ras))) for image in self.images)
        self.local_scale = min(
            max(min(widths) / thresholds.COARSE_DETAILS, self.voxel_size), self.coarse_blur
        )  # mm
        self.middle_blur = thresholds.MIDDLE_PER_COARSE * self.coarse_blur
        self.middle = self._smoothed([image.grid for image in self.images], [self.middle_blur**2] * 2)
        self.sampler = Sampler(self.images[0], self.middle[0], seed)
        self.middle_samples = self.sampler.draw(thresholds.MIDDLE_POINTS)
        if len(self.middle_samples) < thresholds.FEWEST_POINTS:
            name = "fixed" if self.fixed_is_sampled else "moving"
            raise InputError(f"Too little of the {name} volume is left to align. Use a larger mask, or none.")

    def for_metric(self, metric: str) -> "Pyramid":
        """The pyramid whose fits use the "global" or the "local" measure.

        The local one leaves out a blank surround, whose edge would outweigh the faint structure inside it.
        """
        if metric == self.metric:
            return self
        pyramid, images = copy(self), tuple(image.without_unscanned() for image in self.images)
        if images != self.images:
            with suppress(InputError):  # a mask may lie in the blank
                fixed, moving = images if self.fixed_is_sampled else images[::-1]
                pyramid = Pyramid(fixed, moving, self.seed)
        pyramid.metric = metric
        return pyramid

    @cached_property
    def local_levels(self) -> dict[str, LocalLevel]:
        """The "middle" and the "fine" level of local correlation."""
        coarser = max(image.grid.resolution.min() for image in self.images)
        variances = {
            name: max((scale.blur * self.local_scale) ** 2, scale.match * coarser)
            for name, scale in thresholds.LOCAL_SCALES.items()
        }
        # Equalising after the whole blur would shift the edges, and before any it would raise the noise.
        early = thresholds.BLUR_BEFORE_EQUALISING * variances["fine"]
        grey = self._smoothed([image.grid for image in self.images], [early] * 2)
        even, levels = tuple(map(equalised, grey)), {}
        for name in ("fine", "middle"):
            grey, even = (self._smoothed(list(grids), [variances[name]] * 2) for grids in (grey, even))
            first, second = ((grid, gradient_size(grid, self.local_scale)) for grid in even)
            levels[name] = LocalLevel(grey, (first, second), float(np.sqrt(variances[name])))
        return levels

    @cached_property
    def coarse(self) -> Grids:
        return self.middle[0].smoothed(self.coarse_blur**2), self.middle[1].smoothed(self.coarse_blur**2)

    @cached_property
    def outlines(self) -> Array:
        """The squared gradient of the coarse sampled image."""
        return squared_gradient(self.coarse[0])

    def pose(self, moving_to_fixed: Array) -> Pose:
        return Pose(moving_to_fixed, self.fixed_is_sampled, self.middle_samples.centre)

    def overlap(self, pose: Pose) -> float:
        """The share of the sampled image's structure that the interpolated image covers."""
        points = map_points(pose.sampled_to_interpolated, self.middle_samples.points)
        return float(self.images[1].allows(points, self.middle[1], -0.5, 0.5).mean())

    def separation(self, first: Pose, second: Pose) -> float:
        """RMS mm between where two poses put the sampled image."""
        change = (first.sampled_to_interpolated - second.sampled_to_interpolated)[:3]
        return float(np.sqrt(abs(np.vdot(change @ self.middle_samples.moments, change))))

    def noise(self, pose: Pose) -> tuple[float, float]:
        """The deviation of the noise in each image's grid, read away from the strongest edges."""
        volumes = self.middle_samples.volumes
        points = self.middle_samples[volumes >= np.median(volumes)].points
        first, second = (
            noise_deviation(image.grid.values, map_points(image.grid.from_ras @ matrix, points))
            for image, matrix in zip(self.images, (np.eye(4), pose.sampled_to_interpolated), strict=True)
        )
        return first, second

    def locks(self, pose: Pose) -> tuple[Array, Array]:
        """How far the two grids keep step at a pose; see `grid_locks`."""
        grids = self.images[0].grid, self.images[1].grid
        return grid_locks(grids, pose.sampled_to_interpolated, self.middle_samples.points[:, ::2])

    def fine(self, pose: Pose, noises: tuple[float, float]) -> Grids:
        """The last level of the mutual information, whose blur depends on how the grids lie."""
        grids, forward = [image.grid for image in self.images], pose.sampled_to_interpolated
        points = self.middle_samples.points[:, ::4].copy()
        gradients = [
            read(grid, matrix, points)[1] / grid.spacing[:, None]
            for grid, matrix in zip(self.middle, (np.eye(4), forward), strict=True)
        ]
        least = min(max(map(quiet_resolution, grids, noises, gradients)), self.middle_blur**2)
        to_partners = forward, np.linalg.inv(forward)
        resolutions = map(fine_resolution, grids, grids[::-1], to_partners, (least, least), self.locks(pose))
        return self._smoothed(grids, list(resolutions))

    @staticmethod
    def _smoothed(grids: list[Grid], resolutions: list[Array]) -> Grids:
        mapping = thread_map if min(grid.values.size for grid in grids) > _THREADED_VOXELS else map
        first, second = mapping(lambda which: grids[which].smoothed(resolutions[which]), (0, 1))
        return first, second


def _rank(image: PreparedImage) -> tuple[float, ...]:
    # Rounded, so that a header's rounding errors do not decide.
    return tuple(np.round(np.log([image.region_volume, 1 / image.voxel_volume]), 3))


def build_pyramid(
    fixed: Volume,
    moving: Volume,
    fixed_mask: Volume | None,
    moving_mask: Volume | None,
    seed: int,
    ct_window: str = "full",
) -> Pyramid:
    """Check and prepare both volumes, and smooth them."""
    first = prepare(fixed, fixed_mask, "fixed", ct_window)
    second = prepare(moving, moving_mask, "moving", ct_window)
    if ct_window != "full" and not (first.is_ct or second.is_ct):
        raise InputError(f"The {ct_window} window needs a CT, and neither volume is one. Use the full range.")
    return Pyramid(first, second, int(seed))
