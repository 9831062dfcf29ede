"""Spreads sheets over one block of voxels.

Each column of voxels along a sheet's axis meets the sheet once. The value there is shared along the
column with a weight that falls to zero at the neighbouring sheets. Dividing by the summed weights then
interpolates linearly across gaps and averages where the probe passed twice.
"""

import math
from collections.abc import Iterable

import numpy as np

from FreehandSpeckleTrackingLib.compounding.binning import Binner
from FreehandSpeckleTrackingLib.compounding.frame_groups import Sheet
from FreehandSpeckleTrackingLib.compounding.grid import Block
from ImagePoseLib.arrays import Array

_OWN_VOXEL = np.float32(0.501)  # a sheet always reaches the voxel that it passes through
_NOTHING = np.float32(-np.inf)
_ENOUGH_ECHO = 0.45  # share of a bin


class Columns:
    """The columns of a block, from `low` to `high` (i, j, k; exclusive), that one sheet can reach."""

    def __init__(self, sheet: Sheet, low: Array, high: Array) -> None:
        self.axis = sheet.axis
        self.inner, self.outer = (axis for axis in range(3) if axis != sheet.axis)
        first = np.maximum(np.ceil(sheet.corners.min(axis=0)), low)
        last = np.minimum(np.floor(sheet.corners.max(axis=0)) + 1, high)
        self.rows, self.cols = (np.arange(first[axis], last[axis]) for axis in (self.outer, self.inner))
        self.crossing = self.crossing_of(sheet.plane)
        if len(self.rows) and len(self.cols):
            by_row = self.crossing[self.outer] * self.rows + self.crossing[3]
            by_col = self.crossing[self.inner] * self.cols
            bottom, top = low[self.axis] - sheet.reach, high[self.axis] + sheet.reach
            self.rows = self.rows[(by_row + by_col.max() > bottom) & (by_row + by_col.min() < top)]
            self.cols = self.cols[(by_col + by_row.max() > bottom) & (by_col + by_row.min() < top)]

    def crossing_of(self, plane: Array) -> Array:
        """The linear function that gives a column's index along the axis where it meets `plane`."""
        return -plane / plane[self.axis]

    def evaluate(self, function: Array) -> Array:
        """A linear function of (i, j, k, 1) in every column; its term along the axis is ignored."""
        by_row = (function[self.outer] * self.rows + function[3]).astype(np.float32)
        return by_row[:, None] + (function[self.inner] * self.cols).astype(np.float32)

    def on_sheet(self, function: Array) -> Array:
        return self.evaluate(function + function[self.axis] * self.crossing)


def fill_block(block: Block, sheets: Iterable[Sheet], binner: Binner, maximum: bool) -> Array:
    """The block's float32 values; `binner.lowest` where nothing was scanned."""
    low, high = np.array([(part.start, part.stop) for part in block[::-1]]).T
    # A rim takes whatever falls outside the block.
    shape = tuple(part.stop - part.start + 2 for part in block)
    totals = np.full(shape, _NOTHING) if maximum else np.zeros(shape, np.complex64)
    flat, strides = totals.ravel(), np.array(totals.strides[::-1]) // totals.itemsize
    for sheet in sheets:
        columns = Columns(sheet, low, high)
        if not (len(columns.rows) and len(columns.cols)):
            continue
        x, y = (columns.on_sheet(function) for function in sheet.ijk_to_bins[:2])
        samples = (_nearest if maximum else _bilinear)(binner.merge(sheet.frames), x, y)
        seen = samples.imag >= _ENOUGH_ECHO
        samples = np.where(seen, samples.real, _NOTHING) if maximum else samples * seen
        below, above = _reaches(sheet, columns, 0.501 if maximum else 1.0)
        depth = columns.evaluate(columns.crossing)
        start = np.ceil(depth - below)
        offset, layer = start - depth, start.astype(np.intp) - (low[columns.axis] - 1)
        starts = ((columns.rows - low[columns.outer] + 1) * strides[columns.outer]).astype(np.intp)[:, None]
        starts = starts + ((columns.cols - low[columns.inner] + 1) * strides[columns.inner]).astype(np.intp)
        fall, rise = 1 / above, 1 / below
        falling, rising = 1 - offset * fall, 1 + offset * rise
        for _ in range(math.ceil((above - offset).max())):
            weight = np.minimum(falling, rising).clip(0, 1)
            voxels = layer.clip(0, shape[2 - columns.axis] - 1) * strides[columns.axis] + starts
            if maximum:
                reached = np.where(weight > 0, samples, _NOTHING)
                flat[voxels] = np.maximum(flat.take(voxels), reached)
            else:
                np.add.at(flat, voxels.ravel(), (samples * weight).ravel())
            falling -= fall
            rising += rise
            layer += 1
    totals = totals[1:-1, 1:-1, 1:-1]
    if maximum:
        return np.where(totals > _NOTHING, totals, np.float32(binner.lowest))
    values = np.full(totals.shape, binner.lowest, np.float32)
    return np.divide(totals.real, totals.imag, out=values, where=totals.imag > 0)


def _reaches(sheet: Sheet, columns: Columns, share: float) -> tuple[Array, Array]:
    """How far down and up each column the sheet counts: `share` of the way to its neighbours."""
    below = above = np.full((1, 1), _OWN_VOXEL)
    for plane in sheet.neighbours:
        gap = columns.evaluate((columns.crossing_of(plane) - columns.crossing) * share)
        below, above = np.maximum(below, -gap), np.maximum(above, gap)
    return below, above


def _nearest(image: Array, x: Array, y: Array) -> Array:
    rows, cols = image.shape
    return image.take(
        (np.rint(y.clip(0, rows - 1))).astype(np.intp) * cols + np.rint(x.clip(0, cols - 1)).astype(np.intp)
    )


def _bilinear(image: Array, x: Array, y: Array) -> Array:
    rows, cols = image.shape
    x, y = x.clip(0, cols - 1.01), y.clip(0, rows - 1.01)
    left, top = np.floor(x), np.floor(y)
    corner, flat = top.astype(np.intp) * cols + left.astype(np.intp), image.ravel()
    across, down = (x - left).astype(np.complex64), y - top
    upper, lower = flat.take(corner), flat[cols:].take(corner)
    upper += (flat[1:].take(corner) - upper) * across
    lower += (flat[cols + 1 :].take(corner) - lower) * across
    return upper + (lower - upper) * down
