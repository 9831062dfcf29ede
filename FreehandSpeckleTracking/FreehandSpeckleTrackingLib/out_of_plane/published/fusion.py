"""Fusing signed distances into positions with their covariance: equations (2) and (3).

Only nearby frames correlate, so G is banded and the cost is linear in the number of frames. A band is
`[k, i, system]` = matrix[i + k, i], for many independent systems at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from ImagePoseLib.arrays import Array


def factor_band(band: Array) -> Array:
    """The band of each positive definite system's lower Cholesky factor. Entries past the end must be 0."""
    width, size, systems = band.shape
    factor = cholesky_banded(_end_to_end(band), lower=True, check_finite=False)
    return factor.T.reshape(systems, size, width).T


def solve_band(factor: Array, right: Array) -> Array:
    """The (size, systems) solutions, from `factor_band`."""
    solution = cho_solve_banded((_end_to_end(factor), True), right.T.ravel(), check_finite=False)
    return solution.reshape(right.shape[::-1]).T


def invert_band(factor: Array) -> Array:
    """The band of each inverse, from `factor_band`, by Takahashi's recursion."""
    width, size, systems = factor.shape
    columns = np.ascontiguousarray((factor / factor[0]).swapaxes(0, 1))
    columns[:, 0] = 0
    diagonal = factor[0] ** -2
    inverse = np.empty((size, width, systems))
    window = np.zeros((width, width, systems))  # the inverse near row i, with row r at r % width
    ring = (np.arange(width) - np.arange(width)[:, None]) % width
    for i in reversed(range(size)):
        slot = i % width
        column = columns[i, ring[slot]]
        row = -np.einsum("abs,bs->as", window, column)
        row[slot] = diagonal[i] - np.einsum("as,as->s", row, column)
        window[slot] = window[:, slot] = row
        inverse[i] = row[ring[-slot]]
    return inverse.swapaxes(0, 1)


def _end_to_end(band: Array) -> Array:
    """All systems as one, in the order that LAPACK reads without a copy."""
    return np.ascontiguousarray(band.T).reshape(-1, len(band)).T


@dataclass(frozen=True, eq=False)
class Fused:
    """`positions[frame, patch]` in mm from the first frame."""

    positions: Array
    factor: Array

    def separation(self, lag: int) -> tuple[Array, Array]:
        """z_j - z_i and its variance C_jj + C_ii - 2 C_ij, for j = i + lag within the band."""
        band = self.covariance
        variance = band[0, lag:] + band[0, :-lag] - 2 * band[lag, :-lag]
        return self.positions[lag:] - self.positions[:-lag], variance

    @cached_property
    def covariance(self) -> Array:
        """The band of C."""
        return invert_band(self.factor)


def fuse(distances: Array, weights: Array) -> Fused:
    """Solve G z = b for signed distances z_j - z_i with weights 1 / σ², which are 0 for unused pairs.

    The used pairs must connect all frames.
    """
    lags, frames, patches = weights.shape
    band = np.zeros((lags + 1, frames, patches))
    right = np.zeros((frames, patches))
    band[1:] = -weights
    for lag in range(1, min(lags + 1, frames)):
        weight = weights[lag - 1, :-lag].astype(float)
        pull = np.where(weight > 0, weight * distances[lag - 1, :-lag], 0)
        band[0, :-lag] += weight
        band[0, lag:] += weight
        right[:-lag] -= pull
        right[lag:] += pull
    # z_0 = 0 is known exactly, so it leaves the system.
    band[:, 0], right[0] = 0, 0
    band[0, 0] = 1e30
    factor = factor_band(band)
    return Fused(solve_band(factor, right), factor)
