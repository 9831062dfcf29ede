"""Calibration from a stepped phantom, a tracked sweep, or a sweep of known length."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.decorrelation_curves import depth_curves
from FreehandSpeckleTrackingLib.calibration.joint_fit import model_from_length, model_from_steps
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.geometry.pose_chain import (
    OUT_OF_PLANE,
    chain_steps,
    join_parts,
    pivot_of,
    steps_between,
)
from FreehandSpeckleTrackingLib.in_plane.motion import Course, follow
from FreehandSpeckleTrackingLib.in_plane.track_loss import longest_part, require_enough_frames
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SPECKLE, TEXTURE, Regime
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import observe
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel, fit_model
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import speckle_binning, speckle_grid
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_poses, fingerprint
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.rigid import interpolate_poses, rigid_matrix

_STEPS = (0.001, 5.0)  # mm
_LENGTHS = (2.0, 2000.0)


def calibrate(
    sweeps: Sweep | Sequence[Sweep],
    *,
    step: float | Sequence[float | None] | None = None,
    poses: ArrayLike | Sequence[ArrayLike | None] | None = None,
    length: float | Sequence[float | None] | None = None,
    extend: Calibration | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Pool one or more sweeps, and the calibration to `extend`. Give a step, poses or a length for each."""
    given: list[Any] = [step, poses, length]
    if isinstance(sweeps, Sweep):
        sweeps, given = [sweeps], [[value] for value in given]
    given = [[None] * len(sweeps) if values is None else values for values in given]
    parts = [] if extend is None else [extend]
    for number, (sweep, step, poses, length) in enumerate(zip(sweeps, *given, strict=True)):
        if parts:
            parts[0].require_valid_for(sweep)
        report = stage(progress, number / len(sweeps), (number + 1) / len(sweeps))
        parts.append(_calibrate_one(sweep, step=step, poses=poses, length=length, progress=report))
    if len(parts) == 1:
        return parts[0]
    widths = np.array([np.median(part.joint.widths) for part in parts])
    pooled = np.average(widths, weights=[part.scale_error**-2 for part in parts])
    return replace(parts[0], joint=replace(parts[0].joint, widths=parts[0].joint.widths * pooled / widths[0]))


def checked_length(length: float) -> float:
    return _millimetres(length, "The length", _LENGTHS)


def _calibrate_one(
    sweep: Sweep,
    *,
    step: float | None = None,
    poses: ArrayLike | None = None,
    length: float | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Learn how fast a probe's picture changes with distance. Give one of:

    step: the mm between the frames of a phantom scanned on a stage.
    poses: (n, 4, 4) from each frame's mm to a tracker's, NaN where invalid. The default is `sweep.poses`.
    length: the mm in a straight line from the first frame to the last, as measured with a ruler.
    """
    route, known_poses = _known_motion(sweep, step, poses, length)
    sweep.require_spacing()
    require_enough_frames(sweep)
    whole, regime = _follow(sweep, stage(progress, 0, 0.35))
    course = longest_part(whole, width=0.0, anchored=known_poses is not None)
    seen = observe(course, regime, stage(progress, 0.35, 0.5))
    pivot = pivot_of(sweep.region.outline)
    if known_poses is not None:
        followed = interpolate_poses(known_poses)[course.frames]
        tracked = np.isfinite(known_poses[course.frames, 0, 0])
        true_steps = steps_between(followed[:-1], followed[1:], pivot)
        joint = model_from_steps(course, seen, regime, true_steps, tracked, stage(progress, 0.5, 0.7))
        steps = true_steps[:, OUT_OF_PLANE]
    else:
        assert length is not None
        if len(course.pictures) < len(whole.pictures):
            raise InputError(
                "Track was lost during the sweep, so its length cannot calibrate it. Measure another sweep."
            )
        joint, steps = model_from_length(course, seen, regime, float(length), stage(progress, 0.5, 0.7))
        known_poses = np.full((len(sweep), 4, 4), np.nan)
        known_poses[course.frames] = chain_steps(join_parts(course.in_plane, steps), pivot)
    published: PublishedModel | str
    try:
        published = fit_model(
            sweep,
            sweep.region,
            known_poses,
            course.frames,
            course.in_plane,
            stage(progress, 0.7, 1),
            course.first_lag,
        )
    except InputError as error:
        published = str(error)
    curves = depth_curves(seen, joint, np.add.reduceat(steps, seen.keys[:-1]))
    return Calibration(route, sweep.probe, sweep.frequency, fingerprint(sweep), joint, published, curves)


def _known_motion(
    sweep: Sweep, step: float | None, poses: ArrayLike | None, length: float | None
) -> tuple[str, Array | None]:
    if step is None and poses is None and length is None:
        poses = sweep.poses
    if sum(given is not None for given in (step, poses, length)) != 1:
        raise InputError(
            "To calibrate, give exactly one of: the step between frames, their poses, or the length."
        )
    if step is not None:
        places = np.outer(sweep.numbers, (0, 0, _millimetres(step, "The step", _STEPS)))
        return "step", rigid_matrix(places, np.zeros_like(places))
    if length is not None:
        _millimetres(length, "The length", _LENGTHS)
        return "length", None
    checked = checked_poses(poses, len(sweep))
    if np.isfinite(checked[:, 0, 0]).mean() < 0.5:
        raise InputError("Over half of the poses are invalid, too many to calibrate from.")
    return "poses", checked


def _millimetres(value: float, what: str, limits: tuple[float, float]) -> float:
    number = float(as_numbers(value, (), what))
    if not limits[0] <= number <= limits[1]:
        raise InputError(f"{what} must be from {limits[0]:g} to {limits[1]:g} mm, not {number:g}.")
    return number


def _follow(sweep: Sweep, progress: Progress) -> tuple[Course, Regime]:
    """Follow the speckle or, where the scanner's averaging outlasts it, the wider texture that is left."""
    down, across = speckle_binning(sweep)
    course = follow(sweep, speckle_grid(sweep.region, (down, across)), 1, stage(progress, 0, 0.6))
    if course.first_lag == 1:
        return course, SPECKLE
    wider = speckle_grid(sweep.region, (down, 2 * across))
    return follow(sweep, wider, course.first_lag, stage(progress, 0.6, 1)), TEXTURE
