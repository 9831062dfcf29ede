"""`find_region`: from a sweep to its box or fan, less the graphics."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.errors import depth_change
from FreehandSpeckleTrackingLib.geometry.region import Box, Region
from FreehandSpeckleTrackingLib.region_detection.annotations import find_graphics
from FreehandSpeckleTrackingLib.region_detection.depth_changes import find_depth_change
from FreehandSpeckleTrackingLib.region_detection.echo_mask import echo_support
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import History
from FreehandSpeckleTrackingLib.region_detection.shape_fit import fit_box, fit_fan
from ImagePoseLib.arrays import Array


def find_region(
    grey: Callable[[int], Array], numbers: Array, spacing: tuple[float, float], box: Box | None
) -> Region:
    """`grey` gives a frame by its index, and `numbers` name the frames in messages."""
    rows, cols = grey(0).shape
    limit = Region((rows, cols), spacing, box or (0, 0, cols, rows))
    history = History.sample(grey, len(numbers))
    support = np.zeros((rows, cols), bool)
    support[limit.crop] = echo_support(history.cropped(limit.crop))
    changed = find_depth_change(history, support, grey)
    if changed is not None:
        raise depth_change(numbers[changed])
    region = _fit(limit, support, history)
    echoes = np.ones((rows, cols), bool)
    echoes[region.crop] = ~find_graphics(history.cropped(region.crop), region.mask[region.crop])
    return replace(region, echoes=echoes, cropped=box is not None)


def _fit(limit: Region, support: Array, history: History) -> Region:
    fan = fit_fan(support, limit.spacing)
    if fan is None and not limit.mask.all():  # the user's box may hide a fan's sides
        fan = fit_fan(echo_support(history), limit.spacing)
    if fan is not None:
        in_fan = replace(limit, fan=fan).mask & support
        if in_fan.sum() > 0.9 * support.sum():
            return replace(limit, fan=fan, box=fit_box(in_fan, stray=0))
    return replace(limit, box=fit_box(support))
