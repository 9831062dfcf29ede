"""What the user knows of a calibration sweep's motion, and whether it can be right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration import thresholds
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, chain_steps, pivot_of, steps_between
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_poses
from FreehandSpeckleTrackingLib.trackers.synchronisation import synchronise
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import interpolate_poses, rigid_matrix, transform_points

MISMATCH = "The motion given does not match the pictures. Check that it belongs to these frames."
DOUBLES_BACK = "The sweep doubles back too far for its length to calibrate it."
_STEPS = (0.001, 5.0)  # mm
_LENGTHS = (2.0, 2000.0)


@dataclass(frozen=True, eq=False)
class KnownMotion:
    """route: "step", "poses" or "length". The last has a `length` in mm, and the others have `poses`."""

    route: str
    poses: Array | None = None
    length: float | None = None
    note: str = ""

    @classmethod
    def of(
        cls, sweep: Sweep, step: float | None, poses: ArrayLike | None, length: float | None
    ) -> "KnownMotion":
        if step is None and poses is None and length is None:
            poses = sweep.poses
        if sum(given is not None for given in (step, poses, length)) != 1:
            raise InputError(
                "To calibrate, give exactly one of: the step between frames, their poses, or the length."
            )
        if step is not None:
            places = np.outer(sweep.numbers, (0, 0, _millimetres(step, "The step", _STEPS)))
            return cls("step", rigid_matrix(places, np.zeros_like(places)))
        if length is not None:
            return cls("length", length=checked_length(length))
        checked = checked_poses(poses, len(sweep))
        if np.isfinite(checked[:, 0, 0]).mean() < 0.5:
            raise InputError("Over half of the poses are invalid, too many to calibrate from.")
        found = synchronise(sweep, checked)
        if found.verdict.reasons:
            raise InputError(found.verdict.reasons[0])
        return cls("poses", found.poses, note=found.verdict.notes[0] if found.corrected else "")

    def steps(self, frames: Array, grid: PatchGrid) -> tuple[Array, Array]:
        """The (m, 6) steps between these frames with net motion along +z, and which of them were tracked."""
        assert self.poses is not None
        filled, tracked = interpolate_poses(self.poses)[frames], np.isfinite(self.poses[frames, 0, 0])
        steps = steps_between(filled[:-1], filled[1:], pivot_of(grid.region.outline))
        steps[:, OUT_OF_PLANE] *= -1 if steps[:, 2].sum() < 0 else 1
        if np.ptp(steps[:, 2].cumsum()) < thresholds.PLAUSIBLE_WIDTHS[0]:
            raise InputError(
                "The poses never leave the image plane, though the picture changes. Are they the right ones?"
            )
        # A reading that is missing for a frame or two is interpolated well enough.
        near = np.convolve(tracked, np.ones(4))[2:-2] >= 2
        return steps, near & (tracked.cumsum()[:-1] > 0) & (tracked[::-1].cumsum()[::-1][1:] > 0)


def checked_length(length: float) -> float:
    return _millimetres(length, "The length", _LENGTHS)


def scale_to_length(steps: Array, grid: PatchGrid, length: float) -> float:
    """The factor on the advance of these (m, 6) steps at which their ends lie `length` mm apart."""
    pivot = pivot_of(grid.region.outline)
    end = transform_points(chain_steps(steps, pivot)[-1], pivot) - pivot
    if length <= np.hypot(*end[:2]):
        raise InputError(f"The picture slides sideways by more than the length given, {length:g} mm.")
    return float(np.sqrt(length**2 - end[:2] @ end[:2]) / end[2])


def require_plausible(width: float, travel: float, error: float) -> None:
    """For a correlation length and a sweep's travel in mm, and the relative error that they leave."""
    if not thresholds.PLAUSIBLE_WIDTHS[0] <= width <= thresholds.PLAUSIBLE_WIDTHS[1]:
        raise InputError(
            f"The picture would lose its likeness over {width:.3g} mm, which no probe does. "
            "Check that the step, poses or length are in millimetres."
        )
    if travel < thresholds.LEAST_TRAVEL * width:
        raise InputError(
            f"The sweep covers {travel:.2g} mm, too little to calibrate from. Scan at least 3 mm."
        )
    if error > thresholds.WORST_SCALE_ERROR:
        raise InputError(
            f"The calibration would be good to only {error:.0%}. "
            "Use a longer sweep, and check that any poses belong to these frames."
        )


def _millimetres(value: float, what: str, limits: tuple[float, float]) -> float:
    number = float(as_numbers(value, (), what))
    if not limits[0] <= number <= limits[1]:
        raise InputError(f"{what} must be from {limits[0]:g} to {limits[1]:g} mm, not {number:g}.")
    return number
