"""What a tracking method returns."""

from typing import NamedTuple

from FreehandSpeckleTrackingLib.patches import PatchGrid
from FreehandSpeckleTrackingLib.uncertainty import ErrorSource
from ImagePoseLib.arrays import Array


class Estimate(NamedTuple):
    out_of_plane: Array  # (frames - 1, 3) steps of tz, tilt and yaw, with net motion along +z
    error_sources: tuple[ErrorSource, ...]
    grid: PatchGrid
    patch_use: Array  # (frames, patches of the grid): the share of the candidates that was fused
    reasons: tuple[str, ...]
