"""`register`: from two volumes to a transform, its covariances and a verdict."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.estimate import estimate_uncertainty
from MIRegistrationCovarianceLib.diagnostics import NO_OVERLAP, judge
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.result import Registration, as_landmarks, as_targets
from MIRegistrationCovarianceLib.search.alignment import align
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.transform.parameters import FITTED, from_matrix

_OVERLAP_POINTS = 48
_NO_KNOWLEDGE = np.repeat([1000.0, 180.0, 1.0], 3)  # deviations of the parameters


def register(
    fixed: Volume,
    moving: Volume,
    *,
    initial: ArrayLike | None = None,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    targets: ArrayLike | None = None,
    landmarks: tuple[ArrayLike, ArrayLike] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Registration:
    """Align `moving` to `fixed` by mutual information (Bromiley and Thacker, MICCAI 2004).

    `initial` is a 4x4 guess of `moving_to_fixed`. Masks may be on any grid; their non-zero voxels are used.
    `targets` are (m, 3) RAS points of the fixed volume at which the tolerance is held. `landmarks` are
    matching fixed and moving points, which only check the result. `settings` are `RegistrationSettings`.
    """
    chosen = RegistrationSettings(**settings)
    chosen_targets, checked_landmarks = as_targets(targets), as_landmarks(landmarks)
    report = stage(progress)
    alignment = align(fixed, moving, chosen, initial, fixed_mask, moving_mask, stage(progress, 0, 0.8))
    pyramid, start, fit, optima = alignment.pyramid, alignment.start, alignment.fit, alignment.optima
    report(0.8, "Estimating the error")
    if fit is None:
        pose, points = start, fixed.corners.T
        ignorance = np.diag(_NO_KNOWLEDGE[FITTED[chosen.dof]] ** 2)
        covariance, misfit = dict.fromkeys(COVARIANCE_KINDS, ignorance), 0.0
        findings = Verdict((NO_OVERLAP,))
    else:
        pose, points = fit.pose, _informative_points(fit)
        uncertainty = estimate_uncertainty(pyramid, fit)
        covariance, misfit = uncertainty.of_parameters(fit, fixed.centre), uncertainty.local_misfit
        findings = judge(pyramid, fit, uncertainty, optima, start)
    report(1.0, "Registered")
    return Registration(
        parameters=from_matrix(pose.moving_to_fixed, fixed.centre, chosen.dof),
        centre=fixed.centre,
        covariance=covariance,
        local_misfit=misfit,
        mutual_information=fit.information if fit else 0.0,
        overlap=pyramid.overlap(pose),
        overlap_bounds=np.array([points.min(axis=1), points.max(axis=1)]),
        overlap_points=_spread(points),
        findings=findings,
        settings=chosen,
        chosen_targets=chosen_targets,
        landmarks=checked_landmarks,
    )


def _informative_points(fit: Fit) -> Array:
    """The (3, n) points of the fixed space on the stronger edges, which leaves out the air."""
    strength = np.prod([np.square(gradients).sum(axis=0) for gradients in fit.gradients_in_sampled_space], 0)
    points = fit.objective.samples[strength >= np.median(strength[::8])].points
    return map_points(fit.pose.sampled_to_fixed, points).astype(float)


def _spread(points: Array) -> Array:
    """(m, 3) of (3, n) points, far from each other, so that the extremes are among them."""
    points = points[:, :: max(points.shape[1] // 1_000, 1)].copy()
    chosen, distances = [0], np.full(points.shape[1], np.inf)
    while len(chosen) < min(_OVERLAP_POINTS, len(distances)):
        distances = np.minimum(distances, np.square(points - points[:, chosen[-1:]]).sum(axis=0))
        chosen.append(int(distances.argmax()))
    return points.T[chosen]
