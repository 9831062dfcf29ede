"""A grid of patches over a beam-space image, and where they lie in the frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from FreehandSpeckleTrackingLib.geometry.pose_chain import elevation_basis, pivot_of, slide_basis
from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

BORDER = 2  # pixels around a patch that sub-pixel interpolation reads


@dataclass(frozen=True, eq=False)
class PatchGrid:
    """`layout` (rows, cols) patches of `size` pixels, spread evenly and numbered row by row.

    The pixels are those of the region's beam-space image after averaging blocks of `binning`.
    """

    region: Region
    size: tuple[int, int]
    layout: tuple[int, int]
    binning: tuple[int, int] = (1, 1)

    @classmethod
    def covering(
        cls, region: Region, size: tuple[int, int], most: int, binning: tuple[int, int] = (1, 1)
    ) -> "PatchGrid":
        """As many patches as fit, or about `most` with gaps between them."""
        room = (np.array(region.shape) // binning - 2 * BORDER) / size
        if room.min() < 2:
            raise InputError("The image region is too small to track. Record at a higher resolution.")
        rows, cols = np.maximum(room * min(1, np.sqrt(most / room.prod())) + 0.2, 2).astype(int).tolist()
        return cls(region, size, (rows, cols), binning)

    def __len__(self) -> int:
        return self.layout[0] * self.layout[1]

    @cached_property
    def corners(self) -> Array:
        """(q, 2): the row and column of each patch's first pixel."""
        starts = (
            np.linspace(BORDER, last, count) for last, count in zip(self._last, self.layout, strict=True)
        )
        return np.stack(np.meshgrid(*starts, indexing="ij"), axis=-1).reshape(-1, 2).round().astype(np.intp)

    @cached_property
    def centres_mm(self) -> Array:
        return self._to_mm((0, 0))

    @cached_property
    def pixel_mm(self) -> Array:
        """(q, 2, 2): the frame's (x, y) mm per pixel down (column 0) and across (column 1) each patch."""
        return np.stack([self._to_mm(half) - self._to_mm(-half) for half in np.eye(2) / 2], axis=-1)

    @property
    def size_mm(self) -> Array:
        """(q, 2): width across the beam and height along it."""
        return (np.linalg.norm(self.pixel_mm, axis=1) * self.size)[:, ::-1]

    @cached_property
    def elevation_basis(self) -> Array:
        """(q, 3): mm that each patch leaves the plane per unit of a step's (tz, tilt, yaw)."""
        return elevation_basis(self.centres_mm, pivot_of(self.region.outline))

    @cached_property
    def reach(self) -> Array:
        """The most that any patch leaves the plane per unit of (tz, tilt, yaw)."""
        return np.abs(self.elevation_basis).max(axis=0)

    @property
    def grains(self) -> float:
        """About how many independent values a patch holds, at the binning that suits its speckle."""
        return self.size[0] * self.size[1] / 12

    @cached_property
    def shift_basis(self) -> Array:
        """(q, 2, 3): (rows, cols) by which each patch's content moves per unit of a step's (tx, ty, roll)."""
        return -np.linalg.solve(self.pixel_mm, slide_basis(self.centres_mm, pivot_of(self.region.outline)))

    @cached_property
    def swing_basis(self) -> Array:
        """(q, 3): radians by which the beams through a patch's tissue turn per unit of (tx, ty, roll)."""
        angles = [np.arctan2(*(self._to_mm((1, side)) - self._to_mm((0, side))).T) for side in (0, 1)]
        return (angles[1] - angles[0])[:, None] * self.shift_basis[:, 1] - (0, 0, 1)

    @cached_property
    def lean_basis(self) -> Array:
        """(q, 3): radians by which those beams turn out of the plane per unit of (tz, tilt, yaw)."""
        x, y = (self.pixel_mm[..., 0] / np.linalg.norm(self.pixel_mm[..., 0], axis=1, keepdims=True)).T
        return np.stack([0 * x, y, -x], axis=1)

    def cut(self, image: Array) -> Array:
        """(q, height, width): a copy of each patch."""
        return sliding_window_view(image, self.size)[self.corners[:, 0], self.corners[:, 1]]

    def reachable(self, offsets: Array) -> Array:
        """The nearest whole (..., q, 2) offsets that keep each patch and its border inside the image."""
        return np.clip(np.rint(offsets).astype(np.intp), BORDER - self.corners, self._last - self.corners)

    @cached_property
    def _last(self) -> Array:
        return np.array(self.region.shape) // self.binning - self.size - BORDER

    def _to_mm(self, offset: Array | tuple[int, int]) -> Array:
        middles = (self.corners + np.array(self.size) / 2 + offset) * self.binning - 0.5
        return self.region.to_mm(*middles.T)
