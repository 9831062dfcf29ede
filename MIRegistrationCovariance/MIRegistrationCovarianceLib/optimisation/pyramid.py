"""Two scans at the resolutions that the registration passes through."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_map
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.image.intensity_range import noise_deviation
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.prepared import Scan
from MIRegistrationCovarianceLib.image.sampling import Sampler, Samples
from MIRegistrationCovarianceLib.metric.bias_field import without_shading
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective, read
from MIRegistrationCovarianceLib.optimisation.bfgs import ascent
from MIRegistrationCovarianceLib.optimisation.smoothing_scale import (
    fine_resolution,
    grid_locks,
    kept_variance,
    quiet_resolution,
)
from MIRegistrationCovarianceLib.transform.pose import Pose

FEWEST_POINTS = 100
_COARSE_DETAILS = 28  # the coarse blur is the region's width over this
_MIDDLE_PER_COARSE = 0.4
_FINE_POINTS = (16_000, 40_000)
_THREADED_VOXELS = 2_000_000  # below this, starting threads costs more than they save

Grids = tuple[Grid, Grid]
Futility = Callable[[Fit, int], bool]  # whether to give up, after so many steps


@dataclass(frozen=True)
class _Level:
    grids: Grids
    samples: Samples
    bins: int
    reach: float  # mm over which the information is roughly quadratic
    noises: tuple[float, float] = (0, 0)
    is_last: bool = False


class Pair:
    """Points are drawn in the anchor, which is the scan with the smaller region, and read in the other.

    Unless the two are of one size, swapping fixed and moving therefore only inverts the result.
    """

    def __init__(self, fixed: Scan, moving: Scan, seed: int) -> None:
        self.anchor_is_fixed = _rank(fixed) <= _rank(moving)
        self.scans = (fixed, moving) if self.anchor_is_fixed else (moving, fixed)
        self.seed = seed
        widths = [
            np.cbrt(abs(np.linalg.det(scan.grid.to_ras)) * scan.grid.values.size) for scan in self.scans
        ]
        self.coarse_blur = max(min(widths), max(widths) / 2.5) / _COARSE_DETAILS  # standard deviation, mm
        self.middle_blur = _MIDDLE_PER_COARSE * self.coarse_blur
        self.middle = self._smoothed([scan.grid for scan in self.scans], [self.middle_blur**2] * 2)
        self.sampler = Sampler(self.scans[0], self.middle[0], seed)
        self.middle_samples = self.sampler.draw(8_000)
        if len(self.middle_samples) < FEWEST_POINTS:
            name = "fixed" if self.anchor_is_fixed else "moving"
            raise InputError(f"Too little of the {name} volume is left to align. Use a larger mask, or none.")

    @cached_property
    def coarse(self) -> Grids:
        return self.middle[0].smoothed(self.coarse_blur**2), self.middle[1].smoothed(self.coarse_blur**2)

    @cached_property
    def outlines(self) -> Array:
        """The squared gradient of the coarse anchor."""
        return np.square(np.gradient(self.coarse[0].values, *self.coarse[0].spacing[::-1].tolist())).sum(
            axis=0
        )

    def pose(self, moving_to_fixed: Array) -> Pose:
        return Pose(moving_to_fixed, self.anchor_is_fixed, self.middle_samples.centre)

    def overlap(self, pose: Pose) -> float:
        """The share of the anchor's structure that the other covers."""
        points = map_points(pose.anchor_to_other, self.middle_samples.points)
        return float(self.scans[1].allows(points, self.middle[1], -0.5, 0.5).mean())

    def separation(self, first: Pose, second: Pose) -> float:
        """RMS mm between where two poses put the anchor."""
        change = (first.anchor_to_other - second.anchor_to_other)[:3]
        return float(np.sqrt(abs(np.vdot(change @ self.middle_samples.moments, change))))

    def fit_coarse(self, pose: Pose) -> Fit | None:
        level = _Level(self.coarse, self.middle_samples[::3], 16, self.coarse_blur)
        return self._fit(level, pose, 6)

    def fit_middle(self, pose: Pose, dof: int, is_futile: Futility | None = None) -> Fit | None:
        return self._fit(_Level(self.middle, self.middle_samples, 24, self.middle_blur), pose, dof, is_futile)

    def fit_fine(self, pose: Pose, dof: int) -> Fit | None:
        noises = self.noise(pose)
        grids = self._fine(pose, noises)
        first, second = (
            noise * float(np.sqrt(kept_variance(scan.grid, grid.resolution)))
            for noise, scan, grid in zip(noises, self.scans, grids, strict=True)
        )
        count = np.clip(min(grid.values.size for grid in grids) / 3, *_FINE_POINTS)
        samples = self.sampler.draw(count / max(self.overlap(pose), 0.25))
        level = _Level(grids, samples, 40, self.middle_blur / 2, (first, second), True)
        return self._fit(level, pose, dof)

    def noise(self, pose: Pose) -> tuple[float, float]:
        """The deviation of the noise in each scan's grid, read away from the anchor's strongest edges."""
        volumes = self.middle_samples.volumes
        points = self.middle_samples[volumes >= np.median(volumes)].points
        first, second = (
            noise_deviation(scan.grid.values, map_points(scan.grid.from_ras @ matrix, points))
            for scan, matrix in zip(self.scans, (np.eye(4), pose.anchor_to_other), strict=True)
        )
        return first, second

    def locks(self, pose: Pose) -> tuple[Array, Array]:
        grids = self.scans[0].grid, self.scans[1].grid
        return grid_locks(grids, pose.anchor_to_other, self.middle_samples.points[:, ::2])

    def _fine(self, pose: Pose, noises: tuple[float, float]) -> Grids:
        grids, forward = [scan.grid for scan in self.scans], pose.anchor_to_other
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

    def _fit(self, level: _Level, pose: Pose, dof: int, is_futile: Futility | None = None) -> Fit | None:
        """The nearest optimum, or None if the scans come apart. A long move chooses its points afresh."""
        steps = itertools.count()
        for _ in range(3):
            shared = level.samples[self._shared(level.grids, level.samples, pose)]
            if len(shared) < FEWEST_POINTS:
                return None
            objective = Objective.of(level.grids, shared, pose, dof, level.bins, level.noises)
            if level.is_last:
                fits = ascent(without_shading(objective, pose, level.reach), 2 * level.reach, 0.25, 40)
            else:
                fits = ascent(objective.at(pose), 2 * level.reach, 1.0, 20)
            for fit in fits:
                if is_futile and is_futile(fit, next(steps)):
                    return None
            moved, pose = self.separation(fit.pose, pose), fit.pose
            if moved < (3 if level.is_last else 1.5) * level.reach:
                break
        return fit

    def _shared(self, grids: Grids, samples: Samples, pose: Pose) -> Array:
        shared = np.ones(len(samples), bool)
        for scan, grid, matrix in zip(self.scans, grids, (np.eye(4), pose.anchor_to_other), strict=True):
            # Near an edge the smoothing is one-sided, which shifts the anatomy.
            added = np.sqrt(grid.blur - scan.grid.blur) / grid.spacing
            margin = np.min([1.5 * added, 4 * added**2, (grid.size - 1) / 5], axis=0)
            shared &= scan.allows(map_points(matrix, samples.points), grid, margin, 0.97)
        return shared


def _rank(scan: Scan) -> tuple[float, ...]:
    # Rounded, so that a header's rounding errors do not decide.
    return tuple(np.round(np.log([scan.region_volume, 1 / scan.voxel_volume]), 3))
