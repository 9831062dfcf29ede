"""Points drawn where the edges are, with weights that undo the preference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image import thresholds
from MIRegistrationCovarianceLib.image.grid import Grid, apply_operators
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import TINY, inner
from MIRegistrationCovarianceLib.image.prepared import PreparedImage

_RANDOM_CELLS = 16_381  # a prime, after which the cells' random numbers repeat
# Roberts' sequence fills a cube evenly.
_SPREAD = np.array([[0.8191725], [0.6710436], [0.5497005]], np.float32)


@dataclass(frozen=True, eq=False)
class Samples:
    points: Array  # (3, n) RAS
    volumes: Array  # mm³ that each stands for

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, which: Array | slice) -> "Samples":
        """`which` is a slice or a flag for each point."""
        if isinstance(which, slice):
            return Samples(self.points[:, which].copy(), self.volumes[which])
        if which.all():
            return self
        kept = np.flatnonzero(which)
        return Samples(self.points.take(kept, axis=1), self.volumes.take(kept))

    @cached_property
    def weights(self) -> Array:
        return self.volumes / self.volumes.sum()

    @cached_property
    def homogeneous(self) -> Array:
        return np.vstack([self.points, np.ones(len(self), np.float32)])

    @cached_property
    def centre(self) -> Array:
        return self.points.mean(axis=1, dtype=float)

    @cached_property
    def moments(self) -> Array:
        """The mean outer product of the homogeneous points."""
        arms, centre = self.points - self.centre[:, None].astype(np.float32), np.append(self.centre, 1.0)
        moments = np.outer(centre, centre)
        moments[:3, :3] += inner(arms, arms) / len(self)
        return moments


class Sampler:
    """Draws from the cells between a smooth grid's voxels.

    Each cell has its own random numbers, so a slightly different image gets nearly the same points.
    """

    def __init__(self, image: PreparedImage, grid: Grid, seed: int) -> None:
        self._image, self._grid = image, grid
        strength = _edge_strength(grid)
        self._shape, strength = strength.shape, strength.ravel()
        self._random = np.random.default_rng(seed).random((4, _RANDOM_CELLS), np.float32)
        self._chances = np.resize(self._random[3], strength.size)
        self._share = np.ones(strength.size, np.float32)
        if image.has_gaps:
            cells = np.indices(self._shape, np.float32).reshape(3, -1)[::-1]
            probes = (
                cells + (_SPREAD * turn + 0.5) % 1
                for turn in range(thresholds.MASK_PROBES if image.mask else 1)
            )
            allowed = [self._allowed(map_points(grid.to_ras, at)) for at in probes]
            self._share = np.mean(allowed, axis=0, dtype=np.float32)
        self._mean = float(np.vecdot(strength, self._share) / (self._share.sum() + TINY))
        self._strength = strength.clip(0, thresholds.STRONGEST_EDGE * self._mean)

    def draw(self, count: float, flat_share: float = thresholds.FLAT_SHARE) -> Samples:
        """About `count` points, in the grid's memory order."""
        density = self._strength + np.float32(flat_share * self._mean + TINY**0.5)
        if self._image.has_gaps:
            density *= self._share > 0
        density *= np.float32(count / (np.vecdot(density, self._share) + TINY))
        counts = density + self._chances
        used = np.flatnonzero(counts >= 1)
        counts = counts.take(used).astype(np.intp)
        cells = np.repeat(used, counts)
        turns = (np.arange(len(cells)) - np.repeat(np.cumsum(counts) - counts, counts)).astype(np.float32)
        places = self._random[:3].take(cells % _RANDOM_CELLS, axis=1) + _SPREAD * turns
        places -= np.floor(places)
        rows, i = np.divmod(cells.astype(np.int32), self._shape[2])
        k, j = np.divmod(rows, self._shape[1])
        places += np.array([i, j, k], np.float32)
        points = map_points(self._grid.to_ras, places)
        samples = Samples(points, np.float32(abs(np.linalg.det(self._grid.to_ras))) / density.take(cells))
        return samples[self._allowed(points)] if self._image.has_gaps else samples

    def _allowed(self, points: Array) -> Array:
        return self._image.allows(points, self._grid, -0.5, thresholds.LEAST_COVERAGE)


def _edge_strength(grid: Grid) -> Array:
    """The gradient's size, averaged around each cell."""
    values, (along_i, along_j, along_k) = grid.values, (1 / grid.spacing).astype(np.float32)
    # Flat slices are several times faster than boxes. What wraps around lands on the far faces, unused.
    flat, squares = values.ravel(), np.zeros(values.size, np.float32)
    for step, factor in ((1, along_i), (values.shape[2], along_j), (values[0].size, along_k)):
        squares[:-step] += np.square((flat[step:] - flat[:-step]) * factor)
    sizes = np.sqrt(squares, out=squares).reshape(values.shape)[:-1, :-1, :-1]
    return apply_operators(sizes, tuple(moving_average(length, 1) for length in sizes.shape[::-1]))


def moving_average(length: int, reach: int) -> Array:
    """The matrix that averages an axis over `reach` neighbours on either side."""
    near = (np.abs(np.arange(length) - np.arange(length)[:, None]) <= reach).astype(np.float32)
    return near / near.sum(axis=1, keepdims=True)
