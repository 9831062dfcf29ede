"""Frames as images of their echoes alone, in which 0 means that nothing was scanned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array

_FLOAT_STEP = 1e-6  # of the background's size; a few times what 32-bit floats resolve


@dataclass(frozen=True)
class Levels:
    """How echoes are held while a volume is built: as at least `least` above the `background`.

    The background is what unscanned voxels get: 0, unless the frames hold negative values.
    """

    volume_type: np.dtype
    working_type: np.dtype
    background: float
    least: float

    @classmethod
    def of(cls, sweeps: Sequence[Sweep]) -> "Levels":
        stored = np.result_type(*(sweep.frames.dtype for sweep in sweeps)).newbyteorder("=")
        is_integer, single = stored.kind != "f" and stored.itemsize <= 2, np.dtype(np.float32)
        if is_integer and stored.kind == "u":
            return cls(stored, stored, 0, 1)
        lowest = min(0, *(float(sweep.grey(i).min()) for sweep in sweeps for i in range(len(sweep))))
        if is_integer:
            return cls(stored, single, max(lowest - 1, np.iinfo(stored).min) if lowest else 0, 1)
        return cls(single, single, lowest, _FLOAT_STEP * max(-lowest, _FLOAT_STEP))


class EchoImages:
    """The frames of one sweep, cut to its region, without ink or colour."""

    def __init__(self, sweep: Sweep, levels: Levels) -> None:
        region = sweep.region
        self._sweep, self._levels, self._crop = sweep, levels, region.crop
        self._mask = region.mask[region.crop].view(np.uint8)
        self._least = np.full(self._mask.shape[1], levels.least, levels.working_type)
        self._hidden, self._stand_ins = _ink_patches(region)

    def single(self, index: int) -> Array:
        grey, colour = self._sweep.grey(index)[self._crop], self._sweep.colour_mask(index)
        if self._levels.background:
            grey = np.subtract(grey, self._levels.background, dtype=np.float32)
        image = np.maximum(grey, self._least, dtype=self._least.dtype, order="C")
        image *= self._mask if colour is None else self._mask & ~colour[self._crop]
        image.ravel()[self._hidden] = image.ravel()[self._stand_ins]
        return image

    def merged(self, indices: Array, shifts: Array, maximum: bool) -> Array:
        """The mean or maximum of frames, each put `shifts` (x, y) pixels from the result's corner."""
        if len(indices) == 1:
            return self.single(indices[0])
        (rows, cols), working = self._mask.shape, self._least.dtype
        shape = np.add((rows, cols), shifts.max(axis=0)[::-1])
        counts = np.zeros(shape, np.min_scalar_type(len(indices)))
        # The narrowest type that holds the sum is the fastest.
        is_small = working == np.uint8 and counts.dtype == np.uint8
        total = np.zeros(shape, working if maximum else np.uint16 if is_small else np.float32)
        for index, (x, y) in zip(indices, shifts, strict=True):
            image, place = self.single(index), np.s_[y : y + rows, x : x + cols]
            (np.maximum if maximum else np.add)(total[place], image, out=total[place])
            counts[place] += (image > 0).view(np.uint8)
        return total if maximum else mean_of(total, counts, working)


def mean_of(total: Array, weight: Array, dtype: np.dtype) -> Array:
    """`total / weight`, rounded for an integer type; 0 where both are 0."""
    mean = np.add(weight, TINY, dtype=np.float32)
    return as_type(np.divide(total, mean, out=mean), dtype)


def as_type(values: Array, dtype: np.dtype) -> Array:
    """Rounds `values` in place if the type is an integer."""
    return (values if dtype.kind == "f" else np.rint(values, out=values)).astype(dtype, copy=False)


def binned(image: Array, size: Array, maximum: bool) -> Array:
    """The mean or maximum of the echoes in each block of `size` (x, y) pixels."""
    if (size == 1).all():
        return image
    counts = _reduce_blocks(np.add, image > 0, size)
    values = _reduce_blocks(np.maximum if maximum else np.add, image, size)
    values *= counts >= thresholds.ENOUGH_ECHO * size.prod()
    return values.astype(image.dtype) if maximum else mean_of(values, counts, image.dtype)


def _reduce_blocks(combine: np.ufunc, image: Array, size: Array) -> Array:
    for factor in size[::-1]:
        reduced = image[::factor].astype(np.float32)
        for offset in range(1, min(factor, len(image))):
            rows = image[offset::factor]
            combine(reduced[: len(rows)], rows, out=reduced[: len(rows)])
        image = reduced.T
    return image


def _ink_patches(region: Region) -> tuple[Array, Array]:
    """Flat indices into the region's box: the pixels under small marks, and the nearest echoes to each."""
    drawn_on, clear = region.drawn_on[region.crop], region.mask[region.crop]
    pairs = [np.empty((2, 0), np.intp)]
    if drawn_on.any():
        for box in ndimage.find_objects(ndimage.label(drawn_on)[0]):
            around = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)
            if not clear[around].any():
                continue
            distance, nearest = ndimage.distance_transform_edt(
                ~clear[around], region.spacing[::-1], return_indices=True
            )
            hidden = drawn_on[around] & (distance <= thresholds.PATCHED_DEPTH)
            places = np.array([np.nonzero(hidden), nearest[:, hidden]])
            pairs.append((places[:, 0] + around[0].start) * clear.shape[1] + places[:, 1] + around[1].start)
    hidden, stand_ins = np.hstack(pairs)
    return hidden, stand_ins
