"""Bromiley and Thacker's minimum variance bound: mutual information read as a likelihood."""

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import inner, times
from MIRegistrationCovarianceLib.image.prepared import PreparedImage
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective

_BINS = 80
_MOST_POINTS = 30_000


def bound_information(fit: Fit, images: tuple[PreparedImage, PreparedImage]) -> Array:
    """Σ ∇χ ∇χᵀ over the overlap's voxels, with χ² = -2 log[p(i|j) / max_i p(i|j)].

    i is a sampled voxel and j the interpolated image at its centre. The fit's points stand for them all.
    """
    sampled, interpolated = (image.grid for image in images)
    drawn = fit.objective.samples
    step = int(np.ceil(len(drawn) / _MOST_POINTS))
    chosen = drawn[::step]
    centres = map_points(sampled.to_ras, np.rint(map_points(sampled.from_ras, chosen.points)))
    voxels = Objective.of(
        (sampled, interpolated), Samples(centres, chosen.volumes), fit.pose, fit.objective.dof, _BINS
    )
    unsmoothed = voxels.at(fit.pose)
    rows, columns = (kernels.shares for kernels in voxels.kernels)
    cells = rows.shape[1]
    joint = times(rows.T, times(unsmoothed.histogram.joint, columns / columns.sum(axis=1, keepdims=True)))
    joint = joint / (rows.T @ rows.sum(axis=1))[:, None] + 1e-9  # a density over the cells, whatever the bins
    chi = np.sqrt(-2 * np.log(joint / joint.max(axis=0)))
    slopes = np.abs(np.diff(chi, axis=1, append=chi[:, -1:]))
    # Where a step crosses the ridge, χ falls to zero and rises again.
    ridge = joint.argmax(axis=0)
    sides = np.sign(np.arange(cells)[:, None] - ridge)
    crosses = (sides[:, 1:] * sides[:, :-1] < 0) & (np.abs(np.diff(ridge)) <= 3)
    slopes[:, :-1][crosses] = (chi[:, 1:] + chi[:, :-1])[crosses]
    # The gradient is that of the image as registered, or its noise would count as information.
    gradients = fit.changes[:, ::step] * (slopes.take(unsmoothed.histogram.places) * cells)
    count = drawn.volumes.sum() / max(abs(np.linalg.det(grid.to_ras)) for grid in (sampled, interpolated))
    return count * inner(gradients * voxels.samples.weights, gradients)
