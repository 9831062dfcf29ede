"""From the blocks' own measurements to a field of local shifts with its uncertainty.

The field has a broad smooth part. On top of that, each node has either a finer smooth part or, rarely, the
shift of a part that moved on its own. The smooth parts' sizes are estimated from this pair, so a rigid pair
keeps small error bars. Units are voxels of the common grid until the end.
"""

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.covariance.block_likelihood import BlockLikelihood
from MIRegistrationCovarianceLib.covariance.block_matching import (
    BLOCK,
    SHIFTS,
    TINY,
    BlockMatch,
    BlockShifts,
    limited,
    pooled,
)
from MIRegistrationCovarianceLib.covariance.local_error import about_zero
from MIRegistrationCovarianceLib.covariance.shift_field import ShiftField
from MIRegistrationCovarianceLib.image.grid import Grid
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.transform.pose import Pose

_EYE = np.eye(3)
_TOUCHING = 0.6  # deviation, in blocks, of a window that reaches only the nearest neighbours
_SQUARES = np.square(SHIFTS).sum(axis=1)
_NEAR, _FAR = thresholds.PART_STEP * SHIFTS[(_SQUARES > 0) & (_SQUARES <= 6)], SHIFTS[_SQUARES >= 3]
_TRIALS = np.vstack([_NEAR, _FAR]).astype(np.float32)
_TRIAL_SQUARES = (_TRIALS[:, :, None] * _TRIALS[:, None]).reshape(-1, 9)
_TRIAL_PRIORS = np.repeat([1, thresholds.PART_FAR_PRIOR], [len(_NEAR), len(_FAR)])


def estimate_shifts(
    match: BlockMatch, grid: Grid, pose: Pose, fit: Fit | None, *, is_located: bool = True
) -> ShiftField | None:
    """The shifts of the moving anatomy in the fixed space, or None if no block could measure one.

    `grid` is the one whose voxels were matched at `pose`. A `fit` there adds its likelihood to the blocks'
    correlation. Unless the blocks were `is_located`, every shift is as uncertain as one that was not found.
    """
    if not len(match):
        return None
    blocks = proposed = match.measure()
    if likelihood := fit and BlockLikelihood(match, grid, fit):
        blocks = likelihood.survey(proposed)
    information, weights = _calibrated(match, blocks)
    totals = pooled(match.on_lattice(_trace(information)), _TOUCHING)
    if not (measured := totals > thresholds.MEASURED_VOXELS**-2).any():
        return None
    robust = information * weights[:, None, None]
    broad, covariances = _smooth_part(match, blocks.shifts, robust, thresholds.BROAD_BLOCKS)
    residuals = blocks.shifts - broad[match.used]

    closer = residuals.copy()
    if likelihood:
        which, guesses = _suspects(match, residuals, information)
        close = likelihood.close_look(which, proposed, guesses + broad[match.used])
        closer[which], information[which] = (
            (close.shifts - broad[match.used])[which],
            close.information[which],
        )
    chances, moved, moments = _moved_parts(match, closer, information)
    still = 1 - chances[..., None, None]
    fine, of_fine = _smooth_part(match, residuals, robust * still[match.used], thresholds.FINE_BLOCKS)
    further = moved + still[..., 0] * fine
    covariances += moments + still * about_zero(fine, of_fine) - _outer(further)

    shifts = broad + further
    unmatched = _mismatch(match, blocks) if is_located else np.ones(match.used.shape)
    covariances += thresholds.ROUGHNESS * _spread(shifts)
    covariances += _unseen(match, information)[..., None, None] * _EYE
    covariances += (np.square(thresholds.UNMATCHED_VOXELS * unmatched) + thresholds.LEAST_SHIFT**2)[
        ..., None, None
    ] * _EYE
    lattice, grid_to_fixed = np.diag([BLOCK, BLOCK, BLOCK, 1.0]), pose.sampled_to_fixed @ grid.to_ras
    lattice[:3, 3] = match.first_centre
    edges = grid_to_fixed[:3, :3] * (1 if pose.fixed_is_sampled else -1)
    return ShiftField.of(grid_to_fixed @ lattice, shifts @ edges.T, edges @ covariances @ edges.T, measured)


def _calibrated(match: BlockMatch, blocks: BlockShifts) -> tuple[Array, Array]:
    """The blocks' information, scaled so that they disagree with their neighbours as much as it says.

    The weights, which come second, let a lone false match count little.
    """
    nominal = limited(blocks.information, thresholds.BLOCK_ERROR)
    uncertainty = np.linalg.inv(match.around(nominal) + _EYE)
    differences = blocks.shifts - _apply(uncertainty, match.around(_apply(nominal, blocks.shifts)))
    joint = np.linalg.solve(_EYE + nominal @ uncertainty / 2, nominal)
    squares = (differences * _apply(joint, differences)).sum(axis=1)
    telling = _trace(nominal) > thresholds.MEASURED_VOXELS**-2
    inflation = np.median(squares[telling]) / thresholds.MEDIAN_SQUARE if telling.any() else 1.0
    inflation = max(inflation, thresholds.LEAST_INFLATION)
    return nominal / inflation, np.minimum(2 / (1 + squares / (inflation * thresholds.OUTLIER_SQUARE)), 1)


def _smooth_part(
    match: BlockMatch, residuals: Array, information: Array, scale: float
) -> tuple[Array, Array]:
    """At each node, the posterior mean and covariance of the part that varies over `scale` blocks."""
    lattice = match.on_lattice(information)
    hessians, scores = pooled(lattice, scale), pooled(match.on_lattice(_apply(information, residuals)), scale)
    # A score's squared length is on average its noise, which has the squared weights, plus the prior
    # variance times its gain.
    noise = pooled(_trace(lattice), scale / np.sqrt(2))[match.used]
    gain = np.square(hessians[match.used]).sum(axis=(1, 2))
    typical = noise + gain * thresholds.TYPICAL_SHIFT**2 + TINY
    excess = np.minimum(np.square(scores[match.used]).sum(axis=-1) - noise, thresholds.MOST_EXCESS * typical)
    weights = gain / typical**2
    prior = max(excess @ weights / (gain @ weights + TINY), thresholds.LEAST_SHIFT**2)
    # Under those squared weights, the pooled score is about twice as sure as its Hessian says.
    covariances = np.linalg.inv(2 * hessians + _EYE / prior)
    return _apply(covariances, 2 * scores), covariances


def _suspects(match: BlockMatch, residuals: Array, information: Array) -> tuple[Array, Array]:
    """The numbers of the blocks that are likeliest to have moved, and every block's likely further shift."""
    information = limited(information, thresholds.SUSPECT_ERROR)
    scores = _apply(information, residuals)
    scores += thresholds.SUSPECT_SUPPORT * match.around(scores)
    hessians = information + thresholds.SUSPECT_SUPPORT / 2 * match.around(information)
    guesses = np.linalg.solve(hessians + _EYE / thresholds.SUSPECT_SHIFT**2, scores[..., None])[..., 0]
    return np.argsort(-(guesses * scores).sum(axis=1))[: thresholds.CLOSE_BLOCKS], guesses


def _moved_parts(match: BlockMatch, residuals: Array, information: Array) -> tuple[Array, Array, Array]:
    """At each node, the probability that it moved on its own, and that shift's first and second moments.

    Each trial shift is weighed by the node's own block, and by each block near it that may have moved with
    it. A neighbour that stayed still therefore takes little away, however sure it is.
    """
    information = limited(information, thresholds.PART_ERROR)
    log_ratios = _apply(information, residuals).astype(np.float32) @ _TRIALS.T
    log_ratios -= information.reshape(-1, 9).astype(np.float32) @ (_TRIAL_SQUARES.T / 2)
    log_ratios /= np.maximum(log_ratios.max(axis=1, keepdims=True) / thresholds.PART_MOST_EVIDENCE, 1)
    ratios = np.exp(log_ratios.clip(-thresholds.PART_MOST_EVIDENCE))
    own, near = (
        _capped(np.log(1 - share + share * ratios), most)
        for share, most in zip(thresholds.PART_SHARES, thresholds.PART_MOST_SUPPORT, strict=True)
    )
    log_odds = thresholds.PART_SUPPORT * pooled(match.on_lattice(near), thresholds.NEIGHBOUR_BLOCKS)
    log_odds[match.used] += own - thresholds.PART_SUPPORT * near
    top = log_odds.max(axis=-1, keepdims=True).clip(0)  # taken out, or the odds would overflow
    odds = np.exp((log_odds - top).clip(-40))
    odds *= (thresholds.PART_CHANCE * _TRIAL_PRIORS / _TRIAL_PRIORS.sum()).astype(np.float32)
    totals = odds.sum(axis=-1, keepdims=True, dtype=float)
    scale = 1 / (np.exp(-top) + totals)
    chances, shifts = (totals * scale)[..., 0], odds @ _TRIALS * scale
    moments = (odds @ _TRIAL_SQUARES * scale).reshape(*shifts.shape, 3)
    spread = thresholds.PART_SPREAD**2 * _trace(moments)[..., None, None] * _EYE
    covariances = moments - _outer(shifts) + spread
    # The middle of a part may have moved further than the rest of it, which its own block can tell.
    own_spread = spread[match.used]
    gains = own_spread @ information @ np.linalg.inv(_EYE + own_spread @ information)
    shifts[match.used] += _apply(gains, chances[match.used][:, None] * residuals - shifts[match.used])
    return chances, shifts, about_zero(shifts, covariances)


def _capped(log_ratios: Array, most: float) -> Array:
    """(n, trials) evidence, with each block's evidence in favour scaled to be at most `most`."""
    return np.minimum(log_ratios, log_ratios * (most / log_ratios.max(axis=1, keepdims=True).clip(most)))


def _spread(shifts: Array) -> Array:
    """The second moment of each node's differences from those around it: what its block may have averaged."""
    weights = pooled(np.ones(shifts.shape[:3]), _TOUCHING)[..., None]
    means = pooled(shifts, _TOUCHING) / weights
    return pooled(_outer(shifts), _TOUCHING) / weights[..., None] - _outer(means) + _outer(means - shifts)


def _unseen(match: BlockMatch, information: Array) -> Array:
    """At each node, the variance of a shift that could hide there because the tissue shows too little."""
    totals = pooled(
        match.on_lattice(_trace(limited(information, thresholds.PART_ERROR))), thresholds.HIDING_BLOCKS
    )
    return (
        (match.tissue > 0.5)
        * thresholds.HIDDEN_VOXELS**2
        / (1 + (totals / thresholds.HIDING_INFORMATION) ** 4)
    )


def _mismatch(match: BlockMatch, blocks: BlockShifts) -> Array:
    """0..1 at each node: how far the detail there fails to match, where such detail matches elsewhere.

    The anatomy has then changed, or moved further than the blocks were shifted.
    """
    usual = np.empty(len(match))
    for alike in np.array_split(np.argsort(match.energies), min(thresholds.ENERGY_CLASSES, len(match))):
        usual[alike] = np.quantile(blocks.scores[alike], 0.25)
    # With a few chance scores added, a place that has little detail is no mismatch.
    found, expected = (
        pooled(match.on_lattice(one), _TOUCHING) + 4 * thresholds.CHANCE_SCORE
        for one in (blocks.scores, usual)
    )
    return np.interp(found / expected, thresholds.MISMATCH, (1, 0))


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _outer(vectors: Array) -> Array:
    return vectors[..., None] * vectors[..., None, :]


def _trace(matrices: Array) -> Array:
    return np.einsum("...ii", matrices)
