"""The five methods, from frames to out-of-plane steps (section 3)."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.errors import Untrackable
from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.distances import Distances, pair_distances
from FreehandSpeckleTrackingLib.out_of_plane.published.fusion import fuse
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import compression_of, measure
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.out_of_plane.published.plane_fit import (
    fit_planes,
    median_filter,
    spans_a_plane,
)
from FreehandSpeckleTrackingLib.out_of_plane.published.selection import select, spanning_tree, start_costs
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage

_PAIRS_AT_ONCE = 3_500_000  # bounds memory


@dataclass(frozen=True, eq=False)
class Solution:
    """Arrays over patches hold those of the model."""

    steps: Array  # (frames - 1, 3): tz, tilt and yaw
    positions: Array  # (frames, patches) mm, before smoothing
    variances: Array  # (frames, patches): the diagonal of C
    accepted: Array  # over pairs
    taking_part: Array  # (patches,)


def measure_distances(
    sweep: Sweep,
    model: PublishedModel,
    frames: Array,
    in_plane: Array,
    progress: Progress | None = None,
    first_lag: int = 1,
) -> Distances:
    contrast = compression_of(sweep, model.grid) / model.compression
    if not 1 / thresholds.WIDEST_CONTRAST_RATIO < contrast < thresholds.WIDEST_CONTRAST_RATIO:
        raise InputError(
            f"The sweep's grey levels span {contrast:.3g} times those of the calibration scan. "
            "Record and export both with the same dynamic range and bit depth."
        )
    lags = range(1, min(thresholds.MOST_LAGS + 1, len(frames)))
    measured = measure(
        sweep,
        frames,
        model.grid,
        model.compression,
        in_plane,
        lags,
        down_to=thresholds.MEASURED_DOWN_TO,
        first_lag=first_lag,
        progress=progress,
    )
    return pair_distances(model, measured)


def solve(
    model: PublishedModel, distances: Distances, method: str, progress: Progress | None = None
) -> Solution:
    """Steps 2 to 4: each patch's positions, their median filter and one plane a frame."""
    taking_part = distances.measured[0, :-1].mean(axis=0) >= thresholds.LEAST_SEEN
    used = model.patches[taking_part]
    if not spans_a_plane(model.grid.centres_mm[used]):
        raise Untrackable(
            "Too few patches keep their speckle from one frame to the next. "
            "Sweep more slowly with good contact, or use the joint method."
        )
    lags, frames, patches = distances.mean.shape
    at_once, parts = max(_PAIRS_AT_ONCE // (lags * frames), 1), []
    for start in range(0, patches, at_once):
        report = stage(progress, start / patches, min((start + at_once) / patches, 1))
        parts.append(_place_patches(distances.of_patches(slice(start, start + at_once)), method, report))
    positions, variances, accepted = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    smoothed = median_filter(positions[:, taking_part], model.cells[taking_part])
    planes, _ = fit_planes(smoothed, model.grid.elevation_basis[used, 1:])
    return Solution(np.diff(planes, axis=0), positions, variances, accepted, taking_part)


def _place_patches(distances: Distances, method: str, progress: Progress) -> tuple[Array, Array, Array]:
    progress(0, "Fusing distances")
    mean, variance, candidates = distances.mean, distances.variance, distances.candidates
    if method == "nn":
        mean, accepted = distances.deterministic, np.zeros_like(candidates)
        accepted[0, :-1] = True
    elif method == "nms":
        accepted = candidates | spanning_tree(
            start_costs("hyp-k1", mean, variance, distances.stretch), candidates
        )
    else:
        start = spanning_tree(start_costs(method, np.abs(mean), variance, distances.stretch), candidates)
        accepted = select(mean, variance, candidates, start, progress)
    band = np.s_[: np.flatnonzero(accepted.any(axis=(1, 2)))[-1] + 1]
    fused = fuse(mean[band], np.where(accepted[band], 1 / variance[band], 0))
    return fused.positions, fused.covariance[0], accepted
