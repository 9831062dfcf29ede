"""`register`: from two volumes to a transform, its covariances and a verdict."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.rigid import as_affine
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.estimate import estimate_uncertainty
from MIRegistrationCovarianceLib.diagnostics import NO_OVERLAP, judge
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.prepared import prepare
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.pyramid import Pair
from MIRegistrationCovarianceLib.result import Registration, as_landmarks, as_targets
from MIRegistrationCovarianceLib.search.candidates import find_candidates
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.transform.parameters import from_matrix, to_matrix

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
    report(0.0, "Preparing the volumes")
    pair = prepare_pair(fixed, moving, fixed_mask, moving_mask, chosen.seed)
    start = pair.pose(_starting_matrix(initial, moving, chosen.dof))
    report(0.2, "Aligning coarsely")
    hints = []
    if chosen.search and (fixed_mask is not None or moving_mask is not None):
        # A small mask holds too little to be found from afar, so the whole volumes show the way.
        whole = prepare_pair(fixed, moving, None, None, chosen.seed)
        found = find_candidates(whole, whole.pose(start.moving_to_fixed), 6, True, stage(progress, 0.2, 0.3))
        hints = [candidate.fit.pose.moving_to_fixed for candidate in found.ranked[:3]]
    optima = find_candidates(pair, start, chosen.dof, chosen.search, stage(progress, 0.3, 0.55), hints)
    report(0.55, "Aligning finely")
    fit = pair.fit_fine(optima.ranked[0].fit.pose, chosen.dof) if optima.ranked else None
    report(0.8, "Estimating the error")
    if fit is None:
        pose, points = start, fixed.corners.T
        ignorance = np.diag(_NO_KNOWLEDGE[: chosen.dof] ** 2)
        covariance, misfit = dict.fromkeys(COVARIANCE_KINDS, ignorance), 0.0
        findings = Verdict((NO_OVERLAP,))
    else:
        pose, points = fit.pose, _informative_points(fit)
        uncertainty = estimate_uncertainty(pair, fit)
        covariance, misfit = uncertainty.of_parameters(fit, fixed.centre), uncertainty.local_misfit
        findings = judge(pair, fit, uncertainty, optima, start)
    report(1.0, "Registered")
    return Registration(
        parameters=from_matrix(pose.moving_to_fixed, fixed.centre, chosen.dof),
        centre=fixed.centre,
        covariance=covariance,
        local_misfit=misfit,
        mutual_information=fit.information if fit else 0.0,
        overlap=pair.overlap(pose),
        overlap_bounds=np.array([points.min(axis=1), points.max(axis=1)]),
        overlap_points=_spread(points),
        findings=findings,
        settings=chosen,
        chosen_targets=chosen_targets,
        landmarks=checked_landmarks,
    )


def prepare_pair(
    fixed: Volume, moving: Volume, fixed_mask: Volume | None, moving_mask: Volume | None, seed: int
) -> Pair:
    return Pair(prepare(fixed, fixed_mask, "fixed"), prepare(moving, moving_mask, "moving"), int(seed))


def _starting_matrix(initial: ArrayLike | None, moving: Volume, dof: int) -> Array:
    """The nearest matrix that the parameters can describe, with the moving volume's centre kept in place."""
    if initial is None:
        return np.eye(4)
    matrix = as_affine(initial, "The starting transform")
    if np.linalg.det(matrix) < 0:
        raise InputError("The starting transform mirrors the volume, which no rigid motion does.")
    return to_matrix(from_matrix(matrix, moving.centre, dof), moving.centre)


def _informative_points(fit: Fit) -> Array:
    """The (3, n) points of the fixed space on the stronger edges, which leaves out the air."""
    strength = np.prod([np.square(gradients).sum(axis=0) for gradients in fit.gradients_in_anchor_space], 0)
    points = fit.objective.samples[strength >= np.median(strength[::8])].points
    return map_points(fit.pose.anchor_to_fixed, points).astype(float)


def _spread(points: Array) -> Array:
    """(m, 3) of (3, n) points, far from each other, so that the extremes are among them."""
    points = points[:, :: max(points.shape[1] // 1_000, 1)].copy()
    chosen, distances = [0], np.full(points.shape[1], np.inf)
    while len(chosen) < min(_OVERLAP_POINTS, len(distances)):
        distances = np.minimum(distances, np.square(points - points[:, chosen[-1:]]).sum(axis=0))
        chosen.append(int(distances.argmax()))
    return points.T[chosen]
