"""Steps out of the plane from the octave bands, with their errors. Tilt and yaw are only allowed for."""

import numpy as np

from FreehandSpeckleTrackingLib.errors import FOLDED
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import SLIDING, BandFeatures
from FreehandSpeckleTrackingLib.out_of_plane.bands.model import BandModel
from FreehandSpeckleTrackingLib.out_of_plane.bands.returns import find_turns
from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate, advance_error, per_millimetre
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array

UNLIKE = (
    "The picture changes in another way than in the calibration, so the tissue or the scanner's settings "
    "differ. Extend the calibration with a tracked or measured sweep of this tissue."
)


def step_signs(motion: InPlaneMotion, pace: Array, direction_prior: Array) -> tuple[Array, Array, bool]:
    """Each step's sign with net motion along +z, the frames of the turns, and whether a turn is in doubt.

    A `direction_prior`, the cost of each step's being backwards, settles every sign that it speaks for.
    """
    turns, excess = find_turns(motion.bands.thumbnails, pace)
    clear = turns[excess >= thresholds.CLEAR_RETURN]
    signs = (-1.0) ** np.searchsorted(clear, np.arange(len(pace)), "right")
    signs *= -1 if signs @ pace < 0 else 1
    told = np.abs(direction_prior) > 1
    doubtful = len(clear) < len(turns) and told @ pace < pace.sum() / 2
    return np.where(told, np.sign(direction_prior), signs), clear, bool(doubtful)


def lasting_errors(model: BandModel, grid: PatchGrid, advance: Array) -> list[ErrorSource]:
    """The local and the shared error of steps that advance this far."""
    local, units = thresholds.LOCAL_SHARE * model.run_error, per_millimetre(grid)
    shared = np.hypot(thresholds.SHARED_SHARE * model.run_error, model.own_error)
    shared[2] *= not model.own_sweep
    return [
        ErrorSource(np.outer(advance, local * units), thresholds.BAND_TISSUE_LENGTH * model.length),
        ErrorSource(np.outer(advance, shared * units), WHOLE_SWEEP),
    ]


def estimate(
    motion: InPlaneMotion, features: BandFeatures, model: BandModel, direction_prior: Array
) -> Estimate:
    lengths = model.lengths(features.pace, features.values)
    signs, turns, doubtful = step_signs(motion, features.pace, direction_prior)
    advance, units = signs * lengths, per_millimetre(motion.grid)
    reach = thresholds.BAND_TISSUE_LENGTH * model.length
    strange = thresholds.STRANGENESS_ERROR * model.strangeness(features.values)
    hasty = thresholds.EXTRAPOLATION_ERROR * np.log(np.maximum(features.pace / model.fastest, 1))
    slid = features.pace * model.length * -np.expm1(-features.values[:, SLIDING])
    scatter = np.sqrt(lengths * model.length)[:, None] * thresholds.BAND_STEP_SCATTER * units
    scatter[:, 2] += thresholds.FAST_STEP_ERROR * lengths * (features.pace > thresholds.FASTEST_BANDS)
    scatter[turns - 1, 2] += 2 * model.length  # a turn is placed to about a band length
    sources = (
        ErrorSource(scatter, 0.0),
        *lasting_errors(model, motion.grid, advance),
        advance_error(thresholds.SLIDE_ERROR * slid, reach),
        advance_error(model.blending_error(features.growth) * advance, WHOLE_SWEEP),
        advance_error(np.hypot(strange, hasty) * advance, WHOLE_SWEEP),
    )
    unlike = strange @ lengths / (lengths.sum() + TINY) > thresholds.MOST_STRANGENESS
    reasons = (FOLDED,) * doubtful + (UNLIKE,) * bool(unlike)
    return Estimate(np.outer(advance, (1, 0, 0)), sources, motion.grid, motion.bands.echo, reasons)
