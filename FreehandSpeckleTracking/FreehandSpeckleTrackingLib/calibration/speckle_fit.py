"""Learning the speckle's correlation lengths from a calibration sweep."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.calibration import thresholds
from FreehandSpeckleTrackingLib.calibration.known_motion import (
    DOUBLES_BACK,
    MISMATCH,
    require_plausible,
    scale_to_length,
)
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, join_parts
from FreehandSpeckleTrackingLib.in_plane.motion import Scale
from FreehandSpeckleTrackingLib.out_of_plane.estimate import per_millimetre
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.method import estimate
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.schedule import find_directions, refine, start_fit
from FreehandSpeckleTrackingLib.out_of_plane.joint.tissue_adaptation import sharpness
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import (
    CURVE_DEVIATION,
    SPECKLE_LOCAL_ERROR,
    TISSUE_LENGTH,
)
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage


def model_from_steps(
    seen: Observations, fine: Scale, steps: Array, known: Array, processed: float, progress: Progress
) -> SpeckleModel:
    """From the true (m, 6) steps between the frames, and which of them the tracker really saw."""
    model = _unscaled(seen, seen.between_keys(steps[:, OUT_OF_PLANE]))
    direction_prior = np.clip(steps[:, 2] / np.abs(steps[:, 2]).mean(), -2, 2)
    found = estimate(seen, fine.pace, model, processed, direction_prior, progress).out_of_plane
    usable = known & ~fine.lost
    moved, measured = _in_tens(steps[usable, 2]), _in_tens(found[usable, 0])
    travel = np.abs(moved).sum()
    gain = travel / np.abs(measured).sum()
    misfit = (join_parts(fine.in_plane, found * gain * np.sign(measured @ moved)) - steps)[usable]
    misfit /= per_millimetre(seen.grid)
    if np.abs(_in_tens(misfit[:, 2])).sum() > thresholds.WORST_DISAGREEMENT * travel:
        raise InputError(MISMATCH)
    # Only a gain was fitted to these stretches, so this is the error of each when it is held out.
    squares = sum(part.sum(axis=0) ** 2 for part in np.array_split(misfit, thresholds.SPECKLE_STRETCHES))
    own_error = np.sqrt(squares / (1 - 1 / thresholds.SPECKLE_STRETCHES)) / travel
    local = np.maximum(SPECKLE_LOCAL_ERROR, own_error * np.sqrt(travel / (2 * TISSUE_LENGTH)))
    gain **= 1 / (1 + (thresholds.TRACKABLE_TRAVEL * model.width / travel) ** 2)
    return _finished(replace(model, gain=float(gain), local_error=local), travel, own_error)


def model_from_length(
    seen: Observations, fine: Scale, length: float, processed: float, progress: Progress
) -> tuple[SpeckleModel, Array]:
    """From the mm between the first and last frames' centres. Also returns the steps out of the plane."""
    model = _unscaled(seen, None)
    for attempt in range(2):
        report = stage(progress, attempt / 2, attempt / 2 + 0.5)
        found = estimate(seen, fine.pace, model, processed, np.zeros(len(fine.pace)), report)
        steps = found.out_of_plane * (1, attempt, attempt)  # tilt means nothing until the widths are in mm
        if found.reasons or steps[:, 0].sum() < thresholds.LEAST_NET_TRAVEL * np.abs(steps[:, 0]).sum():
            raise InputError(" ".join(found.reasons) or DOUBLES_BACK)
        scale = scale_to_length(join_parts(fine.in_plane, steps), seen.grid, length)
        model, steps = replace(model, widths=model.widths * scale), steps * (scale, 1, 1)
    unknown = np.array([0, 0, thresholds.RULER_ERROR, thresholds.UNKNOWN_TURN, 0, 0])
    return _finished(model, length, unknown / per_millimetre(seen.grid) / length), steps


def pool_speckle(models: Sequence[SpeckleModel]) -> SpeckleModel:
    """The mean of models on one grid. How far each is from the others is a floor under its error."""
    if len(models) == 1:
        return models[0]
    own = np.array([model.own_error for model in models])
    logs = np.log([model.widths * model.gain for model in models])
    scatter = logs.mean(axis=1).std(ddof=1)
    weights = 1 / (own[:, 2] ** 2 + scatter**2)
    weights /= weights.sum()
    own_error = np.sqrt(weights**2 @ own**2)
    # What differs from sweep to sweep will differ in the next one too.
    own_error[2] = np.hypot(own_error[2], scatter)
    nominal = weights @ np.array([model.nominal for model in models])
    local = np.sqrt(weights @ np.array([model.local_error for model in models]) ** 2)
    return SpeckleModel(models[0].grid, np.exp(weights @ logs), nominal, own_error, local)


def _unscaled(seen: Observations, steps: Array | None) -> SpeckleModel:
    """Each patch's correlation length and sharpness, from the true (tz, tilt, yaw) steps between keys.

    With no steps, the frames are taken to be parallel on the whole, and the lengths are in unknown units.
    """
    fit = start_fit(seen, (*CURVE_DEVIATION[:2], thresholds.LOOSE_STRETCH), np.ones(len(seen.grid)))
    fit = find_directions(fit, np.zeros(len(fit.steps)))
    fit = fit.with_steps(fit.steps * (1, 0, 0))
    if steps is not None:
        scale = np.abs(steps[~seen.lost, 0]).sum() / np.abs(fit.steps[~seen.lost, 0]).sum()
        fit = replace(fit, widths=fit.widths * scale, steps=steps)
    for _ in range(3):
        fit = refine(fit, 2, advance=steps is None, tilt=False, select=True)
        fit = fit.widened(_over_the_image(fit, fit.curves[..., STRETCH]))
    nominal = _over_the_image(fit, sharpness(fit))
    return SpeckleModel(seen.grid, fit.widths, nominal, np.zeros(6), SPECKLE_LOCAL_ERROR)


def _over_the_image(fit: JointFit, values: Array) -> Array:
    """A smooth fit to `[window, patch]` values. A beam changes with depth, and a little towards the sides."""
    grid = fit.seen.grid
    down, across = (grid.corners / grid.corners.max(axis=0) * 2 - 1).T
    terms = np.stack([down**0, down, down**2, down**3, down**4, across**2], axis=1)
    weights = fit.influence / (1 + fit.influence / thresholds.MOST_PATCH_INFORMATION) + TINY
    weights = weights / weights.sum()
    normal = terms.T * weights.sum(axis=0) @ terms + np.diag(thresholds.BEAM_SHAPE_PENALTY)
    return terms @ np.linalg.solve(normal, terms.T @ (weights * values).sum(axis=0))


def _in_tens(steps: Array) -> Array:
    """Sums of ten steps, in which a tracker's jitter hardly counts as travel."""
    return np.add.reduceat(steps, np.arange(0, len(steps), 10))


def _finished(model: SpeckleModel, travel: float, error: Array) -> SpeckleModel:
    # Speckle is random, so a short scan gives only so many looks at it.
    looks = travel / model.width * len(model.grid) * model.grid.grains
    error = np.hypot(error, thresholds.SPECKLE_SAMPLING_ERROR / np.sqrt(looks))
    require_plausible(model.width, travel, error[2])
    return replace(model, own_error=error)
