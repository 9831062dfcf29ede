"""`align`: from two volumes to the final fit and its rival optima."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine, rotation_vector
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid, build_pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.search.candidates import Optima, find_candidates
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.transform.parameters import from_matrix, to_matrix
from MIRegistrationCovarianceLib.transform.pose import Pose


@dataclass(frozen=True, eq=False)
class Alignment:
    """What the search and the optimiser found, before any error is estimated."""

    pyramid: Pyramid
    start: Pose
    fit: Fit | None  # at the finest level; None if the volumes do not overlap
    optima: Optima
    kept_start: bool = False  # the images could not improve on the start, and `fit` is the optimum nearest it
    dropped_turn: float = 0.0  # degrees of the given start that a model of 3 or 4 parameters cannot make


def align(
    fixed: Volume,
    moving: Volume,
    settings: RegistrationSettings,
    initial: ArrayLike | None = None,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    progress: Progress | None = None,
) -> Alignment:
    """Find the best pose. The arguments are those of `register`."""
    report = stage(progress)
    report(0.0, "Preparing the volumes")
    pyramid = build_pyramid(fixed, moving, fixed_mask, moving_mask, settings.seed, settings.ct_window)
    start = pyramid.pose(_starting_matrix(initial, moving, settings.dof))
    dropped = _starting_matrix(initial, moving, max(settings.dof, 6)) @ np.linalg.inv(start.moving_to_fixed)
    dropped_turn = float(np.degrees(np.linalg.norm(rotation_vector(dropped))))
    report(0.25, "Aligning coarsely")
    hints = []
    if settings.search and (fixed_mask is not None or moving_mask is not None):
        # A small mask holds too little to be found from afar, so the whole volumes show the way.
        whole = build_pyramid(fixed, moving, None, None, settings.seed)
        unmasked = replace(settings, dof=min(settings.dof, 6), metric="auto")
        found = find_candidates(
            whole, whole.pose(start.moving_to_fixed), unmasked, stage(progress, 0.25, 0.4)
        )
        hints = [candidate.fit.pose.moving_to_fixed for candidate in found.ranked[: thresholds.HINTS]]
    optima = find_candidates(pyramid, start, settings, stage(progress, 0.4, 0.7), hints)
    report(0.7, "Aligning finely")
    if not optima.ranked:
        fit = None
    elif optima.pyramid.metric == "local" and settings.metric != "global":
        pyramid, fit = optima.pyramid, optima.ranked[0].fit  # these optima are fine ones already
    else:
        fit = fit_fine(pyramid, pyramid.pose(optima.ranked[0].fit.pose.moving_to_fixed), settings.dof)
    return Alignment(
        pyramid, pyramid.pose(start.moving_to_fixed), fit, optima, optima.keeps_start, dropped_turn
    )


def _starting_matrix(initial: ArrayLike | None, moving: Volume, dof: int) -> Array:
    """The nearest matrix that the parameters can describe, with the moving volume's centre kept in place."""
    if initial is None:
        return np.eye(4)
    matrix = as_affine(initial, "The starting transform")
    if np.linalg.det(matrix) < 0:
        raise InputError("The starting transform mirrors the volume, which no rigid motion does.")
    return to_matrix(from_matrix(matrix, moving.centre, dof), moving.centre)
