"""The measured local shifts as a result keeps them, to answer at any point without the images."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.ndimage import map_coordinates, percentile_filter
from scipy.spatial import KDTree

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.covariance.local_error import about_zero

_LOWER = np.tril_indices(3)
_STORED = np.dtype("<f2")  # three digits, which keeps the file small
_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class ShiftField:
    """Where the moving anatomy lies from its fixed match under the best fit, at the nodes of a lattice.

    Each node [k, j, i] has ten numbers: the shift in RAS mm, the lower triangle of its covariance's Cholesky
    factor row by row, and 1 if the detail there could be matched.
    """

    to_ras: Array  # from a node's i, j, k to the fixed space
    nodes: Array

    @classmethod
    def of(cls, to_ras: Array, shifts: Array, covariances: Array, measured: Array) -> Self:
        roots = np.linalg.cholesky(covariances)[..., _LOWER[0], _LOWER[1]]
        return cls(to_ras, np.concatenate([shifts, roots, measured[..., None]], axis=-1).astype(_STORED))

    def at(self, points: Array) -> tuple[Array, Array, Array]:
        """The shifts at (m, 3) points, their covariances, and whether they were measured there."""
        indices = transform_points(np.linalg.inv(self.to_ras), points).T[::-1]
        values = np.array(
            [map_coordinates(one, indices, order=1, mode="nearest") for one in self._channels]
        ).T
        # Beyond the evidence a shift fades into uncertainty, and unseen strain adds more with distance.
        cell = np.linalg.norm(self.to_ras[:3, :3])  # its diagonal
        gaps = (self._evidence.query(points)[0] - cell / 2).clip(0)
        shifts, kept = values[:, :3], np.exp(-np.square(gaps / cell))[:, None]
        shifts = shifts * kept
        covariances = values[:, 3:].reshape(-1, 3, 3) - shifts[:, :, None] * shifts[:, None]
        covariances += np.square(thresholds.UNSEEN_STRAIN * gaps)[:, None, None] * np.eye(3)
        return shifts, covariances, gaps == 0

    @property
    def measured_points(self) -> Array:
        """(n, 3): the RAS positions of the measured nodes."""
        return transform_points(self.to_ras, np.argwhere(self._measured)[:, ::-1])

    @property
    def rms_shift(self) -> float:
        """In mm, over the measured nodes."""
        return float(np.sqrt(self._squared_shifts[self._measured].mean()))

    @property
    def most_shifted_points(self) -> Array:
        """(1, 3): the middle of the part that moved most, or (0, 3) if no shift exceeds its own error.

        A part spans several nodes, unlike a false match.
        """
        extended = percentile_filter(self._squared_shifts, thresholds.EXTENDED_PERCENTILE, 3, mode="mirror")
        is_sure = self._squared_shifts > np.square(self.nodes[..., 3:-1], dtype=float).sum(axis=-1)
        sizes = (extended * is_sure)[self._measured]
        return self.measured_points[[sizes.argmax()] if sizes.any() else []]

    def to_dict(self) -> dict[str, Any]:
        nodes = b64encode(self.nodes.tobytes()).decode()
        return {"to_ras": self.to_ras, "shape": self.nodes.shape[:3], "nodes_float16_base64": nodes}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        nodes = np.frombuffer(b64decode(stored["nodes_float16_base64"]), _STORED)
        return cls(np.array(stored["to_ras"], float), nodes.reshape(*map(int, stored["shape"]), _COLUMNS))

    @cached_property
    def _squared_shifts(self) -> Array:
        return np.square(self.nodes[..., :3], dtype=float).sum(axis=-1)

    @cached_property
    def _measured(self) -> Array:
        return self.nodes[..., -1] > 0

    @cached_property
    def _evidence(self) -> KDTree:
        return KDTree(self.measured_points)

    @cached_property
    def _channels(self) -> Array:
        """(12, k, j, i): the shifts and their second moments.

        Interpolating the moments makes a point between nodes that disagree as uncertain as they differ.
        """
        shape = self.nodes.shape[:3]
        roots = np.zeros((*shape, 3, 3))
        roots[..., _LOWER[0], _LOWER[1]] = self.nodes[..., 3:-1]
        shifts = self.nodes[..., :3].astype(float)
        moments = about_zero(shifts, roots @ roots.swapaxes(-1, -2)).reshape(*shape, 9)
        return np.moveaxis(np.concatenate([shifts, moments], axis=-1), -1, 0).copy()


def shifts_at(fields: tuple[ShiftField, ...], points: Array) -> tuple[Array, Array, Array]:
    """As `ShiftField.at`. The first field serves the points that it measured, and the last one the others."""
    shifts, covariances, measured = fields[0].at(points)
    if len(fields) > 1 and not measured.all():
        others = ~measured
        shifts[others], covariances[others], measured[others] = fields[-1].at(points[others])
    return shifts, covariances, measured
