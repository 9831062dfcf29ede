"""Planes through a volume, as pictures with a scale bar."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy import ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.formatting import length
from ImagePoseLib.report.drawing import Picture, write
from ImagePoseLib.report.plots import ticks
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume

MARK_COLOUR = "#ffd60a"


@dataclass(frozen=True, eq=False)
class Plane:
    """A square `width` mm across about `centre`. `right` and `down` are unit vectors in its space."""

    centre: Array
    right: ArrayLike
    down: ArrayLike
    width: float
    pixels: int = 280

    @property
    def points(self) -> Array:
        """(rows, cols, 3) mm: the middle of each pixel."""
        steps = ((np.arange(self.pixels) + 0.5) / self.pixels - 0.5) * self.width
        return (
            self.centre + steps[:, None] * np.array(self.right) + steps[:, None, None] * np.array(self.down)
        )

    def sample(self, volume: Volume, to_plane_space: Array | None = None) -> Array:
        """The volume's trilinear values, NaN outside it. The 4x4 moves the volume first."""
        placed = volume.ijk_to_ras if to_plane_space is None else to_plane_space @ volume.ijk_to_ras
        indices = transform_points(np.linalg.inv(placed), self.points)
        inside = (np.abs(indices - (volume.size - 1) / 2) <= volume.size / 2).all(axis=-1)
        # SciPy cannot interpolate half-precision numbers.
        array = volume.array.astype(np.float32) if volume.array.dtype == np.float16 else volume.array
        values = np.full(inside.shape, np.nan, np.float32)
        values[inside] = ndimage.map_coordinates(array, indices[inside].T[::-1], np.float32, 1, "nearest")
        return values

    def picture(self, colours: Array) -> Picture:
        """From (rows, cols) grey or (rows, cols, 3) colours between 0 and 1."""
        picture = to_picture(colours)
        add_scale_bar(picture, self.width / self.pixels)
        return picture


def windowed(values: Array, low: float, high: float) -> Array:
    """Brightness from 0 at `low` to 1 at `high`; NaN is black."""
    return np.nan_to_num(((values - low) / ((high - low) or 1)).clip(0, 1))


def to_picture(colours: Array) -> Picture:
    return Image.fromarray((255 * colours + 0.5).astype(np.uint8)).convert("RGB")


def add_scale_bar(picture: Picture, mm_per_pixel: float) -> None:
    bar = ticks(0, picture.width * mm_per_pixel, most=10)[1]
    left, bottom = 8, picture.height - 8
    ImageDraw.Draw(picture).line((left, bottom, left + bar / mm_per_pixel, bottom), MARK_COLOUR, 2)
    write(picture, (left, bottom - 3), length(bar), MARK_COLOUR, "ld", size=12)
