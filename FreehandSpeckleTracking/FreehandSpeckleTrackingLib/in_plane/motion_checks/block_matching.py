"""Block matching between a reference frame and others, with each block free to move by itself."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import bin_pixels
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

LAYOUT = len(thresholds.BLOCK_DEPTHS), thresholds.BLOCKS_ACROSS

_IMAGE_SIDE = 170  # binned pixels, about; so the export's resolution does not matter
_BLOCK, _REACH = 16, 4  # binned pixels: a block's side, and how far it is sought each way
_WINDOW, _SHIFTS = _BLOCK + 2 * _REACH, 2 * _REACH + 1
_COVERS = ((np.arange(_WINDOW) - np.arange(_SHIFTS)[:, None]) // _BLOCK == 0).astype(np.float32)
_FILTER_REACH = 4


class Reference(NamedTuple):
    """A frame's blocks: their spectra, and whether each holds echoes."""

    spectra: Array
    has_echoes: Array


class Match(NamedTuple):
    """Of each block: its peak correlation, the (x, y) mm to that peak, and the peak's sharpness.

    sharpness: the log correlation lost per mm² of a shift along x and along y.
    """

    correlation: Array
    shift: Array
    sharpness: Array


class BlockMatcher:
    """`centres` are the blocks' (x, y) frame mm, row by row. A row is at one depth, a column on one beam."""

    def __init__(self, sweep: Sweep) -> None:
        region, self._sweep = sweep.region, sweep
        mask = region.mask[region.crop]
        down, across = (max(round(side / _IMAGE_SIDE), 1) for side in mask.shape)
        self._binning = down, across
        self._pixel = np.multiply(region.spacing, (across, down))
        inside = np.isclose(bin_pixels(mask, self._binning), 1)
        self._inside = ndimage.minimum_filter(inside, 2 * _FILTER_REACH + 1).astype(np.float32)
        depths, beams = np.array(thresholds.BLOCK_DEPTHS)[:, None], (np.arange(LAYOUT[1]) + 0.5) / LAYOUT[1]
        self.centres = region.to_mm(depths * region.shape[0], beams * region.shape[1]).reshape(-1, 2)
        from_corner = self.centres - np.multiply(region.box[:2], region.spacing)
        self._corners = np.rint(from_corner / self._pixel - _BLOCK / 2).astype(int)
        self._covered = _cut(self._inside, self._corners, _BLOCK).mean(axis=(1, 2)) > 0.5

    def reference(self, index: int) -> Reference:
        blocks = _cut(self._texture(index), self._corners, _BLOCK)
        contrast = np.linalg.norm(blocks, axis=(1, 2))
        spectra = fft.rfft2(blocks / (contrast[:, None, None] + TINY), (_WINDOW, _WINDOW)).conj()
        return Reference(
            spectra, self._covered & (contrast > thresholds.LEAST_CONTRAST * np.quantile(contrast, 0.8))
        )

    def match(self, reference: Reference, index: int, guess: Array) -> Match:
        """Seek each block in frame `index`, around the (x, y) mm of its `guess`."""
        offsets = np.rint(guess / self._pixel).astype(int) - _REACH
        windows = _cut(self._texture(index), self._corners + offsets, _WINDOW)
        spectra = fft.ifft(reference.spectra * fft.rfft2(windows), axis=1, overwrite_x=True)[:, :_SHIFTS]
        energy = _COVERS @ (windows * windows) @ _COVERS.T
        # The floor keeps a nearly blank window from matching by chance.
        surfaces = fft.irfft(spectra, _WINDOW)[..., :_SHIFTS] / np.sqrt(energy + energy.mean() / 1000 + TINY)
        inner, block = surfaces[:, 1:-1, 1:-1], np.arange(len(surfaces))
        y, x = np.array(np.unravel_index(inner.reshape(len(inner), -1).argmax(axis=1), inner.shape[1:])) + 1
        peak = np.maximum(surfaces[block, y, x], thresholds.CHANCE / 10)
        before, after = surfaces[block, [y, y - 1], [x - 1, x]], surfaces[block, [y, y + 1], [x + 1, x]]
        # The peak of band-passed texture is shaped like a cosine, which three samples determine.
        pitch = np.arccos(np.clip((before + after) / (2 * peak), -0.3, 0.98))
        phase = np.clip(np.arctan2(after - before, 2 * np.sin(pitch) * peak), -pitch / 2, pitch / 2)
        return Match(
            np.minimum(peak / np.cos(phase).prod(axis=0), 1),
            (offsets + (np.array([x, y]) + phase / pitch).T) * self._pixel,
            (pitch.T / self._pixel) ** 2 / 2,
        )

    def _texture(self, index: int) -> Array:
        """A frame band-passed along both axes, which removes layers and the edges of shadows."""
        image = np.pad(
            bin_pixels(self._sweep.grey(index)[self._sweep.region.crop], self._binning),
            _FILTER_REACH,
            "reflect",
        )
        for _ in range(2):
            smooth = image[1:] + image[:-1]
            smooth = smooth[1:] + smooth[:-1]
            image = (2 * smooth[3:-3] - smooth[:-6] - smooth[6:]).T
        return image * self._inside


def _cut(image: Array, corners: Array, side: int) -> Array:
    """Squares of the image from their (x, y) `corners`; 0 beyond its edges."""
    padded = np.pad(image, side)
    x, y = np.clip(corners + side, 0, image.shape[::-1] + np.array(side)).T
    return sliding_window_view(padded, (side, side))[y, x]
