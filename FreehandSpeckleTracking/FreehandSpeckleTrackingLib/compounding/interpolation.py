"""Fills slices of the volume from the frame groups around them.

Each column of voxels along a group's axis meets the group's image once. The value there counts along
the column with a weight that falls to zero at the neighbouring groups. The weighted mean then
interpolates linearly across gaps and averages where the probe passed twice. Columns are handled in tiles
that are small enough to share their weights, which makes a voxel cost little more than a copy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from FreehandSpeckleTrackingLib.compounding.echoes import as_type, mean_of
from FreehandSpeckleTrackingLib.compounding.frame_groups import FrameGroup
from FreehandSpeckleTrackingLib.compounding.sampling import sample
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from ImagePoseLib.arrays import Array

_OWN_VOXEL = 0.501  # a group always reaches the voxel that it passes through
_LARGEST_TILE = np.array([24, 32])  # rows and columns
_CACHED_SAMPLES = 250_000
_BYTES_A_WEIGHT = 60  # what a tile's entries in the sparse matrix take while it is built


@dataclass(frozen=True, eq=False)
class Tiling:
    """Tiles of `size` (rows, cols) in a `layout` that covers the slices across `axis`.

    middles: (4, tiles), homogeneous voxel indices with 0 along the axis.
    offsets: (4, voxels of a tile), from its middle.
    """

    axis: int
    size: Array
    layout: Array
    middles: Array
    offsets: Array

    @classmethod
    def covering(cls, shape: Sequence[int], groups: Sequence[FrameGroup], rise: float) -> "Tiling":
        """Tiles of a `shape[k, j, i]` grid across which no group rises by more than `rise` mm."""
        axis = groups[0].axis
        across = [other for other in (2, 1, 0) if other != axis]
        slopes = np.abs([group.plane[across] for group in groups]).max(axis=0)
        size = np.floor(1 + rise / np.maximum(slopes, rise / (_LARGEST_TILE - 1))).astype(int)
        layout = -(-np.array(shape[::-1])[across] // size)
        middles, offsets = np.zeros((4, layout.prod())), np.zeros((4, size.prod()))
        middles[across] = np.indices(layout).reshape(2, -1) * size[:, None] + (size[:, None] - 1) / 2
        middles[3] = 1
        offsets[across] = np.indices(size).reshape(2, -1) - (size[:, None] - 1) / 2
        return cls(axis, size, layout, middles, offsets)

    def crossing(self, plane: Array) -> Array:
        """The linear function of a column that gives its index along the axis where it meets `plane`."""
        function = -plane / plane[self.axis]
        function[self.axis] = 0
        return function


class Interpolator:
    """Of groups that share an axis, which is then the first of the slices that it gives."""

    def __init__(self, groups: Sequence[FrameGroup], tiling: Tiling, dtype: np.dtype, maximum: bool) -> None:
        self._groups, self._tiling, self._dtype, self.maximum = groups, tiling, dtype, maximum
        depths = [
            np.c_[group.corners, np.ones(4)]
            @ np.array([*map(tiling.crossing, [group.plane, *group.neighbours])]).T
            for group in groups
        ]
        self._first = np.array([depth.min() for depth in depths]) - 1
        self._last = np.array([depth.max() for depth in depths]) + 1

    def slabs(self, count: int, most_bytes: int, multiple_of: int) -> list[range]:
        """Runs of the `count` slices that each need about `most_bytes` of working memory, or less."""
        tile = self._tiling.size.prod() * self._dtype.itemsize + _BYTES_A_WEIGHT
        load = self._tiling.layout.prod() * tile * max(len(self._groups), count // 2)
        pieces = -(-load // (most_bytes * multiple_of)) * multiple_of
        middles = np.clip((self._first + self._last) / 2, 0, count)
        edges = np.unique([0, count, *np.quantile(middles, np.arange(1, pieces) / pieces).astype(int)])
        return [range(*ends) for ends in pairwise(edges)]

    def slices(self, slab: range) -> Iterator[tuple[int, Array]]:
        """Each slice of the slab that a frame reaches, padded to whole tiles; 0 where nothing was scanned."""
        weights, samples = self._gather(slab)
        (rows, cols), (height, width) = self._tiling.layout, self._tiling.size
        has_gaps, per_tile = samples.min(axis=1) == 0, max(weights.nnz / weights.shape[0], 1)
        count = max(int(_CACHED_SAMPLES / per_tile / (cols * height * width)), 1)
        for place, index in enumerate(slab):
            bounds = weights.indptr[place * rows * cols : (place + 1) * rows * cols + 1]
            if bounds[0] == bounds[-1]:
                continue
            values = np.empty((rows, height, cols, width), self._dtype)
            for row in range(0, rows, count):
                chosen, shares = _side_by_side(weights, bounds[row * cols : (row + count) * cols + 1])
                reaching = samples.take(chosen, axis=0)
                tiles = (
                    reaching.max(axis=1)
                    if self.maximum
                    else _mean(reaching, shares, has_gaps[chosen].any(axis=1))
                )
                values[row : row + count] = tiles.reshape(-1, cols, height, width).swapaxes(1, 2)
            yield index, values.reshape(rows * height, -1)

    def _gather(self, slab: range) -> tuple[sparse.csr_array, Array]:
        """The tiles of images that reach the slab, and the matrix of their weights in each (slice, tile)."""
        tiling, tile_count = self._tiling, self._tiling.middles.shape[1]
        near = np.flatnonzero((self._last >= slab.start) & (self._first < slab.stop))
        reaches = [(self._groups[index], *self._reach(self._groups[index], slab)) for index in near.tolist()]
        samples = np.empty((sum(len(tiles) for _, tiles, *_ in reaches) + 1, tiling.size.prod()), self._dtype)
        samples[-1] = 0
        rows, cols, weights, done = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0, np.float32)], 0
        for group, tiles, slices, weight in reaches:
            if len(tiles):
                samples[done : done + len(tiles)] = self._sample(group, tiles)
                used = np.nonzero(weight > 0)
                rows.append((slices[used] - slab.start) * tile_count + tiles[used[1]])
                cols.append(done + used[1])
                weights.append(weight[used])
                done += len(tiles)
        entries = np.concatenate(weights), (np.concatenate(rows), np.concatenate(cols))
        return sparse.csr_array(entries, shape=(len(slab) * tile_count, len(samples))), samples

    def _reach(self, group: FrameGroup, slab: range) -> tuple[Array, Array, Array]:
        """The tiles in which a group reaches the slab, and `[layer, tile]` slices and weights there."""
        tiling = self._tiling
        crossing = tiling.crossing(group.plane)
        depth, share = crossing @ tiling.middles, _OWN_VOXEL if self.maximum else 1.0
        below = above = np.full_like(depth, _OWN_VOXEL)
        for plane in group.neighbours:
            gap = (tiling.crossing(plane) - crossing) * share @ tiling.middles
            below, above = np.maximum(below, -gap), np.maximum(above, gap)
        first = np.maximum(np.ceil(depth - below), slab.start)
        last = np.minimum(np.floor(depth + above), slab.stop - 1)
        margin = tiling.offsets[:3].max(axis=1) + 1
        margin[tiling.axis] = np.inf
        low, high = group.corners.min(axis=0) - margin, group.corners.max(axis=0) + margin
        inside = ((tiling.middles[:3] > low[:, None]) & (tiling.middles[:3] < high[:, None])).all(axis=0)
        tiles = np.flatnonzero(inside & (first <= last))
        slices = first[tiles] + np.arange((last - first)[tiles].max(initial=0) + 1)[:, None]
        offset = slices - depth[tiles]
        weight = (1 - np.maximum(offset / above[tiles], -offset / below[tiles])) * (slices <= last[tiles])
        return tiles, slices.astype(np.int32), weight.astype(np.float32)

    def _sample(self, group: FrameGroup, tiles: Array) -> Array:
        tiling = self._tiling
        to_image = group.ijk_to_image + np.outer(
            group.ijk_to_image[:, tiling.axis], tiling.crossing(group.plane)
        )
        # Where voxels are the frame's own pixels, the nearest is within half a pixel and keeps its sharpness.
        pitches = np.linalg.norm(np.delete(to_image[:, :3], tiling.axis, axis=1), axis=0)
        own_pixels = (group.bin_size == 1).all() and pitches.min() > 0.95
        return sample(
            group.image(self.maximum),
            to_image @ tiling.middles[:, tiles],
            (to_image @ tiling.offsets).reshape(2, *tiling.size),
            interpolate=not (own_pixels or self.maximum),
        )


def _side_by_side(weights: sparse.csr_array, bounds: Array) -> tuple[Array, Array]:
    """The columns and values of the matrix rows between `bounds`, as two (rows, longest row) arrays.

    A short row repeats its last column with no weight. An empty one gets the last, which is blank.
    """
    counts = np.diff(bounds)[:, None]
    ranks = np.arange(max(counts.max(), 1))
    places = bounds[:-1, None] + np.minimum(ranks, counts - 1)
    return np.where(counts > 0, weights.indices[places], -1), weights.data[places] * (ranks < counts)


def _mean(samples: Array, weights: Array, has_gaps: Array) -> Array:
    """Each tile's mean of its (tiles, count, voxels) `samples` that are not 0."""
    shares = (weights / (weights.sum(axis=1, keepdims=True) + TINY))[:, None]
    values = (shares @ samples.astype(np.float32))[:, 0]
    # Only tiles at the image's edge need a weight for each voxel.
    edge = np.flatnonzero(has_gaps)
    values[edge] = mean_of(
        values[edge], (shares[edge] @ (samples[edge] > 0).astype(np.float32))[:, 0], values.dtype
    )
    return as_type(values, samples.dtype)
