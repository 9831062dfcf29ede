"""How far a joint fit can be trusted."""

import numpy as np

from FreehandSpeckleTrackingLib.joint.solver import JointFit
from ImagePoseLib.arrays import Array


def difficulty(fit: JointFit) -> Array:
    return np.ones(6)


def doubts(fit: JointFit, leanings: Array) -> tuple[str, ...]:
    return ()
