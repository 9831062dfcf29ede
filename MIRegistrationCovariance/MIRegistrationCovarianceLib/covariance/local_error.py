"""What a result keeps in order to give its error at any point, without the images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri

from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import RADIUS_95


@dataclass(frozen=True, eq=False)
class BestFit:
    """The transform that the images favour, where the result reports another one."""

    parameters: Array  # 6 or 9
    covariance: Array  # "total"

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(np.array(stored["parameters"], float), np.array(stored["covariance"], float))


@dataclass(frozen=True, eq=False)
class TrackingError:
    """How far the voxels of a reconstructed sweep may lie from their true places, in the fixed space."""

    points: Array  # (n, 3) RAS mm
    covariances: Array  # (n, 3, 3) mm²

    def at(self, points: Array) -> Array:
        return self.covariances[KDTree(self.points).query(points)[1]]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(np.array(stored["points"], float), np.array(stored["covariances"], float))


def radius_95(means: Array, covariances: Array) -> Array:
    """(m,): a distance from zero that holds 95% of Gaussians with (m, 3) means and (m, 3, 3) covariances.

    It is never less than the longest half-axis of their own 95% ellipsoids.
    """
    half_axes = RADIUS_95 * np.sqrt(np.linalg.eigvalsh(covariances)[:, -1].clip(0))
    return np.maximum(half_axes, _quantile_95(means, covariances))


def ellipsoid_95(means: Array, covariances: Array) -> Array:
    """(m, 3, 3) covariances whose 95% ellipsoids, centred on zero, reach `radius_95` and hold about 95%."""
    # A Gaussian far from zero lies at the ellipsoid's tip, which must be blunt enough to hold it.
    blunting = 2 * np.linalg.norm(means, axis=1) * np.sqrt(np.einsum("mii->m", covariances) / 3)
    variances, axes = np.linalg.eigh(about_zero(means, covariances) + blunting[:, None, None] * np.eye(3))
    variances = np.minimum(variances, np.square(radius_95(means, covariances) / RADIUS_95)[:, None])
    return (axes * variances[:, None]) @ axes.transpose(0, 2, 1)


def about_zero(means: Array, covariances: Array) -> Array:
    """The second moments."""
    return covariances + means[..., None] * means[..., None, :]


def _quantile_95(means: Array, covariances: Array) -> Array:
    """Of the distance from zero. Its square is matched to a χ² by three cumulants (Pearson's method)."""
    tiny = np.finfo(float).tiny
    first = np.einsum("mii->m", about_zero(means, covariances)) + tiny
    means, covariances = means / np.sqrt(first)[:, None], covariances / first[:, None, None]
    second, third = (
        np.einsum("mij,mij->m", power, covariances + order * means[:, :, None] * means[:, None])
        for order, power in ((2, covariances), (3, covariances @ covariances))
    )
    freedom = np.clip(second**3 / np.maximum(third**2, tiny), 1, 1e6)
    return np.sqrt(first * (1 + (chdtri(freedom, 0.05) - freedom) * np.sqrt(second / freedom)))
