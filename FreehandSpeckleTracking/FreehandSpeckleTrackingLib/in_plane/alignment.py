"""In-plane motion between frames, to a fraction of a pixel. A motion is (tx, ty, roll) of a step."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import fft

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import PairSystem, pair_sums
from FreehandSpeckleTrackingLib.in_plane.correlation import Profiles, correlate, normalised_patches
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import CONTRAST, SpeckleImages, bin_pixels
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress
from ImagePoseLib.runtime.threads import thread_map

_BLOCK_PIXELS = 400_000
_SEARCH_SIDE = 128  # binned pixels
_CLEAR_PEAK = 5.5  # standard deviations of the correlation between unrelated frames
_ACCELERATION = np.array([0.15, 0.08, 0.003])  # mm, mm and radians a frame, a frame
_LARGEST_STEP = np.array([2.0, 1.0, 0.03])


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of frames after alignment, as arrays `[first frame, lag, ...]`.

    motion, information: each pair's in-plane motion and its (3, 3) inverse covariance.
    correlation: each patch's; NaN where it left the image or the sweep has ended.
    curvature: of that correlation per pixel², down and across.
    echo: `[first frame, patch]`, about 1 where a patch is full of echoes and 0 where it has none.
    """

    motion: Array
    information: Array
    correlation: Array
    curvature: Array
    echo: Array


def search_motion(speckle: SpeckleImages, first: Array, second: Array) -> Array:
    """Each pair's shift as (m, 3) motion, by a wide search; 0 if there is no clear peak."""
    binning = (np.array(speckle.images.shape[1:]) > _SEARCH_SIDE) + 1
    shape = np.minimum(np.array(speckle.images.shape[1:]) // binning, _SEARCH_SIDE)
    top, left = (np.array(speckle.images.shape[1:]) - shape * binning) // 2
    middles = speckle.images[:, top : top + shape[0] * binning[0], left : left + shape[1] * binning[1]]
    size = tuple(fft.next_fast_len(side, real=True) for side in shape)
    down, across = (np.arange(-(side // 3), side // 3 + 1) for side in shape)
    # Of two like peaks, the nearer is the likelier.
    nearness = (1 - 0.3 * np.hypot(down[:, None] / down[-1], across / across[-1])).astype(np.float32)

    def search(start: int) -> Array:
        frames, ends = np.unique([first[start : start + 16], second[start : start + 16]], return_inverse=True)
        spectra = fft.rfft2(bin_pixels(middles[frames], tuple(binning)), size)[ends.reshape(2, -1)]
        surfaces = fft.irfft2(spectra[0].conj() * spectra[1], size)[:, down][:, :, across]
        inner = (surfaces * nearness)[:, 1:-1, 1:-1]
        rows, cols = (
            np.array(np.unravel_index(inner.reshape(len(inner), -1).argmax(axis=1), inner.shape[1:])) + 1
        )
        pair = np.arange(len(inner))
        peak = surfaces[pair, rows, cols]
        below = surfaces[pair, [rows - 1, rows], [cols, cols - 1]]
        above = surfaces[pair, [rows + 1, rows], [cols, cols + 1]]
        fraction = np.clip((above - below) / np.maximum(4 * peak - 2 * (above + below), 1e-9), -0.5, 0.5)
        clear = peak > _CLEAR_PEAK * 1.25 * np.abs(surfaces).mean(axis=(1, 2))
        return ((np.array([down[rows], across[cols]]) + fraction) * clear).T * binning

    shifts = np.concatenate([np.empty((0, 2)), *thread_map(search, range(0, len(first), 16))])
    per_mm = np.median(speckle.grid.shift_basis[..., :2], axis=0)
    return np.pad(np.linalg.solve(per_mm, shifts.T).T, ((0, 0), (0, 1)))


def match_pairs(
    speckle: SpeckleImages,
    frames: Array,
    lags: Sequence[int],
    guesses: Array,
    progress: Progress,
    *,
    rounds: int = 1,
    rigid: bool = True,
) -> Matches:
    """Align `frames[i]` with `frames[i + lag]`, from `guesses[i, lag]` that are right to about a pixel.

    Each further round cuts the patches anew, for motions that were further off. If not `rigid`, each
    patch's correlation is that of its own peak near the rigid motion.
    """
    grid, count = speckle.grid, len(guesses)
    size = max(_BLOCK_PIXELS // (len(grid) * grid.size[0] * grid.size[1]), 1)

    def match_block(start: int) -> Matches:
        first = np.arange(start, min(start + 4 * size, count))
        partners = first[:, None] + np.array(lags)
        motion = guesses[first]
        patches, echo = normalised_patches(grid, speckle.images[frames[first]])
        shape = (*partners.shape, len(grid), 2)
        profiles = Profiles(np.empty((*shape, 5), np.float32), np.empty(shape, np.intp))
        stale = np.ones(partners.shape, bool)
        for rounds_left in reversed(range(rounds)):
            shifts = patch_shifts(grid, motion)
            for part in (np.s_[i : i + size] for i in range(0, len(first), size)):
                for lag in np.flatnonzero(stale[part].any(axis=0)):
                    second = frames[np.minimum(partners[part, lag], len(frames) - 1)]
                    found = correlate(grid, patches[part], speckle.images, second, shifts[part, lag])
                    profiles.values[part, lag], profiles.offsets[part, lag] = found.values, found.offsets
            profiles.values[partners >= len(frames)] = np.nan
            change, information = _refine(grid, profiles, shifts)
            furthest = np.abs(patch_shifts(grid, change)).max(axis=(2, 3))
            stale = furthest > (0.2 if rounds_left else np.inf)
            # The last change must stay where the profiles can be read.
            motion = motion + change / np.maximum(furthest / (1.5 if rounds_left else 0.5), 1)[..., None]
            if not stale.any():
                break
        correlation, slope, curvature = profiles.at(patch_shifts(grid, motion))
        if not rigid:
            bend = np.maximum(-curvature, 0.03)
            to_peak = np.clip(slope / bend, -1.5, 1.5)
            correlation += (to_peak * (slope - bend * to_peak / 2)).sum(axis=-1)
        return Matches(motion, information, correlation, curvature, echo / CONTRAST)

    blocks = []
    for block in thread_map(match_block, range(0, count, 4 * size)):
        blocks.append(block)
        progress(min(len(blocks) * 4 * size / count, 1), "Comparing frames")
    return Matches(
        *(np.concatenate([getattr(block, part.name) for block in blocks]) for part in fields(Matches))
    )


def fuse_motion(motion: Array, information: Array, lags: Sequence[int], durations: Array) -> Array:
    """The (n - 1, 3) steps that best explain the pairs' motions. Pairs that disagree count less."""
    steps = np.zeros((len(durations), 3))
    for attempt in range(3):
        misfit = motion - pair_sums(steps, lags)
        pulls = (information @ misfit[..., None])[..., 0]
        trust = 1 / (1 + (pulls * misfit).sum(axis=-1) / 25 * (attempt > 0))
        system = PairSystem(len(steps), lags)
        system.add_pairs(information * trust[..., None, None], pulls * trust[..., None])
        system.add_steps((_LARGEST_STEP * durations[:, None]) ** -2, -steps)
        system.add_smoothness(steps, durations, _ACCELERATION)
        steps = steps + system.solve()[0]
    return steps


def patch_shifts(grid: PatchGrid, motion: Array) -> Array:
    """(..., q, 2): pixels by which each patch's content moves under (..., 3) motion."""
    return (motion @ grid.shift_basis.reshape(-1, 3).T).reshape(*motion.shape[:-1], len(grid), 2)


def _refine(grid: PatchGrid, profiles: Profiles, shifts: Array) -> tuple[Array, Array]:
    """One Newton step towards the rigid motion of greatest correlation, and that motion's information."""
    correlation, slope, curvature = profiles.at(shifts)
    seen = np.isfinite(correlation)[..., None]
    correlation = np.where(seen, np.clip(correlation[..., None], 0, 1), 0)
    slope, bend = np.where(seen, slope, 0), np.where(seen, -curvature, 0)
    bend = np.maximum(bend, 0.5 * np.maximum(bend, 0).mean(axis=-2, keepdims=True)) + 1e-6
    # Variance of a patch's shift in pixels², plus a little for tissue that does not move as one.
    variance = (1.01 - correlation**2) / (grid.grains * bend * correlation + 1e-9) + 0.002
    misfit = np.clip(slope / bend, -1, 1)
    scale = variance + np.median(misfit**2, axis=-2, keepdims=True)
    weights = 1 / (variance * (1 + (misfit**2 / scale).sum(axis=-1, keepdims=True) / 6))
    basis = grid.shift_basis.reshape(-1, 3)
    weights, misfit = (part.reshape(*shifts.shape[:-2], -1) for part in (weights, misfit))
    information = (weights @ (basis[:, :, None] * basis[:, None]).reshape(-1, 9)).reshape(
        *shifts.shape[:-2], 3, 3
    )
    damped = information + np.diag(_LARGEST_STEP**-2)
    return np.linalg.solve(damped, ((weights * misfit) @ basis)[..., None])[..., 0], information
