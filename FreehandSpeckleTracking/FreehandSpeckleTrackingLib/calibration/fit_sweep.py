"""What one sweep of known motion says of each scale."""

from dataclasses import dataclass, replace

import numpy as np

from FreehandSpeckleTrackingLib.calibration import band_fit, speckle_fit, thresholds
from FreehandSpeckleTrackingLib.calibration.band_fit import Stretch
from FreehandSpeckleTrackingLib.calibration.decorrelation_curves import Curve, band_curves, depth_curves
from FreehandSpeckleTrackingLib.calibration.known_motion import (
    DOUBLES_BACK,
    MISMATCH,
    KnownMotion,
    require_plausible,
    scale_to_length,
)
from FreehandSpeckleTrackingLib.calibration.sweep_record import SweepRecord
from FreehandSpeckleTrackingLib.errors import FOLDED, NEVER_MOVES, TOO_FAST, Untrackable
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, chain_steps, join_parts, pivot_of
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.motion import (
    InPlaneMotion,
    Scale,
    first_independent_lag,
    follow,
    survey,
)
from FreehandSpeckleTrackingLib.in_plane.motion_checks import check_motion
from FreehandSpeckleTrackingLib.in_plane.track_loss import bridge, longest_part, placed_frames
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import band_features
from FreehandSpeckleTrackingLib.out_of_plane.bands.method import step_signs
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import observe
from FreehandSpeckleTrackingLib.out_of_plane.noise import require_echoes
from FreehandSpeckleTrackingLib.out_of_plane.scales import speckle_error
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import ANATOMY, FASTEST_BANDS
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import speckle_grid
from FreehandSpeckleTrackingLib.sweep import Sweep, fingerprint
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage

_LOST = "Track was lost during the sweep, so its length cannot calibrate it. Measure another sweep."


@dataclass(frozen=True, eq=False)
class FittedSweep:
    """A sweep's record, and what the published methods need to learn from it too.

    poses: of all its frames, NaN where unknown. first_lag: as from `first_independent_lag`.
    """

    record: SweepRecord
    poses: Array
    frames: Array
    in_plane: Array
    first_lag: int


def fit_sweep(
    sweep: Sweep, known: KnownMotion, region: Region, binning: tuple[int, int], progress: Progress
) -> FittedSweep:
    frames, processing = survey(sweep, region, binning)
    grid = speckle_grid(region, binning)
    whole = follow(sweep, frames, region, grid, processing.persistence, stage(progress, 0, 0.6))
    motion = longest_part(whole, 0.0, tracked=known.poses is not None)
    require_echoes(sweep, motion, by_hand=known.route == "length")
    if known.length is not None:
        known = replace(known, length=known.length * _followed_share(sweep, whole, motion))
    first_lag = first_independent_lag(sweep, motion, processing.persistence)
    anatomy = band_features(motion).fading_ratio < ANATOMY

    speckle = stretches = curves = steps = None
    refusals: list[InputError] = []
    # Smoothed speckle has to prove itself against known poses, but a phantom has nothing else.
    plain = processing.processed < thresholds.MOSTLY_PROCESSED
    provable = known.poses is not None and processing.skewness < thresholds.MOST_SPECKLE_SKEW
    if not anatomy or (first_lag == 1 and (plain or provable)):
        try:
            speckle, steps, curves = _fit_speckle(
                motion, known, processing.processed, stage(progress, 0.6, 1)
            )
        except InputError as refusal:
            refusals.append(refusal)
    if anatomy:
        try:
            stretches, band_steps, curves_by_band = _fit_bands(motion, known)
            if speckle and not plain and speckle_error(speckle, 0.0) > thresholds.PROVEN_SPECKLE:
                speckle = None
            steps, curves = (steps, curves) if speckle else (band_steps, curves_by_band)
        except InputError as refusal:
            refusals.append(refusal)
    if steps is None or curves is None:
        raise refusals[0]
    if known.route != "poses" and (reasons := check_motion(sweep, motion.frames, steps).reasons):
        raise Untrackable(" ".join(reasons))

    in_plane, poses = motion.best.in_plane, known.poses
    if poses is None:
        poses = np.full((len(sweep), 4, 4), np.nan)
        poses[motion.frames] = chain_steps(join_parts(in_plane, steps), pivot_of(region.outline))
    travel = float(np.abs(steps[:, 0]).sum())
    record = SweepRecord(
        known.route,
        fingerprint(sweep),
        travel,
        travel / len(steps),
        float(np.median(motion.bands.brightness)),
        processing,
        speckle,
        stretches or (),
        curves,
        known.note,
    )
    return FittedSweep(record, poses, motion.frames, in_plane, first_lag)


def _followed_share(sweep: Sweep, whole: InPlaneMotion, part: InPlaneMotion) -> float:
    """A ruler measures from the first frame to the last, so hardly any may be left out."""
    placed = placed_frames(whole, part, len(sweep))
    if 1 - placed.mean() > thresholds.MOST_UNFOLLOWED:
        first, last = sweep.numbers[placed][[0, -1]]
        raise Untrackable(
            f"Track was lost outside frames {first}-{last}, so the sweep's length cannot calibrate it. "
            "If the length was measured over just those frames, choose them; else measure another sweep."
        )
    return float(placed.mean())


def _require_followed(scale: Scale, known: KnownMotion) -> None:
    if known.length is not None and scale.lost.mean() > thresholds.MOST_BRIDGED:
        raise Untrackable(_LOST if scale.lost.mean() < 0.5 else TOO_FAST)
    if scale.lost.mean() > 0.5:
        raise Untrackable(TOO_FAST)


def _fit_speckle(
    motion: InPlaneMotion, known: KnownMotion, processed: float, progress: Progress
) -> tuple[SpeckleModel, Array, tuple[Curve, ...]]:
    """The model, the (m, 3) steps out of the plane, and the curves."""
    assert motion.fine is not None
    _require_followed(motion.fine, known)
    if (seen := observe(motion)) is None:
        raise Untrackable(NEVER_MOVES)
    if known.length is not None:
        model, steps = speckle_fit.model_from_length(seen, motion.fine, known.length, processed, progress)
    else:
        true_steps, tracked = known.steps(motion.frames, motion.grid)
        model = speckle_fit.model_from_steps(seen, motion.fine, true_steps, tracked, processed, progress)
        steps = true_steps[:, OUT_OF_PLANE]
    return model, steps, depth_curves(seen, model, steps)


def _fit_bands(
    motion: InPlaneMotion, known: KnownMotion
) -> tuple[tuple[Stretch, ...], Array, tuple[Curve, ...]]:
    """The stretches, the (m, 3) steps out of the plane, and the curves."""
    _require_followed(motion.coarse, known)
    features, lost = band_features(motion), motion.coarse.lost
    if np.median(features.pace[~lost]) > FASTEST_BANDS:
        raise Untrackable(TOO_FAST)
    if known.length is not None:
        signs, _, doubtful = step_signs(motion, features.pace, np.zeros(len(lost)))
        if doubtful or signs @ features.pace < thresholds.LEAST_NET_TRAVEL * features.pace.sum():
            raise InputError(FOLDED if doubtful else DOUBLES_BACK)
        steps = join_parts(motion.coarse.in_plane, np.outer(signs * features.pace, (1, 0, 0)))
        steps = bridge(lost, motion.durations, steps, 1.0)[0]
        steps[:, 2] *= scale_to_length(steps, motion.grid, known.length)
        stretches = [band_fit.measured_stretch(features, signs, steps[~lost, 2].sum(), known.length)]
    else:
        steps, tracked = known.steps(motion.frames, motion.grid)
        stretches = band_fit.tracked_stretches(motion, features, steps, tracked)
    if not stretches:
        raise InputError(MISMATCH)
    model = band_fit.fit_bands(stretches)
    if band_fit.disagreement(model, stretches) > thresholds.WORST_DISAGREEMENT:
        raise InputError(MISMATCH)
    require_plausible(model.length, sum(each.travel.sum() for each in stretches), model.own_error[2])
    if known.length is not None:
        steps[~lost, 2] = np.sign(steps[~lost, 2]) * model.lengths(features.pace, features.values)[~lost]
    return tuple(stretches), steps[:, OUT_OF_PLANE], band_curves(motion, model.length, steps[:, 2])
