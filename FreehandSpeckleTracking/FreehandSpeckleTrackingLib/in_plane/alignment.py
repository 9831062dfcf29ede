"""In-plane motion between frames, to a fraction of a pixel. A motion is (tx, ty, roll) of a step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane import thresholds
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import PairSystem, pair_sums
from FreehandSpeckleTrackingLib.in_plane.correlation import Profiles, correlate, normalised_patches
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import CONTRAST
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.threads import thread_map

_BLOCK_PIXELS = 400_000


class Matches(NamedTuple):
    """Pairs of frames after alignment, as arrays `[frame, partner, ...]`.

    motion, information: each pair's in-plane motion and its (3, 3) inverse covariance.
    correlation: each patch's; NaN where it left the image or there is no partner.
    curvature: of that correlation per pixel², down and across.
    echo: `[frame, patch]`, about 1 where a patch is full of echoes and 0 where it has none.
    """

    motion: Array
    information: Array
    correlation: Array
    curvature: Array
    echo: Array


def match_patches(
    grid: PatchGrid, images: Array, frames: Array, partners: Array, guesses: Array, rounds: int = 1
) -> Matches:
    """Align `images[frames[i]]` with each `images[partners[i, j]]`; a partner of -1 is none.

    `guesses[i, j]` are right to about a pixel. Each further round cuts the patches anew, for motions that
    were further off.
    """
    size = max(_BLOCK_PIXELS // (len(grid) * grid.size[0] * grid.size[1]), 1)

    def match_block(block: slice) -> Matches:
        motion, others = guesses[block], partners[block]
        patches, echo = normalised_patches(grid, images[frames[block]])
        shape = (*others.shape, len(grid), 2)
        profiles = Profiles(np.full((*shape, 5), np.nan, np.float32), np.zeros(shape, np.intp))
        stale = others >= 0
        for rounds_left in reversed(range(rounds)):
            shifts = patch_shifts(grid, motion)
            for lag, chosen in enumerate(stale.T):
                for start in range(0, len(chosen), size):
                    if chosen[part := np.s_[start : start + size]].any():
                        found = correlate(grid, patches[part], images, others[part, lag], shifts[part, lag])
                        at = start + np.flatnonzero(chosen[part]), lag
                        profiles.values[at] = found.values[chosen[part]]
                        profiles.offsets[at] = found.offsets[chosen[part]]
            change, information = _refine(grid, profiles, shifts)
            furthest = np.abs(patch_shifts(grid, change)).max(axis=(2, 3))
            # The last change must stay where the profiles can be read.
            change /= np.maximum(furthest / (1.5 if rounds_left else 0.5), 1)[..., None]
            motion = motion + change * stale[..., None]
            stale &= furthest > thresholds.SETTLED_SHIFT
            if not stale.any():
                break
        correlation, _, curvature = profiles.at(patch_shifts(grid, motion))
        return Matches(motion, information, correlation, curvature, echo / CONTRAST)

    length = min(4 * size, 16)
    blocks = thread_map(
        match_block, [np.s_[start : start + length] for start in range(0, len(frames), length)]
    )
    return Matches(*map(np.concatenate, zip(*blocks, strict=True)))


def fuse_motion(motion: Array, information: Array, lags: Sequence[int], durations: Array) -> Array:
    """The (n - 1, 3) steps that best explain the pairs' motions. Pairs that disagree count less."""
    steps = np.zeros((len(durations), 3))
    for attempt in range(3):
        misfit = motion - pair_sums(steps, lags)
        scores = (information @ misfit[..., None])[..., 0]
        trust = 1 / (1 + (scores * misfit).sum(axis=-1) / 25 * (attempt > 0))
        system = PairSystem(len(steps), lags)
        system.add_pairs(information * trust[..., None, None], scores * trust[..., None])
        system.add_steps((thresholds.LARGEST_STEP * durations[:, None]) ** -2, -steps)
        system.add_smoothness(steps, durations, thresholds.ACCELERATION)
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
    variance = (1.01 - correlation**2) / (grid.grains * bend * correlation + TINY) + 0.002
    misfit = np.clip(slope / bend, -1, 1)
    scale = variance + np.median(misfit**2, axis=-2, keepdims=True)
    weights = 1 / (variance * (1 + (misfit**2 / scale).sum(axis=-1, keepdims=True) / 6))
    basis = grid.shift_basis.reshape(-1, 3)
    weights, misfit = (part.reshape(*shifts.shape[:-2], -1) for part in (weights, misfit))
    information = (weights @ (basis[:, :, None] * basis[:, None]).reshape(-1, 9)).reshape(
        *shifts.shape[:-2], 3, 3
    )
    damped = information + np.diag(thresholds.LARGEST_STEP**-2)
    return np.linalg.solve(damped, ((weights * misfit) @ basis)[..., None])[..., 0], information
