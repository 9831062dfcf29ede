"""A float32 image at one resolution, and the smoothing that makes a coarser one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array

_STEP_PER_SIGMA = 1.5  # coarser voxels than this would alias
_TILE = 24  # rows of a banded matrix in one BLAS call


@dataclass(frozen=True, eq=False)
class Grid:
    """Per-axis values are in i, j, k order."""

    values: Array  # [k, j, i], at least two along each axis
    to_ras: Array
    coverage: Array | None  # share of each voxel that is real data; None if all of every one is
    blur: Array  # variance of the point spread along each axis, mm²
    operators: tuple[Array | None, ...] = (None,) * 3  # the matrices that made each axis from a finer grid

    @property
    def size(self) -> Array:
        return np.array(self.values.shape[::-1])

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.to_ras[:3, :3], axis=0)

    @cached_property
    def from_ras(self) -> Array:
        return np.linalg.inv(self.to_ras)

    @property
    def resolution(self) -> Array:
        """`blur` plus what trilinear interpolation adds on average."""
        return self.blur + self.spacing**2 / 6

    def resolution_along(self, directions: Array) -> Array:
        """`resolution` along the columns of `directions`, which are RAS vectors."""
        units = directions / np.linalg.norm(directions, axis=0)
        return self.resolution @ (self.to_ras[:3, :3].T @ units / self.spacing[:, None]) ** 2

    def smoothed(self, resolution: Array | float, *, thin: bool = True) -> "Grid":
        """Blurred to this `resolution` (mm²) along the axes that are sharper. `thin` drops spare voxels."""
        extra = np.maximum(resolution - self.resolution, 0) / self.spacing**2
        axes = [_gaussian_operator(*axis, thin) for axis in zip(self.size, extra, strict=True)]
        operators, steps, variances = zip(*axes, strict=True)
        return Grid(
            apply_operators(self.values, operators),
            self.to_ras @ np.diag([*steps, 1]),
            None if self.coverage is None else apply_operators(self.coverage, operators),
            self.blur + np.array(variances) * self.spacing**2,
            operators,
        )


def _gaussian_operator(length: int, variance: float, thin: bool) -> tuple[Array | None, float, float]:
    """The matrix that adds `variance` (voxels²) of resolution, its output's step and its own variance."""
    if variance < 0.02:
        return None, 1.0, 0.0
    # Wider voxels blur too when interpolated, so the kernel has less to add.
    step = np.sqrt((variance + 1 / 6) / (1 / _STEP_PER_SIGMA**2 + 1 / 6))
    count = length if step < 1.15 or not thin else max(int(np.ceil((length - 1) / step)) + 1, min(length, 4))
    step = (length - 1) / (count - 1)
    variance -= (step**2 - 1) / 6
    offsets = np.arange(length) - step * np.arange(count)[:, None]
    if count == length and variance < 0.36:  # too narrow to sample as a Gaussian
        weights = (offsets == 0) * (1 - variance) + (np.abs(offsets) == 1) * variance / 2
    else:
        weights = np.exp(-np.minimum(offsets**2 / variance, 50) / 2) * (offsets**2 < 12 * variance)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32), step, variance


def apply_operators(values: Array, operators: tuple[Array | None, ...]) -> Array:
    """Multiply the i, j and k axes by banded matrices. BLAS does this several times faster than a filter."""
    for axis, operator in enumerate(operators[::-1]):
        if operator is None:
            continue
        shape = (*values.shape[:axis], len(operator), *values.shape[axis + 1 :])
        before = int(np.prod(shape[:axis]))
        source = values.reshape(before, operator.shape[1], -1)
        output = np.empty((before, len(operator), source.shape[2]), np.float32)
        tile = _TILE * (3 if axis == 2 else 1)
        for start in range(0, len(operator), tile):
            rows = slice(start, start + tile)
            used = np.flatnonzero(operator[rows].any(axis=0))
            band = slice(used[0], used[-1] + 1)
            if axis == 2:
                np.matmul(source[:, band, 0], operator[rows, band].T, out=output[:, rows, 0])
            else:
                np.matmul(operator[rows, band], source[:, band], out=output[:, rows])
        values = output.reshape(shape)
    return values
