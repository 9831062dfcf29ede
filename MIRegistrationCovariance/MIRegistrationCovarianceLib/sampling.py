"""Points drawn where the edges are, with weights that undo the preference."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.grid import Grid
from MIRegistrationCovarianceLib.interpolation import map_points
from MIRegistrationCovarianceLib.scan import Scan

_FLAT_SHARE = 0.25  # density where there is no edge, relative to the mean edge strength
_SPREAD = np.array(
    [[0.8191725], [0.6710436], [0.5497005]], np.float32
)  # Roberts' sequence fills a cube evenly


@dataclass(frozen=True, eq=False)
class Samples:
    points: Array  # (3, n) RAS
    volumes: Array  # mm³ that each stands for

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, which: Array | slice) -> "Samples":
        return Samples(np.ascontiguousarray(self.points[:, which]), self.volumes[which])


class Sampler:
    """Draws from the cells between a smooth grid's voxels.

    Each cell has its own random numbers, so a slightly different image gets nearly the same points.
    """

    def __init__(self, scan: Scan, grid: Grid, seed: int) -> None:
        self._scan, self._grid = scan, grid
        strength = ndimage.uniform_filter(_edge_strength(grid), 3).clip(0)
        self._cells = np.indices(strength.shape, np.float32).reshape(3, -1)[::-1]
        self._strength = strength.ravel()
        self._random = np.random.default_rng(seed).random((4, strength.size), np.float32)
        if scan.has_gaps:
            # Several probes, as a mask may be thinner than a cell.
            probes = (self._cells + (_SPREAD * turn + 0.5) % 1 for turn in range(8 if scan.mask else 1))
            self._share = np.mean([self._allowed(map_points(grid.to_ras, at)) for at in probes], axis=0)
        else:
            self._share = np.ones(strength.size, np.float32)

    def draw(self, count: float, flat_share: float = _FLAT_SHARE) -> Samples:
        """About `count` points, in the grid's memory order."""
        if not self._share.any():
            return Samples(np.empty((3, 0), np.float32), np.empty(0, np.float32))
        mean = self._strength @ self._share / self._share.sum()
        density = (np.minimum(self._strength, 6 * mean) + flat_share * mean + 1e-9) * (self._share > 0)
        density *= count / (density @ self._share)
        counts = (density + self._random[3]).astype(np.intp)
        cells = np.repeat(np.arange(len(counts)), counts)
        turns = (np.arange(len(cells)) - (np.cumsum(counts) - counts)[cells]).astype(np.float32)
        places = self._random[:3].take(cells, axis=1) + _SPREAD * turns
        points = map_points(self._grid.to_ras, self._cells.take(cells, axis=1) + (places - np.floor(places)))
        volumes = (abs(np.linalg.det(self._grid.to_ras)) / density[cells]).astype(np.float32)
        return Samples(points, volumes)[self._allowed(points)]

    def _allowed(self, points: Array) -> Array:
        return self._scan.allows(points, self._grid, -0.5, 0.8)


def _edge_strength(grid: Grid) -> Array:
    """The gradient's size in each cell, from the differences along its twelve edges."""
    total = np.zeros(grid.size[::-1] - 1, np.float32)
    for axis, spacing in enumerate(grid.spacing[::-1]):
        squares = np.square(np.diff(grid.values, axis=axis) / np.float32(spacing))
        for other in {0, 1, 2} - {axis}:
            pairs = np.moveaxis(squares, other, 0)
            squares = np.moveaxis(pairs[1:] + pairs[:-1], 0, other)
        total += squares
    return np.sqrt(total)
