"""Bromiley and Thacker's minimum variance bound: mutual information read as a likelihood."""

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.image.prepared import PreparedImage
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective
from MIRegistrationCovarianceLib.metric.parzen_histogram import Histogram

_BINS = 80  # about as fine as the histogram's cells allow
_MOST_POINTS = 30_000  # enough to fill the histogram
_LEAST_DENSITY = 1e-9  # keeps the logarithm finite in empty cells
_RIDGE_JUMP = 3  # cells; a peak that moves further from one column to the next is another tissue's


def chi_slopes(histogram: Histogram) -> Array:
    """|∂χ/∂b| at each of the histogram's samples.

    χ² = -2 log[p(a|b) / max_a p(a|b)], where a is the sampled image's value and b the interpolated one's.
    """
    rows, columns = (kernels.shares for kernels in histogram.kernels)
    cells = rows.shape[1]
    joint = times(rows.T, times(histogram.joint, columns / columns.sum(axis=1, keepdims=True)))
    # A density over the cells, whatever the bins.
    joint = joint / (rows.T @ rows.sum(axis=1))[:, None] + _LEAST_DENSITY
    chi = np.sqrt(-2 * np.log(joint / joint.max(axis=0)))
    slopes = np.abs(np.diff(chi, axis=1, append=chi[:, -1:]))
    # Where a step crosses the ridge, χ falls to zero and rises again.
    ridge = joint.argmax(axis=0)
    sides = np.sign(np.arange(cells)[:, None] - ridge)
    crosses = (sides[:, 1:] * sides[:, :-1] < 0) & (np.abs(np.diff(ridge)) <= _RIDGE_JUMP)
    slopes[:, :-1][crosses] = (chi[:, 1:] + chi[:, :-1])[crosses]
    return (slopes * cells).astype(np.float32).take(histogram.places)


def bound_information(fit: Fit, images: tuple[PreparedImage, PreparedImage]) -> Array:
    """Σ ∇χ ∇χᵀ over the evidence that the fit used; its inverse is the bound.

    That is its smoothed gradients, its values with the bias fields removed, and its own points, which miss
    some of the voxels.
    """
    objective, (sampled, interpolated) = fit.objective, (image.grid for image in images)
    some = slice(None, None, int(np.ceil(len(objective.samples) / _MOST_POINTS)))
    samples = objective.samples[some]
    # χ comes from single voxels, whose noise is independent and wider than the histogram's bins.
    centres = map_points(sampled.to_ras, np.rint(map_points(sampled.from_ras, samples.points)))
    voxels = Objective.of((sampled, interpolated), Samples(centres, samples.volumes), fit.pose, 6, _BINS)
    if objective.gains is not None:
        voxels = voxels.with_gains(objective.gains[:, some])
    gradients = fit.changes[:, some] * chi_slopes(voxels.at(fit.pose).histogram)
    # Smoothing by a Gaussian of variance s² lets a point draw on 2 s √π along that axis.
    reach = max(
        np.sqrt(4 * np.pi * (smooth.resolution - grid.blur)).prod()
        for smooth, grid in ((objective.sampled, sampled), (objective.interpolated, interpolated))
    )
    # The points are evenly spread, so they miss little until they are further apart than that.
    reached = reach / np.hypot(reach, samples.volumes)
    count = objective.samples.volumes.sum() / max(grid.spacing.prod() for grid in (sampled, interpolated))
    return count * inner(gradients * (samples.weights * reached).astype(np.float32), gradients)
