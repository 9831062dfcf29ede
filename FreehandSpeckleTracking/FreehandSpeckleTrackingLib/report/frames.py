"""One frame as a picture: its echoes alone, with axes in pixels."""

import numpy as np
from PIL import Image, ImageDraw

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.report.drawing import Picture, blank, titled, write
from ImagePoseLib.report.plots import ticks
from ImagePoseLib.report.slices import add_scale_bar, to_picture, windowed

_OUTSIDE = np.array([0.11, 0.16, 0.25], np.float32)  # a dark blue, which no grey echo has
_LEFT, _BOTTOM, _RIGHT = 34, 20, 14  # pixels for the axes' numbers


def frame_picture(
    sweep: Sweep, index: int, side: int = 300, outlines: dict[str, Array] | None = None
) -> Picture:
    """The image region at most `side` pixels large. `outlines` are (m, corners, 2) frame mm, by colour."""
    region = sweep.region
    corner, extent = np.array(region.box[:2]), np.subtract(region.box[2:], region.box[:2])
    mm_per_pixel = (extent * region.spacing).max() / side
    zoom = np.array(region.spacing) / mm_per_pixel
    width, height = np.maximum(np.rint(extent * zoom), 1).astype(int).tolist()
    mask = region.mask[region.crop]
    echoes = sweep.grey(index)[region.crop].astype(np.float32)
    low, high = np.percentile(echoes[mask], (0, 99.9)) if mask.any() else (0, 1)
    # Masked before shrinking, so that no trace of a caption is left.
    grey, inside = (
        np.asarray(Image.fromarray(each).resize((width, height), Image.Resampling.BOX))[..., None]
        for each in (windowed(echoes, float(low), float(high)) * mask, mask.astype(np.float32))
    )
    image = to_picture(grey + (1 - inside) * _OUTSIDE)
    for colour, polygons in (outlines or {}).items():
        for polygon in (polygons / region.spacing - corner + 0.5) * zoom:
            ImageDraw.Draw(image).polygon(polygon.ravel().tolist(), outline=colour)
    add_scale_bar(image, mm_per_pixel)
    picture = blank(_LEFT + width + _RIGHT, height + _BOTTOM + 8)
    picture.paste(image, (_LEFT, 8))
    pen = ImageDraw.Draw(picture)
    for col in ticks(corner[0], corner[0] + extent[0]):
        x = _LEFT + (col - corner[0] + 0.5) * zoom[0]
        pen.line((x, 8 + height, x, 11 + height), "#444")
        write(picture, (x, 12 + height), f"{col:g}", anchor="ma", size=12)
    for row in ticks(corner[1], corner[1] + extent[1]):
        y = 8 + (row - corner[1] + 0.5) * zoom[1]
        pen.line((_LEFT - 3, y, _LEFT, y), "#444")
        write(picture, (_LEFT - 5, y), f"{row:g}", anchor="rm", size=12)
    return titled(picture, f"Frame {sweep.numbers[index]} (axes in pixels)")
