"""`find_region`: from a sweep to its box or fan, less the annotations."""

from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.errors import depth_change
from FreehandSpeckleTrackingLib.geometry.region import Box, Region
from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.annotations import find_annotations
from FreehandSpeckleTrackingLib.region_detection.depth_changes import find_moved_edges
from FreehandSpeckleTrackingLib.region_detection.echo_mask import echo_support
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import Grey, PixelStatistics, SparseFrames
from FreehandSpeckleTrackingLib.region_detection.shape_fit import fit_box, fit_fan
from FreehandSpeckleTrackingLib.region_detection.zoom_changes import find_zoom_change
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError


def find_region(grey: Grey, numbers: Array, spacing: tuple[float, float], box: Box | None) -> Region:
    """`grey` gives a frame by its index, and `numbers` name the frames in messages.

    Raises `InputError` if the depth changes, or if text hides most of the image.
    """
    rows, cols = grey(0).shape
    limit = Region((rows, cols), spacing, box or (0, 0, cols, rows))
    sparse = SparseFrames.read(grey, len(numbers), limit.crop)
    seen = PixelStatistics.sample(grey, sparse.indices)
    support = np.zeros((rows, cols), bool)
    support[limit.crop] = echo_support(seen.cropped(limit.crop))
    if (changed := find_moved_edges(seen, support, grey)) is not None:
        raise depth_change(numbers[changed])
    region = _fit(limit, support, seen)
    inside, echoes = region.mask[region.crop], np.ones((rows, cols), bool)
    echoes[region.crop] = ~find_annotations(seen.cropped(region.crop), inside)
    if (hidden := 1 - echoes[region.crop][inside].mean()) > thresholds.MOST_INK:
        raise InputError(
            f"Text or graphics cover {hidden:.0%} of the image. "
            "Record without them, or limit the region to a part that they leave clear."
        )
    if (changed := find_zoom_change(sparse, grey, region.crop, inside & echoes[region.crop])) is not None:
        raise depth_change(numbers[changed])
    return replace(region, echoes=echoes, cropped=box is not None, support=support)


def _fit(limit: Region, support: Array, seen: PixelStatistics) -> Region:
    fan = fit_fan(support, limit.spacing)
    if fan is None and not limit.mask.all():  # the user's box may hide a fan's sides
        fan = fit_fan(echo_support(seen), limit.spacing)
    if fan is not None:
        in_fan = replace(limit, fan=fan).mask & support
        if in_fan.sum() > thresholds.IN_FAN_SHARE * support.sum():
            return replace(limit, fan=fan, box=fit_box(in_fan, stray=0))
    return replace(limit, box=fit_box(support))
