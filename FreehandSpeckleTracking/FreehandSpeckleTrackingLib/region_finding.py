"""Finds the echoes among a scanner's borders, captions and rulers."""

from typing import TYPE_CHECKING

from FreehandSpeckleTrackingLib.region import Region

if TYPE_CHECKING:
    from FreehandSpeckleTrackingLib.sweep import Sweep


def find_region(sweep: "Sweep") -> Region:
    rows, cols = sweep.frames.shape[1:3]
    return Region((rows, cols), sweep.require_spacing(), sweep.box or (0, 0, cols, rows))
