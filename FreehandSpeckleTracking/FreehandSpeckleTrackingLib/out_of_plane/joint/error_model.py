"""The errors of the steps that the speckle gives.

The fit's own covariance describes little more than the scatter of single steps. What adds up along a sweep
is bias: tissue that decorrelates unlike the calibration's, and anatomy that drags the alignment along.
"""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.estimate import per_millimetre
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array


def lasting_errors(model: SpeckleModel, inflation: Array, processed: float) -> tuple[Array, Array]:
    """The local and the shared error of a step's six parts.

    `inflation` is six factors, which are 1 for the tissue that simulations describe. The further the
    pictures are `processed` away from plain speckle, the more of the real scanners' errors is added.
    """
    real = processed * thresholds.PROCESSED_SPECKLE_ERROR
    local = np.hypot(inflation * model.local_error, thresholds.LOCAL_SHARE * real)
    shared = np.hypot(inflation * thresholds.SPECKLE_SHARED_ERROR, thresholds.SHARED_SHARE * real)
    shared[2] *= not model.own_sweep
    return local, np.hypot(shared, model.own_error)


def error_sources(
    model: SpeckleModel, advance: Array, inflation: Array, processed: float
) -> list[ErrorSource]:
    """Independent, local and shared errors of steps that advance this far."""
    units, (local, shared) = per_millimetre(model.grid), lasting_errors(model, inflation, processed)
    scatter = np.sqrt(np.abs(advance) * model.width)[:, None] * thresholds.SPECKLE_STEP_SCATTER
    return [
        ErrorSource(scatter * units, 0.0),
        ErrorSource(advance[:, None] * local * units, thresholds.TISSUE_LENGTH),
        ErrorSource(advance[:, None] * shared * units, WHOLE_SWEEP),
    ]
