"""Correlation between patches of two frames, at shifts of a fraction of a pixel."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import BORDER, PatchGrid
from ImagePoseLib.arrays import Array

_TAPS = 2 * BORDER + 1
_TO_POLYNOMIAL = np.linalg.inv(np.vander(np.arange(-BORDER, BORDER + 1.0), increasing=True)).astype(
    np.float32
)


@dataclass(frozen=True, eq=False)
class Profiles:
    """Each patch's correlation at five shifts down and five across, centred on whole-pixel `offsets`.

    values: (..., q, 2, 5). offsets: (..., q, 2).
    """

    values: Array
    offsets: Array

    def at(self, shifts: Array) -> tuple[Array, Array, Array]:
        """Correlation (..., q), and its slope and curvature (..., q, 2), at `shifts` in pixels.

        Correlation is NaN where a shift is over a pixel from the offset, as at the image's edge.
        """
        c0, c1, c2, c3, c4 = np.moveaxis(self.values @ _TO_POLYNOMIAL.T, -1, 0)
        remainder = (shifts - self.offsets).astype(np.float32)
        s = np.clip(remainder, -1, 1)
        rise = s * (c1 + s * (c2 + s * (c3 + s * c4)))
        slope = c1 + s * (2 * c2 + s * (3 * c3 + s * 4 * c4))
        curvature = 2 * c2 + s * (6 * c3 + s * 12 * c4)
        # A peak is a product of its two profiles; the 0.01 keeps that from dividing by mere noise.
        centre = c0[..., 0]
        product = rise[..., 0] * rise[..., 1] * centre / (centre * centre + 0.01)
        value = centre + rise[..., 0] + rise[..., 1] + product
        # A quartic flattens a sharp peak and pulls it to whole pixels. Both errors have a known leading term.
        sharpness = np.clip(-curvature / np.maximum(value, 0.2)[..., None], 0, 1.4)
        cubed, s2 = sharpness * sharpness * sharpness, s * s
        lost = 0.048 * cubed * s2 * (1 - s2) * (4 - s2)
        slope += 0.125 * value[..., None] * cubed * s * (1 - 4 * s2)
        value *= 1 + lost[..., 0] + lost[..., 1]
        within = s == remainder
        return np.where(within[..., 0] & within[..., 1], value, np.nan), slope, curvature


def normalised_patches(grid: PatchGrid, images: Array) -> tuple[Array, Array]:
    """Patches of (m, rows, cols) images in the form that `correlate` reads, and their standard deviations."""
    height, width = grid.size
    patches = sliding_window_view(images, grid.size, axis=(1, 2))[:, grid.corners[:, 0], grid.corners[:, 1]]
    padded = np.zeros((*patches.shape[:3], width + 2 * BORDER), np.float32)
    padded[..., :width] = patches
    flat = padded.reshape(*patches.shape[:2], -1)
    inside = _inside(height, width)
    flat -= (np.vecdot(flat, inside) / (height * width))[..., None] * inside
    norms = np.sqrt(np.vecdot(flat, flat) + TINY)
    flat /= norms[..., None]
    return flat[..., : -2 * BORDER], norms / (height * width) ** 0.5


def correlate(grid: PatchGrid, patches: Array, images: Array, partners: Array, shifts: Array) -> Profiles:
    """Correlate `patches[p]` with `images[partners[p]]`, in which their content has moved by `shifts[p]`.

    Rows are padded to the width of the search window, so each shift is one BLAS dot product.
    """
    height, width = grid.size
    stride = width + 2 * BORDER
    offsets = grid.reachable(shifts)
    starts = grid.corners + offsets - BORDER
    view = sliding_window_view(images, (height + 2 * BORDER, stride), axis=(1, 2))
    windows = view[partners[:, None], starts[..., 0], starts[..., 1]].astype(np.float32, copy=False)
    flat = windows.reshape(*windows.shape[:2], -1)
    products = np.empty((*flat.shape[:2], 2, _TAPS), np.float32)
    for axis, (first, hop) in enumerate([(BORDER, stride), (BORDER * stride, 1)]):
        shape, strides = (*flat.shape[:2], _TAPS, patches.shape[-1]), (*flat.strides[:2], 4 * hop, 4)
        np.vecdot(
            as_strided(flat[..., first:], shape, strides), patches[..., None, :], out=products[..., axis, :]
        )
    inside = _inside(height, width)
    sums = np.vecdot(flat[..., BORDER * stride + BORDER :][..., : len(inside)], inside)
    spread = _energies(windows) - (sums * sums / (height * width))[..., None, None]
    spread = np.maximum(spread, 1e-4 * spread[..., BORDER, None])
    return Profiles(products / np.sqrt(np.abs(spread) + TINY), offsets)


def _energies(windows: Array) -> Array:
    """(..., 2, 5): the sum of squares under the patch at each shift down and across."""
    middle_rows, middle_columns = windows[..., BORDER:-BORDER, :], windows[..., BORDER:-BORDER]
    across = np.einsum("...ij,...ij->...j", middle_rows, middle_rows) @ _covers(windows.shape[-1])
    # Shifting down changes only the rows at the two ends.
    ends = np.concatenate(
        [middle_columns[..., : 2 * BORDER, :], middle_columns[..., -2 * BORDER :, :]], axis=-2
    )
    down = np.einsum("...ij,...ij->...i", ends, ends) @ _covers(4 * BORDER)
    return np.stack([down + (across - down)[..., BORDER, None], across], axis=-2)


@cache
def _inside(height: int, width: int) -> Array:
    return np.tile(np.arange(width + 2 * BORDER) < width, height).astype(np.float32)


@cache
def _covers(length: int) -> Array:
    """(length, 5): which rows or columns of a search window lie under the patch at each shift."""
    from_start = np.arange(length)[:, None] - np.arange(_TAPS)
    return ((from_start >= 0) & (from_start < length - 2 * BORDER)).astype(np.float32)
