"""Frames reduced to one band of their texture, with even contrast and nothing where there is no echo."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.patch_grid import BORDER, PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress
from ImagePoseLib.runtime.threads import thread_map

CELL = 4  # pixels a side that share a gain
_MARGIN = 7  # pixels that the widest filter reads


def bin_pixels(images: Array, binning: tuple[int, int]) -> Array:
    """float32 means over blocks; pixels left over are dropped."""
    down, across = binning
    rows, cols = images.shape[-2] // down * down, images.shape[-1] // across * across
    images = images.astype(np.float32, copy=False)
    images = sum((images[..., i:rows:down, :] for i in range(1, down)), images[..., :rows:down, :])
    images = sum((images[..., i:cols:across] for i in range(1, across)), images[..., :cols:across])
    return images if down * across == 1 else images * np.float32(1 / (down * across))


def blur(images: Array) -> Array:
    """Weights 1/4, 1/2, 1/4 along both axes, at the same size."""
    return _binomial(np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge"), 1) / 16


def split_bands(images: Array) -> tuple[Array, Array]:
    """The detail between about one and three pixels' width, and the brightness in each cell.

    Both are for the (n, rows, cols) images padded to whole cells. The brightness is smooth, so it is
    computed at half size.
    """
    padding = [(_MARGIN, _MARGIN + 2 + -size % CELL) for size in images.shape[1:]]
    smooth = _binomial(np.pad(images, [(0, 0), *padding], mode="symmetric"), 1)
    coarse = _binomial(_binomial(smooth[:, ::2, ::2], 1), 2) / 256
    detail = smooth[:, _MARGIN - 1 : -_MARGIN - 1, _MARGIN - 1 : -_MARGIN - 1]
    wide = np.empty((*coarse.shape[:2], detail.shape[2]), np.float32)
    wide[..., ::2], wide[..., 1::2] = coarse[..., :-1], (coarse[..., :-1] + coarse[..., 1:]) / 2
    detail[:, ::2] -= wide[:, :-1]
    detail[:, 1::2] -= (wide[:, :-1] + wide[:, 1:]) / 2
    return detail, coarse[:, 1::2, 1::2] / 16


def feather(cells: Array) -> Array:
    """A value for each column from one for each cell, with no hard edge to pass for sharp speckle."""
    columns = np.pad(cells, ((0, 0), (0, 0), (1, 1)), mode="edge").repeat(CELL, axis=2)
    for hop in (1, 1, 2, 4):
        columns = columns[..., hop:] + columns[..., :-hop]
    return columns / 16


def _binomial(images: Array, hop: int) -> Array:
    """Weights 1, 2, 1, `hop` pixels apart along both axes, where they all fit."""
    count, rows, cols = images.shape
    flat = images.reshape(count, -1)  # sums along one long row run faster; what wraps round is cut off
    for offset in (hop, hop, hop * cols, hop * cols):
        flat = flat[:, offset:] + flat[:, :-offset]
    return as_strided(
        flat, (count, rows - 2 * hop, cols - 2 * hop), (flat.strides[0], cols * flat.itemsize, flat.itemsize)
    )


CONTRAST = 24.0  # standard deviation of a filtered image where it has echoes; leaves room in 8 bits
_PATCHES = 90
_PATCH_SIDES = (12, 27)
_FILTER_REACH = 4  # pixels beside a caption or border that are left out of the speckle's size
_DARK, _BRIGHT = 0.25, 0.6  # shares of the tissue's brightness between which a cell gains its full weight
_WIDEST_GRAIN = 2.2  # pixels; wider speckle loses nothing by binning
_BLOCK_PIXELS = 200_000


@dataclass(frozen=True, eq=False)
class SpeckleImages:
    """`images[n, rows, cols]` are 8-bit and binned as `grid` is."""

    images: Array
    grid: PatchGrid


def speckle_grid(region: Region, binning: tuple[int, int]) -> PatchGrid:
    area = np.prod(np.array(region.shape) // binning - 2 * BORDER)
    side = int(np.clip(np.sqrt(max(area, 0) / _PATCHES), *_PATCH_SIDES))
    return PatchGrid.covering(region, (side, side), _PATCHES, binning)


def speckle_binning(sweep: Sweep) -> tuple[int, int]:
    """The coarsest binning that still resolves this sweep's speckle."""
    region = sweep.region
    valid = ndimage.binary_erosion(region.valid, iterations=_FILTER_REACH)
    images = np.stack([_beam_image(sweep, region, i) for i in np.linspace(0, len(sweep) - 1, 4, dtype=int)])
    images = blur(images)
    grains = []
    for axis in (1, 2):
        # The spread of the slope over that of the bend hardly feels anatomy; √3 makes it a Gaussian's width.
        slope = np.diff(images, axis=axis, append=0)
        bend = np.diff(slope, axis=axis, prepend=0)
        grains.append(np.sqrt(3) * np.abs(slope[:, valid]).sum() / max(np.abs(bend[:, valid]).sum(), 1e-9))
    down, across = np.clip(
        np.array(grains) / _WIDEST_GRAIN + 0.5, 1, np.maximum(np.array(region.shape) // 100, 1)
    )
    return int(down), int(across)


def speckle_images(
    sweep: Sweep, grid: PatchGrid, frames: Array, persistence: float, progress: Progress
) -> SpeckleImages:
    """Filter these frames, undoing a running average with the weight `persistence` on the past."""
    region, binning = grid.region, grid.binning
    valid = _clear_cells(~region.covered_by(sweep.region), binning)

    def binned(indices: Array) -> Array:
        return np.stack([bin_pixels(_beam_image(sweep, region, index), binning) for index in indices])

    sample = binned(frames[np.linspace(0, len(frames) - 1, 6, dtype=int)])
    tissue = float(np.quantile(split_bands(sample)[1][:, valid], 0.7)) if valid.any() else 0.0
    black = min(float(sample.min()), 0.0)
    images = np.empty((len(frames), *sample.shape[1:]), np.int8)

    def filter_block(block: slice) -> None:
        indices = frames[block]
        if persistence:
            shown = binned(np.concatenate([np.maximum(indices[:1] - 1, 0), indices]))
            echoes = (shown[1:] - np.float32(persistence) * shown[:-1]) / np.float32(1 - persistence)
        else:
            echoes = binned(indices)
        usable = np.repeat(valid[None], len(indices), axis=0)
        for cells, index in zip(usable, indices, strict=True):
            if (overlay := sweep.colour_mask(index)) is not None:
                cells &= _clear_cells(region.rectify(overlay) > 0, binning)
        images[block] = _even_texture(echoes, usable, black, tissue)

    size = max(_BLOCK_PIXELS // images[0].size, 1)
    blocks = [slice(start, start + size) for start in range(0, len(frames), size)]
    for done, _ in enumerate(thread_map(filter_block, blocks)):
        progress(done / len(blocks), "Filtering frames")
    return SpeckleImages(images, grid)


def _beam_image(sweep: Sweep, region: Region, index: int) -> Array:
    image = region.rectify(sweep.grey(index))
    return np.nan_to_num(image, copy=False, posinf=0, neginf=0) if sweep.frames.dtype.kind == "f" else image


def _clear_cells(unusable: Array, binning: tuple[int, int]) -> Array:
    """The cells that the filter can fill without feeling an unusable beam-space pixel."""
    touched = bin_pixels(unusable, binning) > 0
    touched = np.pad(touched, [(0, -size % CELL) for size in touched.shape], mode="edge")
    return ~ndimage.maximum_filter(bin_pixels(touched, (CELL, CELL)) > 0, (3, 5))


def _even_texture(echoes: Array, usable: Array, black: float, tissue: float) -> Array:
    detail, brightness = split_bands(echoes)
    energy = blur(bin_pixels(np.square(detail[:, ::2, ::2]), (CELL // 2, CELL // 2)) * usable)
    echo = np.clip(((brightness - black) / max(tissue - black, 1e-20) - _DARK) / (_BRIGHT - _DARK), 0, 1)
    # A floor under the energy keeps faint noise faint.
    gain = CONTRAST * echo * usable / np.sqrt(energy + 0.15 * energy.mean(axis=(1, 2), keepdims=True) + 1e-30)
    even = detail.reshape(len(detail), -1, CELL, detail.shape[2]) * feather(gain)[:, :, None]
    return np.clip(even, -127, 127, out=even).reshape(detail.shape)[:, : echoes.shape[1], : echoes.shape[2]]
