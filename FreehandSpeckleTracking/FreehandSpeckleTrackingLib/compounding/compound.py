"""`compound`: from frames and their poses to a volume in millimetres."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.compounding.binning import Binner
from FreehandSpeckleTrackingLib.compounding.frame_groups import make_sheets
from FreehandSpeckleTrackingLib.compounding.grid import Block, Grid
from FreehandSpeckleTrackingLib.compounding.splatting import fill_block
from FreehandSpeckleTrackingLib.settings import CompoundSettings
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_poses
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.runtime.threads import thread_count, thread_map
from ImagePoseLib.volume import Volume

_WORKING_VOXELS = 6_000_000  # in all threads' blocks together, at 13 bytes each


def compound(sweep: Sweep, poses: ArrayLike, *, progress: Progress | None = None, **settings: Any) -> Volume:
    """The volume that the frames fill, in the space that `poses` map to.

    poses: (n, 4, 4) rigid, from each frame's mm; frames with NaN are left out.
    settings: the fields of `CompoundSettings`.

    Gaps between consecutive frames are interpolated up to 5 mm. Voxels that were not scanned are 0.
    Integer frames keep their type.
    """
    chosen, report = CompoundSettings(**settings), stage(progress)
    matrices = checked_poses(poses, len(sweep))
    placed = np.flatnonzero(np.isfinite(matrices[:, 0, 0]))
    if not len(placed):
        raise InputError("No frame has a pose, so there is no volume.")
    report(0, "Building the volume")
    maximum = chosen.mode == "maximum"
    grid = Grid.around(sweep.region, matrices[placed], chosen.voxel_size)
    binner = Binner(sweep, grid.voxel_size, maximum)
    sheets = make_sheets(placed, matrices[placed], binner, grid)
    lows = np.array([sheet.corners.min(axis=0) - sheet.reach for sheet in sheets])[:, ::-1]
    highs = np.array([sheet.corners.max(axis=0) + sheet.reach for sheet in sheets])[:, ::-1]
    is_integer = sweep.frames.dtype.kind != "f" and sweep.frames.dtype.itemsize <= 2
    array = np.empty(grid.shape, sweep.frames.dtype.newbyteorder("=") if is_integer else np.float32)

    def fill(block: Block) -> None:
        starts, stops = np.array([(part.start, part.stop) for part in block]).T
        near = np.flatnonzero(((highs >= starts) & (lows < stops)).all(axis=1))
        values = fill_block(block, (sheets[index] for index in near), binner, maximum)
        array[block] = np.rint(values, out=values) if is_integer else values

    threads = max(1, thread_count())
    blocks = grid.blocks(_WORKING_VOXELS // threads, threads)
    for done, _ in enumerate(thread_map(fill, blocks), 1):
        report(done / len(blocks), "Building the volume")
    return Volume(array, grid.ijk_to_world)
