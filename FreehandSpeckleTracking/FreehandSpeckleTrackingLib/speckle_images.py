"""Frames reduced to one band of their texture, with even contrast and nothing where there is no echo."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.patches import BORDER, PatchGrid
from FreehandSpeckleTrackingLib.region import Region
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress
from ImagePoseLib.threads import thread_map

CONTRAST = 24.0  # standard deviation of a filtered image where it has echoes; leaves room in 8 bits
_PATCHES = 90
_PATCH_SIDES = (12, 32)
_CELL = 4  # pixels that share a gain
_FILTER_REACH = 4  # pixels from a caption or border at which the filter no longer feels it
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


def speckle_binning(sweep: Sweep, region: Region) -> tuple[int, int]:
    """The coarsest binning that still resolves this sweep's speckle."""
    valid = ndimage.binary_erosion(region.covered_by(sweep.region), iterations=_FILTER_REACH)
    images = np.stack([_beam_image(sweep, region, i) for i in np.linspace(0, len(sweep) - 1, 4, dtype=int)])
    images = blur(images, 1)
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
    """Filter these frames, undoing a running average that gave the previous frame the weight `persistence`."""
    region, binning = grid.region, grid.binning
    valid = _clear_of(~region.covered_by(sweep.region), binning)

    def binned(indices: Array) -> Array:
        return np.stack([bin_pixels(_beam_image(sweep, region, index), binning) for index in indices])

    sample = blur(binned(frames[np.linspace(0, len(frames) - 1, 8, dtype=int)]), 1)
    black, tissue = np.percentile(sample[:, valid][:, ::7], (0, 70)) if valid.any() else (0, 0)
    black = 0 if 0 <= black < tissue * 0.8 else black - (tissue - black)  # speckle alone never reaches black
    images = np.empty((len(frames), *valid.shape), np.int8)

    def filter_block(block: slice) -> None:
        indices = frames[block]
        if persistence:
            shown = binned(np.concatenate([np.maximum(indices[:1] - 1, 0), indices]))
            echoes = (shown[1:] - np.float32(persistence) * shown[:-1]) / np.float32(1 - persistence)
        else:
            echoes = binned(indices)
        weights = np.repeat(valid[None], len(indices), axis=0)
        for weight, index in zip(weights, indices, strict=True):
            if (overlay := sweep.colour_mask(index)) is not None:
                weight &= _clear_of(region.rectify(overlay) > 0, binning)
        images[block] = _even_texture(echoes, weights, float(black), float(tissue))

    size = max(_BLOCK_PIXELS // valid.size, 1)
    blocks = [slice(start, start + size) for start in range(0, len(frames), size)]
    for done, _ in enumerate(thread_map(filter_block, blocks)):
        progress(done / len(blocks), "Filtering frames")
    return SpeckleImages(images, grid)


def bin_pixels(images: Array, binning: tuple[int, int]) -> Array:
    """float32 means over blocks of the last two axes; pixels left over are dropped."""
    down, across = binning
    rows, cols = images.shape[-2] // down * down, images.shape[-1] // across * across
    images = images.astype(np.float32, copy=False)
    images = sum((images[..., i:rows:down, :] for i in range(1, down)), images[..., :rows:down, :])
    images = sum((images[..., i:cols:across] for i in range(1, across)), images[..., :cols:across])
    return images if down * across == 1 else images * np.float32(1 / (down * across))


def blur(images: Array, hop: int) -> Array:
    """Weights 1/4, 1/2, 1/4, `hop` pixels apart along each of the last two axes."""
    for axis in (-2, -1):
        blurred = images + images
        source, target = np.moveaxis(images, axis, 0), np.moveaxis(blurred, axis, 0)
        target[hop:] += source[:-hop]
        target[:-hop] += source[hop:]
        target[:hop] += source[:hop]
        target[-hop:] += source[-hop:]
        images = blurred
    images *= np.float32(1 / 16)
    return images


def _beam_image(sweep: Sweep, region: Region, index: int) -> Array:
    image = region.rectify(sweep.grey(index))
    return np.nan_to_num(image, copy=False, posinf=0, neginf=0) if sweep.frames.dtype.kind == "f" else image


def _clear_of(unusable: Array, binning: tuple[int, int]) -> Array:
    return ~ndimage.maximum_filter(bin_pixels(unusable, binning) > 0, 2 * _FILTER_REACH + 1)


def _even_texture(echoes: Array, weights: Array, black: float, tissue: float) -> Array:
    smooth = blur(echoes, 1)
    texture = smooth - blur(blur(smooth, 2), 4)
    texture *= weights
    energy = blur(bin_pixels(texture * texture, (_CELL, _CELL)), 1)
    brightness = (blur(bin_pixels(smooth[:, ::2, ::2], (_CELL // 2, _CELL // 2)), 1) - black) / max(
        tissue - black, 1e-20
    )
    echo = np.clip((brightness[:, : energy.shape[1], : energy.shape[2]] - _DARK) / (_BRIGHT - _DARK), 0, 1)
    # A floor under the energy keeps faint noise faint.
    gain = CONTRAST * echo / np.sqrt(energy + 0.15 * energy.mean(axis=(1, 2), keepdims=True) + 1e-30)
    rows, cols = (
        np.minimum(np.arange(size) // _CELL, cells - 1)
        for size, cells in zip(texture.shape[1:], gain.shape[1:], strict=True)
    )
    texture *= gain.take(cols, axis=2).take(rows, axis=1)
    return np.rint(np.clip(texture, -127, 127, out=texture), out=texture)
