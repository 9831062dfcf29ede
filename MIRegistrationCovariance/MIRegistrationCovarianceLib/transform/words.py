"""A motion in the words that a clinic uses."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.formatting import length
from MIRegistrationCovarianceLib.transform.parameters import all_nine

_WAYS = (
    ("to the patient's left", "to the patient's right"),
    ("posterior", "anterior"),
    ("inferior", "superior"),
)
_AXES = ("left-right", "anterior-posterior", "superior-inferior")
_LEAST_SHARE = 0.01  # of the largest shift; a smaller one is below the digits that are printed
_LEAST_TURN = 0.05  # degrees, which would print as 0.0


def motion_in_words(parameters: Array, least_shift: float) -> str:
    """Such as "2.1 mm to the patient's left, 0.40 mm superior; turned 1.5° about the left-right axis".

    Shifts of up to `least_shift` mm are left out. Turns follow the right-hand rule about R, A and S.
    """
    shift, turn, _ = all_nine(parameters).reshape(3, 3)
    least = max(least_shift, _LEAST_SHARE * np.abs(shift).max())
    shifts = [
        f"{length(abs(mm))} {ways[int(mm > 0)]}"
        for mm, ways in zip(shift, _WAYS, strict=True)
        if abs(mm) > least
    ]
    turns = [
        f"{degrees:.1f}° about the {axis} axis"
        for degrees, axis in zip(turn, _AXES, strict=True)
        if abs(degrees) >= _LEAST_TURN
    ]
    return (", ".join(shifts) or "no shift") + (f"; turned {', '.join(turns)}" if turns else "")
