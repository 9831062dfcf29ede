"""`compound`: from frames and their poses to a volume in millimetres."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.compounding.echoes import Levels, as_type, mean_of
from FreehandSpeckleTrackingLib.compounding.frame_groups import group_frames
from FreehandSpeckleTrackingLib.compounding.grid import Grid, slice_spacing
from FreehandSpeckleTrackingLib.compounding.interpolation import Interpolator, Tiling
from FreehandSpeckleTrackingLib.settings import CompoundSettings
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_poses
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.runtime.threads import thread_count, thread_map
from ImagePoseLib.volume import Volume

# Working memory of all threads together: this many bytes, or this share of the frames' if that is more.
_WORKING_BYTES, _WORKING_SHARE = 40_000_000, 0.12


def compound(
    sweep: Sweep | Sequence[Sweep],
    poses: ArrayLike | Sequence[ArrayLike],
    *,
    mode: str = CompoundSettings.mode,
    voxel_size: float = CompoundSettings.voxel_size,
    progress: Progress | None = None,
) -> Volume:
    """Build the volume that frames fill, in the space that their poses map to.

    Parameters
    ----------
    sweep : Sweep or sequence of Sweep
        The frames. Several sweeps make one volume, so their poses must map to one space, such as a tracker's.
    poses : (n, 4, 4) array, or one for each sweep
        Rigid matrices from each frame's mm. Frames with NaN are left out.
    mode : {"mean", "maximum"}
        How pixels that fall in one voxel are combined.
    voxel_size : float
        The edge of cubic voxels, in mm. 0 keeps the first sweep's pixel size in its plane, where memory
        allows, with longer voxels along the sweep.
    progress : callable, optional
        Takes (fraction done, message), and cancels by raising `Cancelled`.

    Returns
    -------
    Volume
        Of modality "US", along the axes of the first placed frame. Gaps of up to 5 mm between consecutive
        frames are interpolated. Voxels that were not scanned are 0 and all others are above that; for frames
        with negative values, read the array's minimum for 0. Frames of 8 or 16 bits keep their type.

    Examples
    --------
    >>> from FreehandSpeckleTrackingLib import compound, samples
    >>> sweep = samples.sample_sweep()
    >>> compound(sweep, sweep.poses).spacing.round(2).tolist()
    [0.12, 0.12, 0.28]
    """
    settings, report = CompoundSettings(mode=mode, voxel_size=voxel_size), stage(progress)
    sweeps, indices, paths = zip(*_placed_frames(sweep, poses), strict=True)
    report(0, "Building the volume")
    maximum, levels = settings.mode == "maximum", Levels.of(sweeps)
    grid = Grid.around([one.region for one in sweeps], paths, settings.voxel_size)
    groups = [
        group
        for part in zip(sweeps, indices, paths, strict=True)
        for group in group_frames(*part, grid, levels)
    ]
    rise = thresholds.TILE_RISE * slice_spacing(sweeps[0].region)
    threads = max(1, thread_count())
    memory = int(max(_WORKING_BYTES, _WORKING_SHARE * sum(one.frames.nbytes for one in sweeps)))
    array, axes = np.zeros(grid.shape, levels.working_type), sorted({group.axis for group in groups})
    # Frames that face along different axes are interpolated apart, and each direction counts once.
    counts = np.zeros(grid.shape, np.uint8) if len(axes) > 1 else None
    for turn, axis in enumerate(axes):
        facing = [group for group in groups if group.axis == axis]
        tiling = Tiling.covering(grid.shape, facing, rise)
        interpolator = Interpolator(facing, tiling, levels.working_type, maximum)
        slabs = interpolator.slabs(grid.shape[2 - axis], memory // threads, threads)
        for done, _ in enumerate(thread_map(partial(_fill, array, counts, interpolator, axis), slabs), 1):
            report((turn + done / len(slabs)) / len(axes), "Building the volume")
    if levels.background:
        array += levels.background
    if array.dtype != levels.volume_type:
        array = as_type(array, levels.volume_type)
    return Volume(array, grid.ijk_to_world, modality="US")


def _placed_frames(
    sweep: Sweep | Sequence[Sweep], poses: ArrayLike | Sequence[ArrayLike]
) -> list[tuple[Sweep, Array, Array]]:
    """Each sweep that has any pose, with the indices and poses of those frames."""
    if isinstance(sweep, Sweep):
        pairs = [(sweep, poses)]
    elif not isinstance(sweep, Sequence) or not all(isinstance(one, Sweep) for one in sweep):
        raise InputError("Give a Sweep, or a list of them.")
    elif isinstance(poses, Sequence | np.ndarray) and len(poses) == len(sweep):
        pairs = list(zip(sweep, poses, strict=True))
    else:
        raise InputError(f"Each sweep needs its own poses, so give a list of {len(sweep)}.")
    placed = []
    for one, path in pairs:
        matrices = checked_poses(path, len(one))
        if len(indices := np.flatnonzero(np.isfinite(matrices[:, 0, 0]))):
            placed.append((one, indices, matrices[indices]))
    if not placed:
        raise InputError("No frame has a pose, so there is no volume.")
    return placed


def _fill(array: Array, counts: Array | None, interpolator: Interpolator, axis: int, slab: range) -> None:
    """Put a slab's slices into `array`. `counts` of the directions already there are None if it has one."""
    for index, padded in interpolator.slices(slab):
        held = np.moveaxis(array, 2 - axis, 0)[index]
        values = padded[: held.shape[0], : held.shape[1]]
        if counts is None:
            held[:] = values
        elif interpolator.maximum:
            np.maximum(held, values, out=held)
        else:
            count = np.moveaxis(counts, 2 - axis, 0)[index]
            total = held * count.astype(np.float32) + values
            count += values > 0
            held[:] = mean_of(total, count, array.dtype)
