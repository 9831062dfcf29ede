"""The estimator of Bromiley and Thacker's study: plain mutual information over every voxel."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.minimum_variance_bound import chi_slopes
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import inner
from MIRegistrationCovarianceLib.image.prepared import PreparedImage
from MIRegistrationCovarianceLib.image.sampling import Samples
from MIRegistrationCovarianceLib.metric.mutual_information import Fit, Objective
from MIRegistrationCovarianceLib.optimisation.bfgs import ascent
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.optimisation.thresholds import FEWEST_POINTS
from MIRegistrationCovarianceLib.transform.pose import Pose

_BINS = 64
_TURN = np.radians([3.0, 3.0, 3.0])  # shifts the grids by a voxel every 20 or so, along each axis
_PRECISION = 0.1  # of the score's sampling deviation, so that stopping adds little to the scatter
_MOST_STEPS = 80


def _overlap_voxels(images: tuple[PreparedImage, PreparedImage], pose: Pose) -> Samples:
    """The centre of every voxel of the sampled image that the interpolated image covers."""
    sampled, interpolated = images
    indices = np.indices(sampled.grid.values.shape, np.float32).reshape(3, -1)[::-1]
    points = map_points(sampled.grid.to_ras, indices)
    shared = sampled.allows(points, sampled.grid, -0.5, 0.5)
    shared &= interpolated.allows(map_points(pose.sampled_to_interpolated, points), interpolated.grid, 0, 0.5)
    return Samples(points, np.full(len(shared), sampled.voxel_volume, np.float32))[shared]


def on_turned_grid(volume: Volume) -> Volume:
    """The same anatomy on a grid turned by a few degrees, by cubic splines; NaN where it has no data.

    Where two grids keep step, interpolation averages the noise between voxels and not on them. Plain mutual
    information then has a peak on either side of the truth, and trials jump between the two.
    """
    turn = rigid_matrix(volume.centre, _TURN) @ rigid_matrix(-volume.centre, (0, 0, 0))
    to_source = np.linalg.solve(volume.ijk_to_ras, turn @ volume.ijk_to_ras)
    source = np.nan_to_num(volume.array.astype(np.float32), posinf=0, neginf=0)
    array = ndimage.affine_transform(source, to_source[2::-1, 2::-1], to_source[2::-1, 3], cval=np.nan)
    return replace(volume, array=array, ijk_to_ras=turn @ volume.ijk_to_ras)


def fit_published(pyramid: Pyramid, pose: Pose, dof: int) -> Fit | None:
    """The nearest optimum, with no smoothing and no bias field; None if the volumes hardly overlap."""
    voxels = _overlap_voxels(pyramid.images, pose)
    if len(voxels) < FEWEST_POINTS:
        return None
    grids = pyramid.images[0].grid, pyramid.images[1].grid
    start = Objective.of(grids, voxels, pose, dof, _BINS).at(pose)
    return deque(ascent(start, float(grids[1].spacing.min()) / 2, _PRECISION, _MOST_STEPS), maxlen=1)[0]


def published_bound(fit: Fit) -> Array:
    """The minimum variance bound of the fit's steps, from its own voxels and histogram."""
    gradients = fit.changes * chi_slopes(fit.histogram)
    return np.linalg.pinv(inner(gradients, gradients), hermitian=True)
