"""A float32 image at one resolution, and the smoothing that makes a coarser one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.image import thresholds


@dataclass(frozen=True, eq=False)
class Grid:
    """Per-axis values are in i, j, k order."""

    values: Array  # [k, j, i], at least two along each axis
    to_ras: Array
    coverage: Array | None  # share of each voxel that is real data; None if all of every one is
    blur: Array  # variance of the point spread along each axis, mm²
    operators: tuple[Array | None, ...] = (None,) * 3  # the matrices that made each axis from a finer grid

    @cached_property
    def size(self) -> Array:
        return np.array(self.values.shape[::-1])

    @cached_property
    def spacing(self) -> Array:
        return np.linalg.norm(self.to_ras[:3, :3], axis=0)

    @cached_property
    def from_ras(self) -> Array:
        return np.linalg.inv(self.to_ras)

    @cached_property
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
    variance -= thresholds.NEGLIGIBLE_BLUR
    if variance <= 0:
        return None, 1.0, 0.0
    # Wider voxels blur too when interpolated, so the kernel has less to add.
    step = np.sqrt((variance + 1 / 6) / (1 / thresholds.STEP_PER_SIGMA**2 + 1 / 6))
    count = (
        length
        if step < thresholds.LEAST_THINNING or not thin
        else max(int(np.ceil((length - 1) / step)) + 1, min(length, 4))
    )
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
    if all(operator is None for operator in operators):
        return values
    along_i, along_j, along_k = operators
    depth, rows, columns = (
        length if operator is None else len(operator)
        for length, operator in zip(values.shape, operators[::-1], strict=True)
    )
    i_tiles, j_tiles = _tiles(along_i, 16), _tiles(along_j, 8)
    output = np.empty((depth, rows, columns), np.float32)
    # A few slices at a time go through all three axes while they are in the cache.
    for part, band, matrix in _tiles(np.eye(depth) if along_k is None else along_k, 6):
        slab = values[band]
        if along_k is not None:
            slab = (matrix @ slab.transpose(1, 0, 2)).transpose(1, 0, 2)
        if j_tiles:
            source, slab = slab, np.empty((len(slab), rows, slab.shape[2]), np.float32)
            for to, among, weights in j_tiles:
                np.matmul(weights, source[:, among], out=slab[:, to])
        if i_tiles:
            for to, among, weights in i_tiles:
                np.matmul(slab[:, :, among], weights.T, out=output[part, :, to])
        else:
            output[part] = slab
    return output


def _tiles(operator: Array | None, height: int) -> list[tuple[slice, slice, Array]]:
    """The rows, columns and values of dense blocks that cover a banded matrix."""
    if operator is None:
        return []
    used = operator != 0
    firsts, stops = used.argmax(axis=1).tolist(), (used.shape[1] - used[:, ::-1].argmax(axis=1)).tolist()
    parts = [slice(start, start + height) for start in range(0, len(operator), height)]
    bands = [slice(min(firsts[part]), max(stops[part])) for part in parts]
    return [
        (part, band, np.asfortranarray(operator[part, band])) for part, band in zip(parts, bands, strict=True)
    ]
