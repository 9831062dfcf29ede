"""Reduces frames to about the voxel size, which is what makes compounding cheap."""

import math

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.compounding.grid import bin_size
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_PATCHED_DEPTH = 1.0  # mm; an empty tunnel behind a ruler mark would look like a vessel


class Binner:
    """Makes complex images: the imaginary part is the share of a bin that holds echoes.

    The real part is the bin's maximum, or its mean times that share, so that one
    interpolation and one sum carry both a value and its weight. A rim of zeros surrounds the image.
    """

    def __init__(self, sweep: Sweep, voxel_size: float, maximum: bool) -> None:
        region = sweep.region
        self._sweep, self._maximum, self._crop = sweep, maximum, region.crop
        self._size = bin_size(region, voxel_size)
        self._mask = region.mask[region.crop]
        self._is_whole = bool(self._mask.all())
        self._bins = tuple(
            math.ceil(n / size) for n, size in zip(self._mask.shape, self._size[::-1], strict=True)
        )
        self._share = self._share_of(self._mask)
        self.lowest = min(0, sweep.grey(0).min())
        self.shape = self._bins[0] + 2, self._bins[1] + 2
        pitch = np.multiply(self._size, region.spacing)
        self.bins_to_mm = np.diag([*pitch, 1.0, 1.0])
        self.bins_to_mm[:2, 3] = (np.array(region.box[:2]) - 0.5) * region.spacing - pitch / 2
        self._hidden, self._stand_ins = self._find_patches(region.drawn_on[region.crop], pitch)

    def merge(self, indices: Array) -> Array:
        """One image from frames that lie in the same place."""
        combine = np.maximum if self._maximum else np.add
        blank = np.float32(-np.inf if self._maximum and self._sweep.frames.dtype.kind != "u" else 0)
        rows = np.full((self._bins[0], self._mask.shape[1]), blank, np.float32)
        share = self._share.copy()
        for index in indices:
            grey, colour = self._sweep.grey(index)[self._crop], self._sweep.colour_mask(index)
            mask = self._mask
            if colour is not None:
                mask = mask & ~colour[self._crop]
                share -= self._share_of(self._mask & ~mask) / len(indices)
            if colour is not None or not self._is_whole:
                grey = np.where(mask, grey, blank) if blank else grey * mask
            _fold(combine, grey, rows, self._size[1])
        values = np.full(self._bins, blank, np.float32)
        _fold(combine, rows.T, values.T, self._size[0])
        image = np.zeros(self.shape, np.complex64)
        inner = image[1:-1, 1:-1]
        inner.real = values if self._maximum else values / (len(indices) * math.prod(self._size))
        inner.imag = share
        inner[self._hidden] = inner[self._stand_ins]
        return image

    def _share_of(self, mask: Array) -> Array:
        rows, counts = np.zeros((self._bins[0], mask.shape[1]), np.float32), np.zeros(self._bins, np.float32)
        _fold(np.add, mask, rows, self._size[1])
        _fold(np.add, rows.T, counts.T, self._size[0])
        return counts / math.prod(self._size)

    def _find_patches(self, drawn_on: Array, pitch: Array) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """The bins under small graphics, and the nearest bins with echoes."""
        hidden, clear = self._share_of(drawn_on) > 0, self._share > 0.99
        if not hidden.any() or not clear.any():
            nowhere = np.nonzero(hidden & clear)
            return nowhere, nowhere
        distance, nearest = ndimage.distance_transform_edt(~clear, pitch[::-1], return_indices=True)
        hidden &= (self._share < 0.75) & (distance <= _PATCHED_DEPTH)
        return np.nonzero(hidden), tuple(nearest[:, hidden])


def _fold(combine: np.ufunc, image: Array, into: Array, factor: int) -> None:
    """Combine each `factor` rows of `image` into one row of `into`."""
    for offset in range(min(factor, len(image))):
        rows = image[offset::factor]
        combine(into[: len(rows)], rows, out=into[: len(rows)])
