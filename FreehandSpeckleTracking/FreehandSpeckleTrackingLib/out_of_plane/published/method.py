"""One published method from end to end, as `track` calls it."""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.estimate import Estimate
from FreehandSpeckleTrackingLib.out_of_plane.published.error_model import judge
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.out_of_plane.published.solver import measure_distances, solve
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress, stage


def estimate(
    sweep: Sweep,
    model: PublishedModel,
    frames: Array,
    in_plane: Array,
    method: str,
    progress: Progress | None = None,
    first_lag: int = 1,
) -> Estimate:
    """For two or more of the sweep's `frames`, with the (frames - 1, 3) in-plane steps between them."""
    distances = measure_distances(sweep, model, frames, in_plane, stage(progress, 0, 0.75), first_lag)
    solution = solve(model, distances, method, stage(progress, 0.75, 1))
    sources, reasons = judge(model, distances, solution)
    offered = distances.candidates[: 1 if method == "nn" else None]
    share = _per_frame(offered & solution.accepted[: len(offered)]) / np.maximum(_per_frame(offered), 1)
    patch_use = np.zeros((len(frames), len(model.grid)))
    patch_use[:, model.patches] = share * solution.taking_part
    sign = -1 if solution.steps[:, 0].sum() < 0 else 1
    return Estimate(sign * solution.steps, sources, model.grid, patch_use, reasons)


def _per_frame(pairs: Array) -> Array:
    """How many of the marked pairs each frame of each patch belongs to."""
    counts = pairs.sum(axis=0)
    for lag, marked in enumerate(pairs, 1):
        counts[lag:] += marked[:-lag]
    return counts
