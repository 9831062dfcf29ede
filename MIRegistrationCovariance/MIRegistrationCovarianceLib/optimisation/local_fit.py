"""The nearest optimum to a pose, at each level of the pyramid."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.bias_field import with_bias_fields
from MIRegistrationCovarianceLib.metric.local_correlation import Channels, LocalObjective
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective, read
from MIRegistrationCovarianceLib.optimisation.bfgs import ascent
from MIRegistrationCovarianceLib.optimisation.pyramid import FEWEST_POINTS, Grids, Pyramid
from MIRegistrationCovarianceLib.optimisation.smoothing_scale import (
    kept_variance,
)
from MIRegistrationCovarianceLib.transform.pose import Pose

_FINE_POINTS = (16_000, 40_000)
_WINDOWS = (4.0, 3.0)
_WINDOW_POINTS = 56
_LOCAL_POINTS = ((4_000, 16_000), (16_000, 60_000))
_LOCAL_FLAT_SHARE = 3.0
_AIR = -200
_LEAST_TISSUE = 0.15

Futility = Callable[[Fit, int], bool]  # whether to give up, after so many steps


@dataclass(frozen=True)
class _Level:
    grids: Grids
    samples: Samples
    bins: int
    reach: float  # mm over which the information is roughly quadratic
    noises: tuple[float, float] = (0, 0)
    is_last: bool = False
    channels: tuple[Channels, Channels] | None = None  # for local correlation
    window: float = 0.0  # mm


def fit_coarse(pyramid: Pyramid, pose: Pose, dof: int) -> Fit | None:
    level = _Level(pyramid.coarse, pyramid.middle_samples[::3], 16, pyramid.coarse_blur)
    return _fit(pyramid, level, pose, min(dof, 6))


def fit_middle(pyramid: Pyramid, pose: Pose, dof: int, is_futile: Futility | None = None) -> Fit | None:
    if pyramid.metric == "local":
        return _fit(pyramid, _local_level(pyramid, pose, is_last=False), pose, dof, is_futile)
    return _fit(
        pyramid, _Level(pyramid.middle, pyramid.middle_samples, 24, pyramid.middle_blur), pose, dof, is_futile
    )


def fit_fine(pyramid: Pyramid, pose: Pose, dof: int) -> Fit | None:
    if pyramid.metric == "local":
        return _fit(pyramid, _local_level(pyramid, pose, is_last=True), pose, dof)
    noises = pyramid.noise(pose)
    grids = pyramid.fine(pose, noises)
    first, second = (
        noise * float(np.sqrt(kept_variance(image.grid, grid.resolution)))
        for noise, image, grid in zip(noises, pyramid.images, grids, strict=True)
    )
    count = np.clip(min(grid.values.size for grid in grids) / 3, *_FINE_POINTS)
    samples = pyramid.sampler.draw(count / max(pyramid.overlap(pose), 0.25))
    level = _Level(grids, samples, 40, pyramid.middle_blur / 2, (first, second), True)
    return _fit(pyramid, level, pose, dof)


def _local_level(pyramid: Pyramid, pose: Pose, *, is_last: bool) -> _Level:
    level, window = pyramid.local_levels[is_last], _WINDOWS[is_last] * pyramid.local_scale
    volume = float(pyramid.middle_samples.volumes.sum())
    # A small mask has few windows, and gets more points in each.
    count = np.clip(_WINDOW_POINTS * volume / window**3, *_LOCAL_POINTS[is_last])
    samples = pyramid.sampler.draw(count, _LOCAL_FLAT_SHARE)
    return _Level(
        level.grids, samples, 24, level.blur, is_last=is_last, channels=level.channels, window=window
    )


def _without_air(pyramid: Pyramid, samples: Samples, pose: Pose) -> Samples:
    """Leaves out a CT's air and skin. The skin takes up tracer, so a PET's outline lies outside the CT's."""
    inside = np.ones(len(samples), bool)
    matrices = np.eye(4), pose.sampled_to_interpolated
    for image, grid, matrix in zip(pyramid.images, pyramid.coarse, matrices, strict=True):
        if image.is_ct:
            low, high = image.intensities.low, image.intensities.high
            inside &= read(grid, matrix, samples.points)[0] > (_AIR - low) / (high - low)
    return samples[inside] if inside.mean() > _LEAST_TISSUE else samples


def _fit(
    pyramid: Pyramid, level: _Level, pose: Pose, dof: int, is_futile: Futility | None = None
) -> Fit | None:
    """The nearest optimum, or None if the images come apart. A long move chooses its points afresh."""
    steps = itertools.count()
    for _ in range(3):
        shared = level.samples[_shared(pyramid, level.grids, level.samples, pose)]
        if len(shared) < FEWEST_POINTS:
            return None
        if level.channels:
            grey = Objective.of(level.grids, _without_air(pyramid, shared, pose), pose, dof, level.bins)
            local = LocalObjective.over(grey, level.channels, pose, level.window)
            fits = ascent(local.at(pose), 2 * level.reach, 0.5 if level.is_last else 1.0, 20)
        elif level.is_last:
            objective = Objective.of(level.grids, shared, pose, dof, level.bins, level.noises)
            fits = ascent(with_bias_fields(objective, pose, level.reach), 2 * level.reach, 0.25, 40)
        else:
            objective = Objective.of(level.grids, shared, pose, dof, level.bins)
            fits = ascent(objective.at(pose), 2 * level.reach, 1.0, 20)
        for fit in fits:
            if is_futile and is_futile(fit, next(steps)):
                return None
        moved, pose = pyramid.separation(fit.pose, pose), fit.pose
        if moved < (3 if level.is_last else 1.5) * level.reach:
            break
    return fit


def _shared(pyramid: Pyramid, grids: Grids, samples: Samples, pose: Pose) -> Array:
    shared = np.ones(len(samples), bool)
    for image, grid, matrix in zip(
        pyramid.images, grids, (np.eye(4), pose.sampled_to_interpolated), strict=True
    ):
        # Near an edge the smoothing is one-sided, which shifts the anatomy.
        added = np.sqrt(grid.blur - image.grid.blur) / grid.spacing
        margin = np.min([1.5 * added, 4 * added**2, (grid.size - 1) / 5], axis=0)
        shared &= image.allows(map_points(matrix, samples.points), grid, margin, 0.97)
    return shared
