"""Step 1: correlations between patches of nearby frames, and each patch's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.alignment import patch_shifts
from FreehandSpeckleTrackingLib.in_plane.correlation import correlate, normalised_patches
from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.decompression import decompress, estimate_compression
from FreehandSpeckleTrackingLib.out_of_plane.published.features import patch_features
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.runtime.threads import thread_map

_COMPRESSION_PATCHES = 100
_FRAMES_AT_ONCE = 24
_LAGS_ALWAYS_MEASURED = 2  # a turn shows only between the frames on both sides of it


def grid_over(region: Region) -> PatchGrid:
    height, width = np.clip(
        (np.array(region.shape) - 4) // thresholds.LAYOUT, *thresholds.PATCH_SIZES
    ).tolist()
    return PatchGrid.covering(region, (height, width), most=thresholds.LAYOUT[0] * thresholds.LAYOUT[1])


def covered_patches(grid: PatchGrid, sweep: Sweep) -> Array:
    """The patches that lie on this sweep's echoes, clear of captions and borders."""
    return grid.cut(grid.region.covered_by(sweep.region)).mean(axis=(1, 2)) > thresholds.LEAST_COVER


def compression_of(sweep: Sweep, grid: PatchGrid) -> float:
    """Grey levels per unit of ln(intensity), if this sweep were of a speckle phantom."""
    covered = covered_patches(grid, sweep)
    frames = np.unique(np.linspace(0, len(sweep) - 1, 8).astype(int))
    patches = np.concatenate([grid.cut(grid.region.rectify(sweep.grey(index)))[covered] for index in frames])
    patches = patches.reshape(len(patches), grid.size[0] * grid.size[1])
    # Where much of a patch is clipped to black, its moments are no longer the speckle's.
    clipped = (patches == patches.min(axis=1, keepdims=True)).mean(axis=1)
    patches = patches[clipped < thresholds.MOST_CLIPPED]
    if not len(patches):
        raise InputError("The frames show no speckle. Check the coupling and raise the gain.")
    return estimate_compression(np.random.default_rng(0).permutation(patches)[:_COMPRESSION_PATCHES])


@dataclass(frozen=True, eq=False)
class Measurements:
    """NaN marks what was not measured: a flat or hidden patch, or a pair too far apart."""

    correlations: Array  # (lags, frames, patches)
    features: Array  # (frames, patches, 4)


def measure(
    sweep: Sweep,
    frames: Array,
    grid: PatchGrid,
    compression: float,
    in_plane: Array,
    lags: Sequence[int],
    *,
    down_to: float,
    first_lag: int = 1,
    progress: Progress | None = None,
) -> Measurements:
    """Correlate the squared envelopes of `frames` after undoing the (frames - 1, 3) `in_plane` steps.

    Each frame is compared at rising `lags` until none of its patches correlates above `down_to`.
    Frames closer than `first_lag` share echoes, which stay put while the tissue slides, so are not shifted.
    """
    count, covered = len(frames), covered_patches(grid, sweep)
    motion = np.concatenate([np.zeros((1, 3)), np.cumsum(in_plane, axis=0)])
    correlations = np.full((len(lags), count, len(grid)), np.nan, np.float32)
    features = np.empty((count, len(grid), 4), np.float32)

    def measure_block(start: int) -> None:
        stop = min(start + _FRAMES_AT_ONCE, count)
        images = np.empty((min(stop + lags[-1], count) - start, *grid.region.shape), np.float32)
        loaded = 0

        def load(end: int) -> int:
            for index in range(loaded, end):
                images[index] = decompress(
                    grid.region.rectify(sweep.grey(frames[start + index])), compression
                )
            return max(loaded, end)

        loaded = load(stop - start)
        patches = normalised_patches(grid, images[:loaded])[0]
        for index in range(start, stop):
            features[index] = patch_features(grid.cut(images[index - start]))
            features[index, ~covered | _under_colour(grid, sweep.colour_mask(frames[index]))] = np.nan
        live = np.arange(stop - start)
        for row, lag in enumerate(lags):
            live = live[live + lag < len(images)]
            if not len(live):
                break
            loaded = load(int(live[-1]) + lag + 1)
            first = start + live
            shifts = patch_shifts(grid, (motion[first + lag] - motion[first]) * (lag >= first_lag))
            values = correlate(grid, patches[live], images, live + lag, shifts).at(shifts)[0]
            correlations[row, first] = values
            if lag >= _LAGS_ALWAYS_MEASURED:
                live = live[((values > down_to) & np.isfinite(features[first, :, 0])).any(axis=1)]

    starts = range(0, count, _FRAMES_AT_ONCE)
    for done, _ in enumerate(thread_map(measure_block, starts), 1):
        stage(progress)(done / len(starts), "Correlating patches")
    blind = np.isnan(features.sum(axis=2))
    for row, lag in enumerate(lags):
        correlations[row, :-lag][blind[:-lag] | blind[lag:]] = np.nan
    reached = max(np.flatnonzero(np.isfinite(correlations).any(axis=(1, 2))), default=0)
    return Measurements(correlations[: reached + 1], features)


def _under_colour(grid: PatchGrid, overlay: Array | None) -> Array:
    if overlay is None:
        return np.zeros(len(grid), bool)
    return grid.cut(grid.region.rectify(overlay)).max(axis=(1, 2)) > 0
