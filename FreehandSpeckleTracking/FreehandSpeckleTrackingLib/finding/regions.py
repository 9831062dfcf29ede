"""`find_region`: from a sweep to its box or fan, less the graphics."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from FreehandSpeckleTrackingLib.finding.depth_changes import find_depth_change
from FreehandSpeckleTrackingLib.finding.graphics import find_graphics
from FreehandSpeckleTrackingLib.finding.history import History
from FreehandSpeckleTrackingLib.finding.shapes import fit_box, fit_fan
from FreehandSpeckleTrackingLib.finding.support import echo_support
from FreehandSpeckleTrackingLib.pixel_poses import depth_change
from FreehandSpeckleTrackingLib.region import Region
from ImagePoseLib.arrays import Array

if TYPE_CHECKING:
    from FreehandSpeckleTrackingLib.sweep import Sweep


def find_region(sweep: "Sweep") -> Region:
    rows, cols = sweep.frames.shape[1:3]
    limit = Region((rows, cols), sweep.require_spacing(), sweep.box or (0, 0, cols, rows))
    history = History.sample(sweep.grey, len(sweep))
    support = np.zeros((rows, cols), bool)
    support[limit.crop] = echo_support(history.cropped(limit.crop))
    changed = find_depth_change(history, support, sweep.grey)
    if changed is not None:
        raise depth_change(sweep.numbers[changed])
    region = _fit(limit, support, history)
    echoes = np.ones((rows, cols), bool)
    echoes[region.crop] = ~find_graphics(history.cropped(region.crop), region.mask[region.crop])
    return replace(region, echoes=echoes, cropped=sweep.box is not None)


def _fit(limit: Region, support: Array, history: History) -> Region:
    fan = fit_fan(support, limit.spacing)
    if fan is None and not limit.mask.all():  # the user's box may hide a fan's sides
        fan = fit_fan(echo_support(history), limit.spacing)
    if fan is not None:
        in_fan = replace(limit, fan=fan).mask & support
        if in_fan.sum() > 0.9 * support.sum():
            return replace(limit, fan=fan, box=fit_box(in_fan, stray=0))
    return replace(limit, box=fit_box(support))
