"""`register` and `assess`: from two volumes to a transform, its errors and a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine, transform_points
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.volume import Volume, require_comparable_sizes
from MIRegistrationCovarianceLib.covariance.estimate import estimate_uncertainty, parameter_covariances
from MIRegistrationCovarianceLib.covariance.local_error import BestFit, TrackingError
from MIRegistrationCovarianceLib.covariance.local_shifts import estimate_shifts
from MIRegistrationCovarianceLib.covariance.shift_field import ShiftField
from MIRegistrationCovarianceLib.diagnostics import findings
from MIRegistrationCovarianceLib.diagnostics.same_anatomy import DetailEvidence
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.metric.local_correlation import LocalFit
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine, fit_middle
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid, build_pyramid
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
        initial = start_from_landmarks(demands["landmarks"][0], demands["landmarks"][1], dof)
        demands["starting_landmarks"] = demands["landmarks"]
    result = _result(
        (fixed, moving), (fixed_mask, moving_mask), settings, initial, progress, is_assessed=False
    )
    return replace(result, **demands)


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
    result = _result((fixed, moving), (fixed_mask, moving_mask), settings, given, progress, is_assessed=True)
    return replace(result, **demands)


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
    volumes: tuple[Volume, Volume],
    masks: tuple[Volume | None, Volume | None],
    settings: RegistrationSettings,
    start: ArrayLike | None,
    progress: Progress | None,
    *,
    is_assessed: bool,
) -> Registration:
    """Finds the best fit, then reports either that or the start."""
    report = stage(progress)
    if all(isinstance(volume, Volume) for volume in volumes):  # `align` says what else is wrong
        require_comparable_sizes(*volumes)
    alignment = align(*volumes, settings, start, *masks, stage(progress, 0, 0.6))
    report(0.6, "Estimating the error")
    result = _unmeasured(volumes, alignment, settings, np.asarray(start) if is_assessed else None)
    if alignment.fit:
        whole = build_pyramid(*volumes, None, None, settings.seed) if any(masks) else None
        result = _measured(result, volumes, alignment, alignment.fit, whole, stage(progress, 0.6, 1))
    report(1.0, "Assessed" if is_assessed else "Registered")
    return result


def _unmeasured(
    volumes: tuple[Volume, Volume], alignment: Alignment, settings: RegistrationSettings, given: Array | None
) -> Registration:
    """The transform to report, with no knowledge of its error. That is all there is without an overlap."""
    fixed, pyramid, fit = volumes[0], alignment.pyramid, alignment.fit
    pose = fit.pose if fit and not alignment.kept_start and given is None else alignment.start
    found = findings.of_headers(volumes, settings.different_patients)
    found.refuse_pose(findings.NO_OVERLAP)
    diagonal = float(np.linalg.norm(fixed.size * fixed.spacing))
    ignorance = np.repeat([diagonal / 4, 45.0, 0.25], 3)[
        FITTED[settings.dof]
    ]  # deviations that span the image
    return Registration(
        parameters=from_matrix(pose.moving_to_fixed if given is None else given, fixed.centre, settings.dof),
        centre=fixed.centre,
        covariance=dict.fromkeys(COVARIANCE_KINDS, np.diag(ignorance**2)),
        local_misfit=0.0,
        mutual_information=fit.information if fit else 0.0,
        overlap=pyramid.overlap(pose),
        overlap_bounds=np.array([fixed.corners.min(axis=0), fixed.corners.max(axis=0)]),
        overlap_points=fixed.corners,
        findings=found.verdict,
        settings=settings,
        given=given,
        kept_start=alignment.kept_start and given is None,
        metric=pyramid.metric,
        voxel_size=float(np.cbrt(max(image.voxel_volume for image in pyramid.images))),
        largest_error=0.0,
    )


def _measured(
    result: Registration,
    volumes: tuple[Volume, Volume],
    alignment: Alignment,
    fit: Fit,
    whole: Pyramid | None,
    progress: Progress,
) -> Registration:
    """`result` with its errors and findings. `whole` is the pair without its masks, if it has any."""
    pyramid, best = alignment.pyramid, _free_fit(alignment, fit)
    matrix, dof = best.pose.moving_to_fixed, best.objective.dof
    evidence = DetailEvidence(pyramid, matrix, dof)
    unmasked = DetailEvidence(whole, matrix, dof) if whole else None
    uncertainty = estimate_uncertainty(pyramid, best, evidence.resists)
    of_fit = uncertainty if best is fit else estimate_uncertainty(pyramid, fit, evidence.resists)

    progress(0.3, "Matching the fine detail")
    found = findings.of_headers(volumes, result.settings.different_patients)
    findings.check_anatomy(found, alignment, best, evidence, unmasked)
    fields = _shift_fields(evidence, best, unmasked) if found.is_determined else ()
    misfit = fields[0].rms_shift if fields else uncertainty.local_misfit
    findings.check_errors(found, best, uncertainty, misfit, evidence.voxel)
    is_settled = not found.reasons and not alignment.kept_start
    if result.given is None:
        findings.note_motion(found, alignment, pyramid.pose(result.moving_to_fixed), best.pose)
    else:
        findings.check_given(found, alignment, best, result.given, evidence.voxel)

    best_fit = None
    if result.assessed or result.kept_start or best is not fit:
        covariance = parameter_covariances(uncertainty.covariances, best, result.centre)["total"]
        best_fit = BestFit(from_matrix(matrix, result.centre, dof), covariance)
    points = _informative_points(best)
    # A part that moved may lie between the spread points, so the place of the largest shift joins them.
    overlap_points = np.vstack([_spread(points), *(field.most_shifted_points for field in fields[:1])])
    points = np.hstack([points, overlap_points.T])
    return replace(
        result,
        covariance=parameter_covariances(of_fit.covariances, fit, result.centre),
        local_misfit=misfit,
        overlap_bounds=np.array([points.min(axis=1), points.max(axis=1)]),
        overlap_points=overlap_points,
        findings=found.verdict,
        best_fit=best_fit,
        is_only_misaligned=is_settled and bool(found.reasons),
        shift_fields=fields,
        tracking_errors=(*_tracking_error(volumes[0], np.eye(4)), *_tracking_error(volumes[1], matrix)),
        largest_error=uncertainty.largest_error if found.is_determined else 0.0,
    )


def _shift_fields(
    evidence: DetailEvidence, fit: Fit, unmasked: DetailEvidence | None
) -> tuple[ShiftField, ...]:
    """The local shifts where the fit looked, and then in the whole volumes if masks hid some of them."""
    # The joint histogram of a pair that needed local correlation says too little to check the blocks by.
    sources = [(evidence, None if isinstance(fit, LocalFit) else fit), (unmasked, None)]
    fields = (
        estimate_shifts(one.match, one.common.grid, one.pose, likelihood, is_located=one.locates_blocks)
        for one, likelihood in sources
        if one
    )
    return tuple(filter(None, fields))


def _free_fit(alignment: Alignment, fit: Fit) -> Fit:
    """The nearest optimum that may turn freely, which shows what a model of 3 or 4 parameters leaves out."""
    if fit.objective.dof >= 6:
        return fit
    nearer = fit_middle(alignment.pyramid, fit.pose, 6) or fit
    return fit_fine(alignment.pyramid, nearer.pose, 6) or fit


def _tracking_error(volume: Volume, to_fixed: Array) -> list[TrackingError]:
    if volume.position_error is None:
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
