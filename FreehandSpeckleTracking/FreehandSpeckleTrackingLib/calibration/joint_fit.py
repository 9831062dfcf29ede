"""Learning a probe's correlation lengths from a calibration sweep."""

from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.calibration.thresholds import RULER_ERROR
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, chain_steps, join_parts, pivot_of
from FreehandSpeckleTrackingLib.in_plane.motion import Course
from FreehandSpeckleTrackingLib.out_of_plane.joint.error_model import TISSUE_LENGTH, per_millimetre
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import STRETCH, JointFit
from FreehandSpeckleTrackingLib.out_of_plane.joint.method import estimate, speeds
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel, Regime
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from FreehandSpeckleTrackingLib.out_of_plane.joint.schedule import find_directions, refine, start_fit
from FreehandSpeckleTrackingLib.out_of_plane.joint.tissue_adaptation import sharpness
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.rigid import transform_points

_LOOSE_STRETCH = 0.3


def learn_widths(seen: Observations, regime: Regime, steps: Array | None) -> tuple[Array, Array]:
    """Each patch's correlation length and sharpness, from the true (tz, tilt, yaw) steps between keys.

    With no steps, the frames are taken to be parallel on the whole, and the lengths are in unknown units.
    """
    top, floor, _ = regime.freedom
    loose = replace(regime, freedom=(top, floor, _LOOSE_STRETCH))
    fit = start_fit(seen, loose, np.ones(len(seen.grid)))
    find_directions(fit, np.zeros(len(fit.steps)))
    fit.steps[:, 1:] = 0
    if steps is not None:
        fit.widths = (
            fit.widths * np.abs(steps[~seen.blind, 0]).sum() / np.abs(fit.steps[~seen.blind, 0]).sum()
        )
        fit.steps = steps.copy()
    for _ in range(3):
        refine(fit, 2, advance=steps is None, tilt=False, select=True)
        trend = _over_the_image(fit, fit.curves[..., STRETCH])
        fit.widths = fit.widths * np.exp(trend)
        fit.curves[..., STRETCH] -= trend
    return fit.widths, _over_the_image(fit, sharpness(fit))


def _over_the_image(fit: JointFit, values: Array) -> Array:
    """A smooth fit to `[window, patch]` values. A beam changes with depth, and a little towards the sides."""
    grid = fit.seen.grid
    down, across = (grid.corners / grid.corners.max(axis=0) * 2 - 1).T
    terms = np.stack([down**0, down, down**2, down**3, down**4, across**2], axis=1)
    # Tissue varies, so no patch counts for more than a few percent's precision.
    weights = fit.influence / (1 + 0.002 * fit.influence) + 1e-9
    weights = weights / weights.sum()
    normal = terms.T * weights.sum(axis=0) @ terms + np.diag([0, 1e-4, 1e-4, 3e-3, 3e-3, 3e-2])
    return terms @ np.linalg.solve(normal, terms.T @ (weights * values).sum(axis=0))


_UNKNOWN_TURN = np.radians(2.5)  # by which a sweep of measured length may have tilted, unseen
_LEAST_TRAVEL = 2.0  # correlation lengths
_PLAUSIBLE_WIDTHS = (0.05, 10.0)  # mm
_WORST_SCALE_ERROR = 0.2
_WORST_DISAGREEMENT = 0.6  # between the poses and the pictures, as a share of the travel
_TRACKABLE_TRAVEL = 8.0  # correlation lengths
_STRETCHES = 6


def model_from_steps(
    course: Course, seen: Observations, regime: Regime, steps: Array, tracked: Array, progress: Progress
) -> JointModel:
    """From the true (m, 6) steps of the course, and which of its frames the tracker really saw."""
    steps = steps.copy()
    steps[:, OUT_OF_PLANE] *= -1 if steps[:, 2].sum() < 0 else 1
    if np.ptp(steps[:, 2].cumsum()) < _PLAUSIBLE_WIDTHS[0]:
        raise InputError(
            "The poses never leave the image plane, though the picture changes. Are they the right ones?"
        )
    between_keys = np.add.reduceat(steps[:, OUT_OF_PLANE], seen.keys[:-1])
    model = _unscaled(course, seen, regime, between_keys)
    leanings = np.clip(steps[:, 2] / np.abs(steps[:, 2]).mean(), -2, 2)
    found = estimate(course, seen, model, leanings, progress).out_of_plane
    usable = ~course.blind & (np.cumsum(tracked)[:-1] > 0) & (np.cumsum(tracked[::-1])[::-1][1:] > 0)
    moved, speed = _in_tens(steps[usable, 2]), speeds(course, found[:, 0])
    travel = np.abs(moved).sum()
    gain, exponent = _response(moved, found[usable, 0], speed[usable], regime)
    found = found * gain * speed[:, None] ** exponent
    if regime.speckle:  # a short scan gives its widths better than it can be tracked
        gain **= 1 / (1 + (_TRACKABLE_TRAVEL * np.median(model.widths) / travel) ** 2)
    found *= np.sign(_in_tens(found[usable, 0]) @ moved)
    misfit = (join_parts(course.in_plane, found) - steps)[usable] / per_millimetre(model)
    if np.abs(_in_tens(misfit[:, 2])).sum() > _WORST_DISAGREEMENT * travel:
        raise InputError(
            "The motion given does not match the pictures. Check that it belongs to these frames."
        )
    squares = sum(part.sum(axis=0) ** 2 for part in np.array_split(misfit, _STRETCHES))
    own_error = np.sqrt(squares / (1 - 1 / _STRETCHES)) / travel
    looks = np.sqrt(travel / (2 * TISSUE_LENGTH))
    local = np.maximum(regime.local_error, own_error * looks)
    if not regime.speckle:  # so few stretches can agree by luck
        own_error = local / np.hypot(looks, 1)
    regime = replace(regime, local_error=tuple(local.tolist()))
    return _finished(replace(model, regime=regime, response=(float(gain), exponent)), travel, own_error)


def _response(moved: Array, found: Array, speed: Array, regime: Regime) -> tuple[float, float]:
    """Averaging blurs a fast sweep's texture, so it seems slower than it is. Speckle needs only a gain."""
    fits = []
    for exponent in (0.0,) if regime.speckle else np.linspace(0, 0.8, 9):
        measured = _in_tens(found * speed**exponent)
        gain = np.abs(moved).sum() / np.abs(measured).sum()
        fits.append((np.square(np.abs(moved) - gain * np.abs(measured)).sum(), float(gain), float(exponent)))
    return min(fits)[1:]


def _in_tens(steps: Array) -> Array:
    """Sums of ten steps, in which a tracker's jitter hardly counts as travel."""
    return np.add.reduceat(steps, np.arange(0, len(steps), 10))


def model_from_length(
    course: Course, seen: Observations, regime: Regime, length: float, progress: Progress
) -> tuple[JointModel, Array]:
    """From the mm between the first and last frames' centres. Also returns the steps out of the plane."""
    model, pivot = _unscaled(course, seen, regime, None), pivot_of(seen.grid.region.outline)
    for attempt in range(2):
        found = estimate(
            course, seen, model, np.zeros(len(course.pace)), stage(progress, attempt / 2, attempt / 2 + 0.5)
        )
        steps = found.out_of_plane * (1, attempt, attempt)  # tilt means nothing until the widths are in mm
        if found.reasons or steps[:, 0].sum() < 0.3 * np.abs(steps[:, 0]).sum():
            raise InputError(
                " ".join(found.reasons) or "The sweep doubles back too far for its length to calibrate it."
            )
        end = transform_points(chain_steps(join_parts(course.in_plane, steps), pivot)[-1], pivot) - pivot
        if length <= np.hypot(*end[:2]):
            raise InputError(f"The picture slides sideways by more than the length given, {length:g} mm.")
        scale = np.sqrt(length**2 - end[:2] @ end[:2]) / end[2]
        model, steps = replace(model, widths=model.widths * scale), steps * (scale, 1, 1)
    unknown = np.array([0, 0, RULER_ERROR, _UNKNOWN_TURN, 0, 0]) / per_millimetre(model) / length
    return _finished(model, length, unknown), steps


def _unscaled(course: Course, seen: Observations, regime: Regime, steps: Array | None) -> JointModel:
    widths, nominal = learn_widths(seen, regime, steps)
    return JointModel(seen.grid, regime, course.first_lag, course.null_depth, widths, nominal, np.zeros(6))


def _finished(model: JointModel, travel: float, error: Array) -> JointModel:
    width = float(np.median(model.widths))
    if not _PLAUSIBLE_WIDTHS[0] <= width <= _PLAUSIBLE_WIDTHS[1]:
        raise InputError(
            f"The picture would lose its likeness over {width:.3g} mm, which no probe does. "
            "Check that the step, poses or length are in millimetres."
        )
    if travel < _LEAST_TRAVEL * width:
        raise InputError(
            f"The sweep covers {travel:.2g} mm, too little to calibrate from. Scan at least 3 mm."
        )
    # Speckle is random, so a short scan gives only so many looks at it.
    looks = travel / width * len(model.grid) * model.grid.grains
    error = np.hypot(error, np.array([0, 0, 2.0, 2.5, 0.5, 0]) / np.sqrt(looks))
    if error[2] > _WORST_SCALE_ERROR:
        raise InputError(
            f"The calibration would be good to only {error[2]:.0%}. "
            "Use a longer sweep, and check that any poses belong to these frames."
        )
    return replace(model, own_error=error)
