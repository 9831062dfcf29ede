"""How far a published method's result can be trusted.

The covariance C of (2) assumes an unbiased model and is several times too small. Two signs of bias
are read from each sweep: patches that disagree with the rigid planes, and planes that disagree with
the distances in the middle of the curve, where noise and persistent structure both matter least. Their
weights were fitted on simulated sweeps; Testing/Benchmarks/published_error_bars.py checks them on others.
"""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE
from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.distances import Distances, at_second_frame
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.out_of_plane.published.solver import Solution
from FreehandSpeckleTrackingLib.uncertainty.propagation import WHOLE_SWEEP, ErrorSource
from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import MAD_TO_DEVIATION, Z_95


def judge(
    model: PublishedModel, distances: Distances, solution: Solution
) -> tuple[tuple[ErrorSource, ...], tuple[str, ...]]:
    """The errors of the out-of-plane steps, and the reasons, if any, not to rely on them."""
    part = solution.taking_part
    basis, lengths = model.grid.elevation_basis[model.patches[part]], model.lengths[part]
    planes = np.vstack([np.zeros(3), solution.steps.cumsum(axis=0)]) @ basis.T
    # The robust fit makes single steps jitter without moving the frames that follow.
    advance = ndimage.uniform_filter1d(solution.steps[:, 0], 5)
    travel = max(np.abs(advance).sum(), 1e-6)
    scatter = MAD_TO_DEVIATION * np.median(np.abs(solution.positions[-1, part] - planes[-1])) / travel
    misfit = _misfit(distances.of_patches(part), lengths, planes)
    bias = np.linalg.norm(
        [thresholds.SCATTER_WEIGHT * scatter, misfit, _vagueness(model), thresholds.UNSEEN_BIAS]
    )

    formal = np.maximum.accumulate(np.median(solution.variances[:, part], axis=1))
    unseen = distances.measured[0, :-1][:, part].mean(axis=1) < thresholds.FEW_PATCHES
    fast = unseen | (distances.candidates[0, :-1][:, part].mean(axis=1) < 0.5)
    # One missed or false turn mirrors all that follows it, so the sweep starts or ends backwards.
    reached = np.concatenate([[0], advance.cumsum()]) * np.sign(advance.sum())
    backwards = (np.arange(len(advance)) < reached.argmin()) | (np.arange(len(advance)) >= reached.argmax())
    shared = [bias * advance, thresholds.FAST_STEP_ERROR * fast * advance, backwards * advance]
    sizes = [(deviation, WHOLE_SWEEP) for deviation in shared if deviation.any()]
    sizes.append((thresholds.LOCAL_SHARE * bias * np.abs(advance), thresholds.LOCAL_LENGTH))
    sizes.append((np.sqrt(np.diff(formal) + unseen * np.median(lengths) ** 2), 0.0))
    shape = np.zeros(6)
    shape[OUT_OF_PLANE] = thresholds.ERROR_SHAPE / np.r_[1, basis[:, 1:].std(axis=0)]
    sources = tuple(ErrorSource(np.outer(deviation, shape), length) for deviation, length in sizes)

    doubts = np.abs(shared).sum(axis=1) / travel
    error = float(np.linalg.norm(doubts))
    return sources, () if error <= thresholds.TOLERATED_ERROR else (_reason(error, int(doubts.argmax())),)


def _vagueness(model: PublishedModel) -> float:
    """The bias of a model that learnt anatomy, not speckle, which shows in its wide likelihood."""
    likelihood, middle = model.likelihood, thresholds.MIDDLE_OF_CURVE[0]
    _, deviations = likelihood.estimate(likelihood.mean_correlation(np.array([middle])))
    return thresholds.VAGUENESS_WEIGHT * max(
        float(np.median(deviations)) / middle - thresholds.SPECKLE_WIDTH, 0
    )


def _misfit(distances: Distances, lengths: Array, planes: Array) -> float:
    """By what share the distances in the middle of the curve exceed those between the planes."""
    measured = np.abs(distances.mean)
    nominal = measured / distances.stretch / lengths
    first = (nominal > thresholds.MIDDLE_OF_CURVE[0]).argmax(axis=0)[None]
    placed = np.abs(at_second_frame(planes, len(measured)) - planes)
    nominal, measured, placed = (
        np.take_along_axis(pairs, first, 0)[0] for pairs in (nominal, measured, placed)
    )
    used = (nominal > thresholds.MIDDLE_OF_CURVE[0]) & (nominal < thresholds.MIDDLE_OF_CURVE[1])
    ratios = measured.sum(axis=0, where=used) / np.maximum(placed.sum(axis=0, where=used), 1e-6)
    return float(np.median(ratios[used.any(axis=0)])) - 1 if used.any() else 1.0


def _reason(error: float, cause: int) -> str:
    size = f"{Z_95 * error:.0%}" if Z_95 * error < 1 else "more than their own length"
    advice = (
        "this tissue does not match the method's model of speckle. Use the joint method",
        "the probe moved too far between frames for this method. Sweep more slowly, or use the joint method",
        "the probe seems to start or end by moving backwards, which may be a mistake. Sweep in one direction",
    )
    return f"Distances along the sweep may be wrong by {size}, because {advice[cause]}."
