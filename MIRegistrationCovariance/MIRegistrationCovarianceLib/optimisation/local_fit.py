"""The nearest optimum to a pose, at each level of the pyramid."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.bias_field import with_bias_fields
from MIRegistrationCovarianceLib.metric.local_correlation import LocalObjective
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective, read
from MIRegistrationCovarianceLib.optimisation import thresholds
from MIRegistrationCovarianceLib.optimisation.bfgs import ascent
from MIRegistrationCovarianceLib.optimisation.pyramid import Grids, Pyramid
from MIRegistrationCovarianceLib.optimisation.smoothing_scale import kept_variance
from MIRegistrationCovarianceLib.optimisation.thresholds import Schedule
from MIRegistrationCovarianceLib.transform.pose import Pose

Futility = Callable[[Fit, int], bool]  # whether to give up, after so many steps


@dataclass(frozen=True)
class _Level:
    grids: Grids
    samples: Samples
    reach: float  # mm over which the similarity is roughly quadratic
    schedule: Schedule
    first_fit: Callable[[Objective, Pose], Fit] = Objective.at  # what the ascent starts from
    noises: tuple[float, float] = (0, 0)


def fit_coarse(pyramid: Pyramid, pose: Pose, dof: int) -> Fit | None:
    """The nearest optimum of the mutual information at the coarse blur, where no scale is fitted."""
    samples = pyramid.middle_samples[:: thresholds.COARSE_THINNING]
    return _fit(
        pyramid, _Level(pyramid.coarse, samples, pyramid.coarse_blur, thresholds.COARSE), pose, min(dof, 6)
    )


def fit_middle(pyramid: Pyramid, pose: Pose, dof: int, is_futile: Futility | None = None) -> Fit | None:
    """The nearest optimum of the pyramid's measure at the middle blur. None if `is_futile` gives up."""
    if pyramid.metric == "local":
        level = _local_level(pyramid, "middle", thresholds.MIDDLE)
    else:
        level = _Level(pyramid.middle, pyramid.middle_samples, pyramid.middle_blur, thresholds.MIDDLE)
    return _fit(pyramid, level, pose, dof, is_futile)


def fit_fine(pyramid: Pyramid, pose: Pose, dof: int) -> Fit | None:
    """The nearest optimum of the pyramid's measure at the last level, or None if the images come apart."""
    if pyramid.metric == "local":
        return _fit(pyramid, _local_level(pyramid, "fine", thresholds.LOCAL_FINE), pose, dof)
    noises = pyramid.noise(pose)
    grids = pyramid.fine(pose, noises)
    first, second = (
        noise * float(np.sqrt(kept_variance(image.grid, grid.resolution)))
        for noise, image, grid in zip(noises, pyramid.images, grids, strict=True)
    )
    count = np.clip(
        min(grid.values.size for grid in grids) / thresholds.VOXELS_PER_POINT, *thresholds.FINE_POINTS
    )
    samples = pyramid.sampler.draw(count / max(pyramid.overlap(pose), thresholds.LEAST_OVERLAP))
    reach = pyramid.middle_blur / 2
    level = _Level(
        grids, samples, reach, thresholds.FINE, partial(with_bias_fields, reach=reach), (first, second)
    )
    return _fit(pyramid, level, pose, dof)


def _local_level(pyramid: Pyramid, name: str, schedule: Schedule) -> _Level:
    level, scale = pyramid.local_levels[name], thresholds.LOCAL_SCALES[name]
    window = scale.window * pyramid.local_scale
    count = np.clip(
        thresholds.WINDOW_POINTS * pyramid.middle_samples.volumes.sum() / window**3, *scale.points
    )
    # A volume that is saved as NRRD or NIfTI loses its modality, but ultrasound keeps its unscanned surround.
    has_echoes = any(image.grid.coverage is not None and not image.is_ct for image in pyramid.images)

    def first_fit(grey: Objective, pose: Pose) -> Fit:
        return LocalObjective.over(grey, level.channels, pose, window, has_echoes=has_echoes).at(pose)

    return _Level(
        level.grids, pyramid.sampler.draw(count, thresholds.LOCAL_FLAT_SHARE), level.blur, schedule, first_fit
    )


def _fit(
    pyramid: Pyramid, level: _Level, pose: Pose, dof: int, is_futile: Futility | None = None
) -> Fit | None:
    """The nearest optimum, or None if the images come apart. A long move chooses its points afresh."""
    steps, schedule = itertools.count(), level.schedule
    for _ in range(thresholds.MOST_REDRAWS):
        shared = level.samples[_shared(pyramid, level.grids, level.samples, pose)]
        if pyramid.metric == "local":
            shared = _without_air(pyramid, shared, pose)
        if len(shared) < thresholds.FEWEST_POINTS:
            return None
        first = level.first_fit(
            Objective.of(level.grids, shared, pose, dof, schedule.bins, level.noises), pose
        )
        for fit in ascent(
            first, thresholds.LONGEST_STEP * level.reach, schedule.precision, schedule.most_steps
        ):
            if is_futile and is_futile(fit, next(steps)):
                return None
        moved, pose = pyramid.separation(fit.pose, pose), fit.pose
        if moved < schedule.redraw_beyond * level.reach:
            break
    return fit


def _without_air(pyramid: Pyramid, samples: Samples, pose: Pose) -> Samples:
    """Leaves out a CT's air and skin. The skin takes up tracer, so a PET's outline lies outside the CT's."""
    inside = np.ones(len(samples), bool)
    matrices = np.eye(4), pose.sampled_to_interpolated
    for image, grid, matrix in zip(pyramid.images, pyramid.coarse, matrices, strict=True):
        if image.is_ct:
            low, high = image.intensities.low, image.intensities.high
            inside &= read(grid, matrix, samples.points)[0] > (thresholds.AIR - low) / (high - low)
    return samples[inside] if inside.sum() > thresholds.LEAST_TISSUE * len(inside) else samples


def _shared(pyramid: Pyramid, grids: Grids, samples: Samples, pose: Pose) -> Array:
    """Which points both images show."""
    shared = np.ones(len(samples), bool)
    for image, grid, matrix in zip(
        pyramid.images, grids, (np.eye(4), pose.sampled_to_interpolated), strict=True
    ):
        # Near an edge the smoothing is one-sided, which shifts the anatomy. A slight blur barely reaches
        # the next voxel, and a thin slab keeps its middle three fifths.
        added = np.sqrt(grid.blur - image.grid.blur) / grid.spacing
        margin = np.min([thresholds.EDGE_MARGIN * added, 4 * added**2, (grid.size - 1) / 5], axis=0)
        shared &= image.allows(map_points(matrix, samples.points), grid, margin, thresholds.LEAST_COVERAGE)
    return shared
