"""Frames reduced to one band of their texture, with even contrast and nothing where there is no echo."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import BORDER, PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.preprocessing import thresholds
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

CELL = 4  # pixels a side that share a gain
_MARGIN = 7  # pixels that the widest filter reads
CONTRAST = 24.0  # standard deviation of a filtered image where it has echoes; leaves room in 8 bits
_FILTER_REACH = 4  # pixels beside a caption or border that are left out of the speckle's size
_FEWEST_PIXELS = 100  # a side, after binning


def bin_pixels(images: Array, binning: tuple[int, int]) -> Array:
    """float32 means over blocks; pixels left over are dropped."""
    down, across = binning
    rows, cols = images.shape[-2] // down * down, images.shape[-1] // across * across
    images = images.astype(np.float32, copy=False)
    images = sum((images[..., i:rows:down, :] for i in range(1, down)), images[..., :rows:down, :])
    images = sum((images[..., i:cols:across] for i in range(1, across)), images[..., :cols:across])
    return images if down * across == 1 else images * np.float32(1 / (down * across))


def blur(images: Array, times: int = 1) -> Array:
    """Weights 1/4, 1/2, 1/4 along both axes, at the same size. Each time adds half a pixel² of variance."""
    return _binomial(_mirrored(images, times, (times, times)), 1, times) * np.float32(16.0**-times)


def split_bands(images: Array) -> tuple[Array, Array]:
    """The detail between about one and three pixels' width, and the brightness in each cell.

    Both are for the (n, rows, cols) images padded to whole cells. The brightness is smooth, so it is
    computed at half size.
    """
    after = [_MARGIN + 2 + -size % CELL for size in images.shape[1:]]
    smooth = _binomial(_mirrored(images, _MARGIN, after), 1)
    coarse = _binomial(_binomial(smooth[:, ::2, ::2], 1), 2) / 256
    detail = smooth[:, _MARGIN - 1 : -_MARGIN - 1, _MARGIN - 1 : -_MARGIN - 1]
    wide = np.empty((*coarse.shape[:2], detail.shape[2]), np.float32)
    wide[..., ::2], wide[..., 1::2] = coarse[..., :-1], (coarse[..., :-1] + coarse[..., 1:]) / 2
    detail[:, ::2] -= wide[:, :-1]
    detail[:, 1::2] -= (wide[:, :-1] + wide[:, 1:]) / 2
    return detail, coarse[:, 1::2, 1::2] / 16


def feather(cells: Array) -> Array:
    """A value for each column from one for each cell, with no hard edge to pass for sharp speckle."""
    columns = np.concatenate([cells[..., :1], cells, cells[..., -1:]], axis=2).repeat(CELL, axis=2)
    for hop in (1, 1, 2, 4):
        columns = columns[..., hop:] + columns[..., :-hop]
    return columns / 16


def _mirrored(images: Array, before: int, after: Sequence[int]) -> Array:
    """(n, rows, cols) images with their edges mirrored outwards; `np.pad` takes as long as the filter."""
    count, rows, cols = images.shape
    padded = np.empty((count, before + rows + after[0], before + cols + after[1]), images.dtype)
    middle = padded[:, before : before + rows]
    middle[..., before : before + cols] = images
    middle[..., :before] = images[..., :before][..., ::-1]
    middle[..., before + cols :] = images[..., ::-1][..., : after[1]]
    padded[:, :before] = middle[:, :before][:, ::-1]
    padded[:, before + rows :] = middle[:, ::-1][:, : after[0]]
    return padded


def _binomial(images: Array, hop: int, times: int = 1) -> Array:
    """Weights 1, 2, 1, `hop` pixels apart along both axes, where they all fit."""
    count, rows, cols = images.shape
    flat = images.reshape(count, -1)  # sums along one long row run faster; what wraps round is cut off
    for offset in (hop, hop, hop * cols, hop * cols) * times:
        flat = flat[:, offset:] + flat[:, :-offset]
    return as_strided(
        flat,
        (count, rows - 2 * hop * times, cols - 2 * hop * times),
        (flat.strides[0], cols * flat.itemsize, flat.itemsize),
    )


def speckle_grid(region: Region, binning: tuple[int, int]) -> PatchGrid:
    area = np.prod(np.array(region.shape) // binning - 2 * BORDER)
    side = int(np.clip(np.sqrt(max(area, 0) / thresholds.SPECKLE_PATCHES), *thresholds.PATCH_SIDES))
    return PatchGrid.covering(region, (side, side), thresholds.SPECKLE_PATCHES, binning)


def speckle_binning(sweep: Sweep, region: Region) -> tuple[int, int]:
    """The coarsest binning of this region's beam space that still resolves the sweep's speckle."""
    valid = ndimage.binary_erosion(region.covered_by(sweep.region), iterations=_FILTER_REACH)
    chosen = np.linspace(0, len(sweep) - 1, 4, dtype=int)
    images = blur(np.stack([region.rectify(sweep.grey(index)) for index in chosen]))
    grains = []
    for axis in (1, 2):
        # The spread of the slope over that of the bend hardly feels anatomy; √3 makes it a Gaussian's width.
        slope = np.diff(images, axis=axis, append=0)
        bend = np.diff(slope, axis=axis, prepend=0)
        grains.append(np.sqrt(3) * np.abs(slope[:, valid]).sum() / max(np.abs(bend[:, valid]).sum(), TINY))
    coarsest = np.maximum(np.array(region.shape) // _FEWEST_PIXELS, 1)
    down, across = np.clip(np.array(grains) / thresholds.WIDEST_GRAIN + 0.5, 1, coarsest)
    return int(down), int(across)


def clear_cells(unusable: Array, binning: tuple[int, int]) -> Array:
    """The cells that the filter can fill without feeling an unusable beam-space pixel."""
    touched = bin_pixels(unusable, binning) > 0
    touched = np.pad(touched, [(0, -size % CELL) for size in touched.shape], mode="edge")
    return ~ndimage.maximum_filter(bin_pixels(touched, (CELL, CELL)) > 0, (3, 5))


def echo_weights(brightness: Array, tissue: Array) -> Array:
    """1 where n images are about as bright as each one's `tissue`, and 0 in shadow, gel and fluid."""
    share = brightness / np.maximum(tissue, TINY)[:, None, None].astype(np.float32)
    return np.clip((share - thresholds.DARK) / (thresholds.BRIGHT - thresholds.DARK), 0, 1)


def filter_speckle(echoes: Array, usable: Array) -> Array:
    """8-bit detail of even contrast, from binned (n, rows, cols) images and each one's usable cells."""
    detail, brightness = split_bands(echoes)
    energy = blur(bin_pixels(np.square(detail[:, ::2, ::2]), (CELL // 2, CELL // 2)) * usable)
    ranked = np.sort((brightness[:, ::3, ::3] * usable[:, ::3, ::3]).reshape(len(echoes), -1))
    usual, brightest = (ranked[:, int(share * ranked.shape[1])] for share in thresholds.TISSUE_QUANTILES)
    echo = echo_weights(brightness, np.maximum(usual, brightest / 2))
    floor = thresholds.SPECKLE_ENERGY_FLOOR * energy.mean(axis=(1, 2), keepdims=True)
    gain = CONTRAST * echo * usable / np.sqrt(energy + floor + TINY)
    even = detail.reshape(len(detail), -1, CELL, detail.shape[2]) * feather(gain)[:, :, None]
    even = np.clip(even, -127, 127, out=even).astype(np.int8).reshape(detail.shape)
    return even[:, : echoes.shape[1], : echoes.shape[2]]
