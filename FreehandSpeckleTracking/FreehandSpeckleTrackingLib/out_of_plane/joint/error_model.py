"""The errors of the joint method's steps.

The fit's own covariance describes little more than the scatter of single steps. What adds up along a sweep
is bias: tissue that decorrelates unlike the calibration's, and anatomy that drags the alignment along.
"""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array

TISSUE_LENGTH = 6.0  # mm over which the tissue, and so the bias, changes
_STEP_SCATTER = np.array([0, 0, 0.04, 0.05, 0.05, 0])  # per correlation length of travel


def per_millimetre(model: JointModel) -> Array:
    """Turns errors in a regime's units into those of a step's six parts."""
    _, down, across = model.grid.reach
    return 1 / np.array([1, 1, 1, down, across, across])


def error_sources(model: JointModel, advance: Array, difficulty: Array) -> list[ErrorSource]:
    """Independent, local and shared errors of steps that advance this far.

    `difficulty` is six factors, which are 1 for tissue that the regime's figures describe.
    """
    units, regime = per_millimetre(model), model.regime
    shared = np.hypot(difficulty * regime.shared_error, model.own_error)
    return [
        ErrorSource(np.sqrt(np.abs(advance) * np.median(model.widths))[:, None] * _STEP_SCATTER * units, 0.0),
        ErrorSource(advance[:, None] * difficulty * regime.local_error * units, TISSUE_LENGTH),
        ErrorSource(advance[:, None] * shared * units, WHOLE_SWEEP),
    ]
