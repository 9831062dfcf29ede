"""Pictures of two volumes fused, in Slicer's three planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import ImageDraw

from ImagePoseLib.arrays import Array
from ImagePoseLib.formatting import length
from ImagePoseLib.report.drawing import Picture, blank, column, row, titled, write
from ImagePoseLib.report.plots import ticks
from ImagePoseLib.report.slices import MARK_COLOUR, Plane, to_picture, windowed
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.report.appearance import (
    FIXED_COLOUR,
    MOVING_COLOUR,
    Appearance,
    appearance,
    hot_colours,
)
from MIRegistrationCovarianceLib.result import Registration

# RAS directions to the right and downwards, and the letters at the left and the top.
_VIEWS = {
    "Axial": ((-1, 0, 0), (0, -1, 0), "RA"),
    "Coronal": ((-1, 0, 0), (0, 0, -1), "RS"),
    "Sagittal": ((0, -1, 0), (0, 0, -1), "AS"),
}
_SQUARES = 6  # along a checkerboard's side
_ERROR_PIXELS = 20  # along a side; the error varies slowly, so it is drawn from few points
# No green, which would read as a pass whatever the scale.
_ERROR_COLOURS = np.array([(0.2, 0.5, 1.0), (0.7, 0.3, 0.9), (1.0, 0.4, 0.3), (1.0, 0.95, 0.2)], np.float32)
_OUTLINE_COLOUR = (0.2, 0.8, 1.0)


@dataclass(frozen=True, eq=False)
class Views:
    """The three planes through one point, with the fixed volume's brightness on them."""

    planes: tuple[Plane, ...]
    fixed: Array


@dataclass(frozen=True, eq=False)
class Fusion:
    """Two volumes, each with its window."""

    fixed: Volume
    moving: Volume
    looks: tuple[Appearance, Appearance]

    @classmethod
    def of(cls, fixed: Volume, moving: Volume, ct_window: str) -> Self:
        return cls(fixed, moving, (appearance(fixed, ct_window), appearance(moving, ct_window)))

    @property
    def legend(self) -> str:
        """Which colour is which volume."""
        if self.looks[0].hot == self.looks[1].hot:
            return "Green is the fixed volume and magenta the moving one."
        return f"The {'fixed' if self.looks[0].hot else 'moving'} volume is in hot colours over the other."

    def views(self, centre: Array, width: float, pixels: int) -> Views:
        planes = tuple(Plane(centre, right, down, width, pixels) for right, down, _ in _VIEWS.values())
        values = np.array([plane.sample(self.fixed) for plane in planes])
        return Views(planes, windowed(values, self.looks[0].low, self.looks[0].high))

    def moved(self, views: Views, moving_to_fixed: Array) -> Array:
        """The moving volume's brightness on the planes."""
        values = np.array([plane.sample(self.moving, moving_to_fixed) for plane in views.planes])
        return windowed(values, self.looks[1].low, self.looks[1].high)

    def blend(self, views: Views, moved: Array) -> Array:
        """(3, rows, cols, 3) colours."""
        if self.looks[0].hot == self.looks[1].hot:
            colours = np.array([FIXED_COLOUR, MOVING_COLOUR], np.float32)
            return np.stack([views.fixed, moved], axis=-1) @ colours
        uptake, anatomy = (views.fixed, moved) if self.looks[0].hot else (moved, views.fixed)
        return 1 - (1 - 0.6 * anatomy[..., None]) * (1 - 0.9 * hot_colours(uptake))


def checkerboard(views: Views, moved: Array) -> Array:
    squares = np.arange(moved.shape[-1]) * _SQUARES // moved.shape[-1]
    return np.where((squares + squares[:, None]) % 2, moved, views.fixed)


def outlined(views: Views, colours: Array, mask: Volume) -> Array:
    """The colours with the edge of a mask drawn on them."""
    inside = np.array([plane.sample(mask) > 0.5 for plane in views.planes])
    edge = np.zeros_like(inside)
    edge[:, 1:] |= inside[:, 1:] != inside[:, :-1]
    edge[:, :, 1:] |= inside[:, :, 1:] != inside[:, :, :-1]
    return np.where(edge[..., None], _OUTLINE_COLOUR, colours)


def strip(views: Views, colours: Sequence[Array] | Array, label: str, *, cross: bool = False) -> Picture:
    """The three views side by side. `cross` marks the point that they pass through."""
    pictures = []
    for (name, (*_, letters)), plane, each in zip(_VIEWS.items(), views.planes, colours, strict=True):
        picture, middle = plane.picture(each), plane.pixels / 2
        write(picture, (4, middle), letters[0], "white", "lm")
        write(picture, (middle, 3), letters[1], "white", "ma")
        for near, far in ((-14, -5), (5, 14)) * cross:
            ImageDraw.Draw(picture).line((middle + near, middle, middle + far, middle), MARK_COLOUR)
            ImageDraw.Draw(picture).line((middle, middle + near, middle, middle + far), MARK_COLOUR)
        pictures.append(titled(picture, f"{label}, {name.lower()}" if label else name))
    return row(pictures)


def error_strip(views: Views, result: Registration) -> Picture | None:
    """The 95% error in colour over the fixed volume, with its scale; None if it is nowhere determined."""
    coarse = [Plane(each.centre, each.right, each.down, each.width, _ERROR_PIXELS) for each in views.planes]
    errors = result.error_95(np.reshape([plane.points for plane in coarse], (-1, 3)))
    typical = result.error_95(result.overlap_points)
    if not np.isfinite(typical).any():
        return None
    top = ticks(0, 2 * max(np.percentile(typical[np.isfinite(typical)], 90), 1e-4), most=8)[-1]
    tints = _error_colours(np.nan_to_num(errors / top, nan=1).reshape(3, _ERROR_PIXELS, _ERROR_PIXELS))
    size = (views.planes[0].pixels,) * 2
    smooth = np.array([to_picture(tint).resize(size) for tint in tints]) / np.float32(255)
    pictures = strip(views, smooth * (0.25 + 0.75 * views.fixed[..., None]), "Error (95%)")
    scale, left, width = blank(pictures.width, 18), pictures.width // 4, pictures.width // 2
    scale.paste(to_picture(_error_colours(np.tile(np.linspace(0, 1, width), (12, 1)))), (left, 3))
    write(scale, (left - 6, 9), "0", anchor="rm")
    write(scale, (left + width + 6, 9), f"{length(top)} or more", anchor="lm")
    return column([pictures, scale], gap=2)


def _error_colours(shares: Array) -> Array:
    stops = np.linspace(0, 1, len(_ERROR_COLOURS))
    return np.stack([np.interp(shares, stops, channel) for channel in _ERROR_COLOURS.T], axis=-1)
