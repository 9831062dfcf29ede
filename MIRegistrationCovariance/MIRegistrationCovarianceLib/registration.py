"""`register` and `assess`: from two volumes to a transform, its errors and a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.rigid import as_affine, transform_points
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.estimate import estimate_uncertainty
from MIRegistrationCovarianceLib.covariance.local_error import BestFit, TrackingError
from MIRegistrationCovarianceLib.diagnostics import thresholds
from MIRegistrationCovarianceLib.diagnostics.findings import NO_OVERLAP, judge, judge_report
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine, fit_middle
from MIRegistrationCovarianceLib.result import (
    Registration,
    as_landmarks,
    as_structures,
    as_target_names,
    as_targets,
)
from MIRegistrationCovarianceLib.search.alignment import Alignment, align
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.transform.landmarks import start_from_landmarks
from MIRegistrationCovarianceLib.transform.parameters import FITTED, from_matrix

_OVERLAP_POINTS = 48


def register(
    fixed: Volume,
    moving: Volume,
    *,
    initial: ArrayLike | None = None,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    targets: ArrayLike | None = None,
    target_names: Sequence[str] | None = None,
    structures: Mapping[str, ArrayLike] | None = None,
    landmarks: tuple[ArrayLike, ArrayLike] | None = None,
    landmarks_set_start: bool = False,
    dof: int = RegistrationSettings.dof,
    tolerance: float = RegistrationSettings.tolerance,
    search: bool = RegistrationSettings.search,
    seed: int = RegistrationSettings.seed,
    metric: str = RegistrationSettings.metric,
    ct_window: str = RegistrationSettings.ct_window,
    different_patients: bool = RegistrationSettings.different_patients,
    progress: Progress | None = None,
) -> Registration:
    """Align `moving` to `fixed` by mutual information, and say how far the result can be trusted.

    Parameters
    ----------
    fixed, moving : Volume
        The two scans. A reconstructed sweep's `position_error` is added to the error at every point.
    initial : (4, 4) array_like, optional
        A guess of `moving_to_fixed`, RAS mm. By default the start is the headers' alignment.
    fixed_mask, moving_mask : Volume, optional
        Only their non-zero voxels are aligned. They may be on any grid.
    targets : (m, 3) array_like, optional
        RAS points of the fixed volume, in mm, at which the tolerance is held.
    target_names : sequence of str, optional
        One name for each target, for the verdict's sentences.
    structures : mapping of str to (m, 3) array_like, optional
        Named sets of RAS points, such as those of an outlined organ. The tolerance is held over each.
    landmarks : pair of (m, 3) array_like, optional
        Matching points of the fixed and the moving volume, which check the result.
    landmarks_set_start : bool
        Start from the best fit of the landmarks. They are then no independent check.
    dof : {3, 4, 6, 9}
        Translation; and a turn about the A axis; or any turn; and a scale along each axis.
    tolerance : float
        The result is unreliable if `error_95` exceeds so many mm at a target. 0 sets no tolerance.
    search : bool
        Try every orientation and position. Without it, the result stays near the start.
    seed : int
        The same seed gives the same result.
    metric : {"auto", "global", "local"}
        Compare grey values through one joint histogram, compare fine structure, or choose from the images.
    ct_window : {"full", "bone", "soft-tissue"}
        Which CT values are matched.
    different_patients : bool
        The volumes' patient IDs differ on purpose. Otherwise that makes the result unreliable.
    progress : callable, optional
        Gets the fraction done and a message, and cancels by raising.

    Returns
    -------
    result : Registration
        Read `result.verdict` first, then `result.moving_to_fixed` and `result.error_95(points)`.

    References
    ----------
    .. [1] Bromiley and Thacker, Covariance Estimates for Mutual Information Registration.

    Examples
    --------
    >>> from MIRegistrationCovarianceLib.samples import sample_pair
    >>> fixed, moving, truth = sample_pair()
    >>> result = register(fixed, moving, targets=[[30, -28, 14]], tolerance=1.0)
    >>> result.verdict.reliable, result.parameters.round().tolist()
    (True, [9.0, -12.0, 6.0, 7.0, -5.0, 11.0])
    """
    settings = RegistrationSettings(dof, tolerance, search, seed, metric, ct_window, different_patients)
    demands = _checked_demands(targets, target_names, structures, landmarks)
    if landmarks_set_start:
        if initial is not None or demands["landmarks"] is None:
            raise InputError("A start from landmarks needs landmark pairs, and no starting transform.")
        initial = start_from_landmarks(*demands["landmarks"], dof=dof)
        demands["starting_landmarks"] = demands["landmarks"]
    alignment = align(fixed, moving, settings, initial, fixed_mask, moving_mask, stage(progress, 0, 0.8))
    return replace(_result(fixed, moving, alignment, settings, None, stage(progress, 0.8, 1)), **demands)


def assess(
    fixed: Volume,
    moving: Volume,
    moving_to_fixed: ArrayLike | None = None,
    *,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    targets: ArrayLike | None = None,
    target_names: Sequence[str] | None = None,
    structures: Mapping[str, ArrayLike] | None = None,
    landmarks: tuple[ArrayLike, ArrayLike] | None = None,
    dof: int = RegistrationSettings.dof,
    tolerance: float = RegistrationSettings.tolerance,
    search: bool = RegistrationSettings.search,
    seed: int = RegistrationSettings.seed,
    metric: str = RegistrationSettings.metric,
    ct_window: str = RegistrationSettings.ct_window,
    different_patients: bool = RegistrationSettings.different_patients,
    progress: Progress | None = None,
) -> Registration:
    """Judge an alignment from any tool, without moving it.

    Parameters
    ----------
    fixed, moving : Volume
        The two scans.
    moving_to_fixed : (4, 4) array_like, optional
        The alignment, RAS mm. By default it is that of the headers.
    dof : {6, 9}
        9 lets the correction change the scale too. The correction may always turn, so 3 and 4 act as 6.

    The other parameters are those of `register`.

    Returns
    -------
    result : Registration
        Its `moving_to_fixed` is the given matrix, and its verdict and errors are those of that matrix.
        `result.correction @ result.moving_to_fixed` fits best.

    Examples
    --------
    >>> from MIRegistrationCovarianceLib.samples import sample_pair
    >>> fixed, moving, truth = sample_pair()
    >>> truth[0, 3] += 2
    >>> result = assess(fixed, moving, truth)
    >>> result.error_95([[30, -28, 14]]).round().tolist()
    [2.0]
    """
    settings = RegistrationSettings(dof, tolerance, search, seed, metric, ct_window, different_patients)
    settings = replace(settings, dof=max(dof, 6))
    demands = _checked_demands(targets, target_names, structures, landmarks)
    given = np.eye(4) if moving_to_fixed is None else as_affine(moving_to_fixed, "The transform to assess")
    if np.linalg.det(given) < 0:
        raise InputError("The transform to assess mirrors the volume, which no rigid motion does.")
    alignment = align(fixed, moving, settings, given, fixed_mask, moving_mask, stage(progress, 0, 0.8))
    return replace(_result(fixed, moving, alignment, settings, given, stage(progress, 0.8, 1)), **demands)


def _checked_demands(
    targets: ArrayLike | None,
    target_names: Sequence[str] | None,
    structures: Mapping[str, ArrayLike] | None,
    landmarks: tuple[ArrayLike, ArrayLike] | None,
) -> dict:
    """Fields of the result. They are checked first, so that a mistake costs no registration."""
    points = as_targets(targets)
    return {
        "chosen_targets": points,
        "target_names": as_target_names(target_names, points),
        "structures": as_structures(structures),
        "landmarks": as_landmarks(landmarks),
    }


def _result(
    fixed: Volume,
    moving: Volume,
    alignment: Alignment,
    settings: RegistrationSettings,
    given: Array | None,
    progress: Progress,
) -> Registration:
    progress(0.0, "Estimating the error")
    pyramid, fit, centre = alignment.pyramid, alignment.fit, fixed.centre
    pose = alignment.start if fit is None or alignment.kept_start or given is not None else fit.pose
    reported = pose.moving_to_fixed if given is None else given
    diagonal = min(float(np.linalg.norm(volume.size * volume.spacing)) for volume in (fixed, moving))
    best_fit = None
    if fit is None:
        points, misfit, findings = fixed.corners.T, 0.0, Verdict((NO_OVERLAP,))
        ignorance = np.repeat([diagonal, 180.0, 1.0], 3)[FITTED[settings.dof]]
        covariance = dict.fromkeys(COVARIANCE_KINDS, np.diag(ignorance**2))
        best = reported
    else:
        free, uncertainty = _free_fit(alignment, fit), estimate_uncertainty(pyramid, fit)
        covariance = uncertainty.of_parameters(fit, centre)
        if free is not fit:
            uncertainty = estimate_uncertainty(pyramid, free)
        points, misfit, best = _informative_points(free), uncertainty.local_misfit, free.pose.moving_to_fixed
        if pose is not free.pose:
            total = uncertainty.of_parameters(free, centre)["total"]
            best_fit = BestFit(from_matrix(best, centre, free.objective.dof), total)
        findings = judge(pyramid, free, uncertainty, alignment.optima, alignment.start)
    voxel_size = float(np.cbrt(max(image.voxel_volume for image in pyramid.images)))
    findings = judge_report(findings, alignment, settings, (fixed, moving), given)
    progress(1.0, "Registered" if given is None else "Assessed")
    return Registration(
        parameters=from_matrix(reported, centre, settings.dof),
        centre=centre,
        covariance=covariance,
        local_misfit=misfit,
        mutual_information=fit.information if fit else 0.0,
        overlap=pyramid.overlap(pose),
        overlap_bounds=np.array([points.min(axis=1), points.max(axis=1)]),
        overlap_points=_spread(points),
        findings=findings,
        settings=settings,
        given=given,
        kept_start=alignment.kept_start and given is None,
        best_fit=best_fit,
        tracking_errors=(*_tracking_error(fixed, np.eye(4)), *_tracking_error(moving, best)),
        voxel_size=voxel_size,
        largest_error=thresholds.UNDETERMINED_SHARE * diagonal,
    )


def _free_fit(alignment: Alignment, fit: Fit) -> Fit:
    """The nearest optimum that may turn freely, which shows what a model of 3 or 4 parameters leaves out."""
    if fit.objective.dof >= 6:
        return fit
    nearer = fit_middle(alignment.pyramid, fit.pose, 6) or fit
    return fit_fine(alignment.pyramid, nearer.pose, 6) or fit


def _tracking_error(volume: Volume, to_fixed: Array) -> list[TrackingError]:
    if getattr(volume, "position_error", None) is None:
        return []
    matrix = to_fixed @ volume.ijk_to_ras
    covariances = matrix[:3, :3] @ volume.position_error.covariances @ matrix[:3, :3].T
    return [TrackingError(transform_points(matrix, volume.position_error.points), covariances)]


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
