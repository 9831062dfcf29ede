"""Reading what the options of speckle-track name."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.files.plus import NO_IMAGE_POSES
from FreehandSpeckleTrackingLib.files.poses import read_image_to_probe, read_tracker
from FreehandSpeckleTrackingLib.files.sweeps import read_sweep
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError


def read_scan(
    options: Namespace, path: Path, frames: Sequence[int] | None, pose_file: Path | None = None
) -> tuple[Sweep, Array | None]:
    """A sweep, and its poses from `pose_file` or, with --tracked, from its own file."""
    sizes, (first, last) = options.pixel_size, frames or (0, None)
    if sizes is not None and len(sizes) > 2:
        raise InputError("--pixel-size takes one size, or x and y.")
    image_to_probe = options.image_to_probe and read_image_to_probe(options.image_to_probe)
    sweep = read_sweep(
        path,
        spacing=sizes and (sizes[0], sizes[-1]),
        start=first,
        stop=None if last is None else last + 1,
        upside_down=options.upside_down,
        box=options.region and tuple(options.region),
        transform=options.transform if pose_file in (None, path) else None,
        image_to_probe=image_to_probe,
    )
    try:
        sweep.require_spacing()
    except InputError as error:
        raise InputError(f"{error} The option is --pixel-size.") from error
    if pose_file is not None:
        return read_tracker(pose_file, sweep, transform=options.transform, image_to_probe=image_to_probe)
    if not getattr(options, "tracked", False):
        return sweep, None
    if sweep.poses is None:
        raise InputError(f"{NO_IMAGE_POSES} Or give the poses in a file of their own.")
    return sweep, sweep.poses


def read_calibration(path: Path) -> Calibration:
    return Calibration.load(results.file_or_inside(path, results.CALIBRATION))


def listed(value: Any) -> list[Any]:
    """An option that may be repeated is a list, but a batch's table gives one value."""
    return [] if value is None else value if isinstance(value, list) else [value]


def for_each_sweep(values: Any, sweeps: int, option: str, *, shared: bool = False) -> list[Any]:
    """A repeated option's values, or all None. If it may be `shared`, one value serves every sweep."""
    given = listed(values)
    if not given or (shared and len(given) == 1):
        return (given or [None]) * sweeps
    if len(given) != sweeps:
        raise InputError(f"There are {sweeps} sweeps, so give {option} {sweeps} times, not {len(given)}.")
    return given
