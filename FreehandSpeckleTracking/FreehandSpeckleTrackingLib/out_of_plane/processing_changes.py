"""Errors and reasons that come from a scanner's processing, where it is not as in the calibration."""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.preprocessing.processing import Processing

BLENDING = (
    "The scanner blends frames more or less than in the calibration. Switch off compound "
    "imaging and persistence, or calibrate on a tracked or measured freehand sweep with these settings."
)
SMOOTHING = (
    "The picture is smoothed more or less than in the calibration. Set speckle reduction and the frequency "
    "as they were, or calibrate with these settings."
)
PERSISTENCE = (
    "The scanner's persistence makes lengths depend on speed, and this sweep is much faster or slower than "
    "the calibration's. Switch persistence off and calibrate again, or sweep at the calibration's speed."
)
_UNIT_CHANGE = 3.0  # a larger ratio of grey levels is one of units, such as 16 bits to 8


def judge_processing(then: Processing, now: Processing, speed_ratio: float) -> tuple[float, list[str]]:
    """The relative error that a change since the calibration gives every length, and any reasons.

    `speed_ratio` is this sweep's travel a frame over the calibration's.
    """
    # In smoothed pictures, anatomy that comes and goes passes for blending, and the bars are wide anyway.
    plain = (then if then.grain else now).processed < 1
    filling = _log_ratio(then.null_depth, now.null_depth) * (plain and now.null_depth < then.null_depth)
    filling = max(filling - thresholds.NULL_DEPTH_NOISE, 0) if filling < np.log(_UNIT_CHANGE) else 0.0
    noise = thresholds.GRAIN_NOISE + thresholds.PROCESSED_GRAIN_NOISE * then.processed
    smoothing = max(_log_ratio(then.grain, now.grain) - noise, 0)
    blended = plain and max(then.blending, now.blending) > thresholds.CLEAR_BLENDING
    less, more = sorted((then.blending, now.blending))
    switched = blended and less < min(thresholds.CLEAR_BLENDING, more / 2)
    speed = abs(np.log(speed_ratio)) * blended
    reasons = []
    if smoothing > thresholds.MOST_SMOOTHING:
        reasons.append(SMOOTHING)
    elif speed > thresholds.MOST_SPEED_CHANGE and then.blending > thresholds.CLEAR_BLENDING:
        reasons.append(PERSISTENCE)
    elif filling > thresholds.MOST_FILLING or switched or speed > thresholds.MOST_SPEED_CHANGE:
        reasons.append(BLENDING)
    hint = np.clip(now.blending - max(then.blending, thresholds.POSSIBLE_BLENDING), 0, 2)
    clipped = not now.null_depth and not then.persistence
    errors = (
        thresholds.WEAK_PERSISTENCE_ERROR * (clipped and 0 < now.persistence < thresholds.WEAK_PERSISTENCE),
        thresholds.POSSIBLE_BLENDING_ERROR * hint * (plain and not blended),
        thresholds.BLENDING_ERROR * filling,
        thresholds.SMOOTHING_ERROR * smoothing,
        thresholds.SPEED_ERROR * speed,
    )
    return float(max(errors)), reasons


def _log_ratio(first: float, second: float) -> float:
    """Unsigned; 0 if either is unknown."""
    return abs(float(np.log(first / second))) if first > 0 and second > 0 else 0.0
