"""The default method: every scale that the calibration trusts measures each step, weighted by its error."""

from dataclasses import dataclass, replace

import numpy as np

from FreehandSpeckleTrackingLib.errors import NEVER_MOVES, Untrackable
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.bands import method as bands
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import band_features
from FreehandSpeckleTrackingLib.out_of_plane.bands.model import BandModel
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.out_of_plane.joint import method as joint
from FreehandSpeckleTrackingLib.out_of_plane.joint.error_model import error_sources, lasting_errors
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import observe
from FreehandSpeckleTrackingLib.uncertainty.propagation import ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress

MUCH_TOO_FAST = "Much of the sweep is too fast to measure well. Sweep again at half the speed or less."


@dataclass(frozen=True, eq=False)
class Scales:
    """The models of the scales that a calibration trusts; at least one is there."""

    speckle: SpeckleModel | None
    bands: BandModel | None

    @property
    def width(self) -> float:
        """The correlation length in mm of the finest of them."""
        if self.speckle is not None:
            return self.speckle.width
        assert self.bands is not None
        return self.bands.length

    @property
    def speckle_grid(self) -> PatchGrid | None:
        return None if self.speckle is None else self.speckle.grid

    def for_own_sweep(self) -> "Scales":
        """For the only sweep of the calibration, which on the whole cannot decorrelate unlike itself."""
        return Scales(
            self.speckle and replace(self.speckle, own_sweep=True),
            self.bands and replace(self.bands, own_sweep=True),
        )


def speckle_error(model: SpeckleModel, processed: float) -> float:
    """The relative standard deviation of a run's length, by the speckle alone."""
    local, shared = lasting_errors(model, np.ones(6), processed)
    return float(np.hypot(shared[2], local[2] / np.sqrt(2)))


def estimate(
    motion: InPlaneMotion, scales: Scales, processed: float, direction_prior: Array, progress: Progress
) -> Estimate:
    """`processed` is as in `Processing`; `direction_prior` is the cost of each step's being backwards."""
    fine = coarse = None
    share: Array = np.zeros(len(motion.durations))  # of each step that the bands measure
    beyond = np.zeros(len(share), bool)  # the steps that are too fast for the scales that measure them
    if scales.speckle is not None and motion.fine is not None and (seen := observe(motion)) is not None:
        fine = joint.estimate(seen, motion.fine.pace, scales.speckle, processed, direction_prior, progress)
        beyond = np.abs(fine.out_of_plane[:, 0]) > thresholds.FASTEST_SPECKLE * scales.speckle.width
        share = 1.0 * (beyond | motion.fine.lost)
    if scales.bands is not None:
        features = band_features(motion)
        if fine is None or scales.speckle is None:
            share[:] = 1
        else:
            share = np.maximum(
                share, 1 / (1 + (scales.bands.error / speckle_error(scales.speckle, 0.0)) ** 2)
            )
            share *= ~motion.coarse.lost
            # The speckle shows even brief reversals, so it gives the signs wherever it was followed.
            direction_prior = np.where(share < 1, 2 * np.sign(fine.out_of_plane[:, 0]), direction_prior)
        coarse = bands.estimate(motion, features, scales.bands, direction_prior)
        beyond = np.where(share == 1, features.pace > thresholds.SATURATED_BANDS, beyond)
    found = fine or coarse if fine is None or coarse is None else _blend(fine, coarse, share)
    if found is None:
        raise Untrackable(NEVER_MOVES)
    lengths = np.abs(found.out_of_plane[:, 0]) * ~motion.best.lost
    too_fast = lengths @ beyond > thresholds.MOST_TOO_FAST * lengths.sum()
    return found._replace(reasons=found.reasons + (MUCH_TOO_FAST,) * bool(too_fast))


def alignment_errors(
    motion: InPlaneMotion, scales: Scales, advance: Array, processed: float
) -> list[ErrorSource]:
    """The lasting errors that steps of this advance have, whichever method measured them."""
    if scales.speckle is not None:
        return error_sources(scales.speckle, advance, np.array([1, 1, 0, 0, 0, 1]), processed)[1:]
    assert scales.bands is not None
    return bands.lasting_errors(scales.bands, motion.grid, advance)


def _blend(fine: Estimate, coarse: Estimate, share: Array) -> Estimate:
    """Each scale's reasons count only if it measures a fair part of the travel."""
    weights = (1 - share[:, None], share[:, None])
    steps = fine.out_of_plane * (share < 1)[:, None]
    steps[:, 0] = (1 - share) * steps[:, 0] + share * coarse.out_of_plane[:, 0]
    steps *= -1 if steps[:, 0].sum() < 0 else 1
    # Both scales see the same tissue, so the root keeps their blend from seeming surer than the better one.
    sources = tuple(
        ErrorSource(source.deviation * weight**power, source.length)
        for found, weight, power in zip((fine, coarse), weights, (0.5, 1), strict=True)
        for source in found.error_sources
    )
    part = np.average(share, weights=np.abs(steps[:, 0]) + TINY)
    fair = thresholds.MOST_TOO_FAST
    reasons = fine.reasons * bool(1 - part > fair) + coarse.reasons * bool(part > fair)
    use = np.where(np.append(share, share[-1])[:, None] < 1, fine.patch_use, coarse.patch_use)
    return Estimate(steps, sources, fine.grid, use, tuple(dict.fromkeys(reasons)))
