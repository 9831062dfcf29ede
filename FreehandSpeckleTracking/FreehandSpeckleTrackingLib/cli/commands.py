"""What each subcommand of speckle-track does with its options."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.compounding.compound import compound
from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.files.plus import NO_IMAGE_POSES
from FreehandSpeckleTrackingLib.files.poses import read_image_to_probe, read_poses
from FreehandSpeckleTrackingLib.files.sweeps import read_sweep
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction, describe
from FreehandSpeckleTrackingLib.tracking.track import track
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib.arrays import Array
from ImagePoseLib.cli.command import Exit
from ImagePoseLib.cli.options import input_paths, settings_from
from ImagePoseLib.cli.terminal import Outcome, progress_bar, verdict_lines
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file, output_folder
from ImagePoseLib.files.points import read_points
from ImagePoseLib.files.volumes import read_volume
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.volume import Volume

_MOST_LABELS = 50
_AT_EDGE = " It reaches the edge of what was scanned, so the anatomy may go on."


def calibrate_probe(options: Namespace) -> int:
    with _calibration_output(options) as (file, picture), progress_bar(options.quiet) as progress:
        progress(0, "Reading")
        sweep = _read_sweep(options, options.poses)
        if options.tracked and sweep.poses is None:
            raise InputError(f"{NO_IMAGE_POSES} Or give them as --poses.")
        poses = options.poses and _read_poses(options.poses, sweep, options)
        poses = sweep.poses if options.tracked else poses
        if poses is not None and poses.shape[1] == 3:
            raise InputError("Calibration needs positions as well as orientations: columns x, y and z.")
        probe = calibrate(
            sweep, step=options.step, poses=poses, length=options.length, progress=stage(progress, 0.1, 0.9)
        )
        probe.save(file)
        if picture is not None:
            from FreehandSpeckleTrackingLib.cli.figures import draw_calibration

            progress(0.9, "Drawing")
            draw_calibration(probe, sweep).savefig(picture)
    print(probe.describe(), f"Written to {options.output}", sep="\n")
    return Exit.DONE


def reconstruct_sweep(options: Namespace, progress: Progress | None) -> Outcome:
    """The job of `reconstruct`, and of each row of `batch`."""
    tracking, compounding = settings_from(options, TrackSettings), settings_from(options, CompoundSettings)
    placement, report = _placement(options), stage(progress)
    if options.orientations_only and options.tracker is None:
        raise InputError("--orientations-only needs --tracker.")
    products = results.VOLUME, results.POSES, results.RESULT, results.PICTURE
    with output_folder(
        options.output, overwrite=options.overwrite, products=products, inputs=input_paths(options)
    ) as folder:
        report(0, "Reading")
        probe, sweep = _stored_calibration(options), _read_sweep(options, options.tracker)
        tracker = None if options.tracker is None else _read_poses(options.tracker, sweep, options)
        if tracker is not None and options.orientations_only:
            tracker = tracker[:, :3, :3]
        probe = probe or calibrate(sweep, length=options.length, progress=stage(progress, 0.1, 0.3))
        path = track(sweep, probe, tracker=tracker, progress=stage(progress, 0.3, 0.7), **tracking)
        settings = {
            **asdict(path.settings),  # a tracker may have overruled the direction
            **compounding,
            "pixel_size": sweep.spacing,
            "region": sweep.region.to_dict(),
            "length": options.length,
            "calibration": probe.describe(),
            "tracker": None if tracker is None else "poses" if tracker.shape[1] == 4 else "orientations",
        }
        result, volume = Reconstruction(path, sweep.numbers, placement, settings), None
        if path.placed.any():
            volume = compound(sweep, result.poses, progress=stage(progress, 0.7, 0.8), **compounding)
            settings["voxel_size"] = round(float(volume.spacing[0]), 9)
        report(0.8, "Writing")
        results.write_reconstruction(result, sweep, volume, folder)
        from FreehandSpeckleTrackingLib.cli.figures import draw_reconstruction

        report(0.9, "Drawing")
        draw_reconstruction(result, sweep, volume).savefig(folder / results.PICTURE)
    return Outcome(path.verdict, result.lines(), result.key_figures())


def measure(options: Namespace) -> int:
    result = results.read_reconstruction(options.result)
    if options.labels is not None:
        lines = [
            _line(f"Label {label}", result.volume_of(mask), "mL")
            for label, mask in _masks(read_volume(options.labels))
        ]
    else:
        points = (
            np.reshape(options.between, (2, 3))
            if options.between
            else read_points(options.line, options.coordinates).ras
        )
        if len(points) != 2:
            raise InputError(f"A line needs 2 points, and the file holds {len(points)}.")
        lines = [_line("Distance", result.distance(points), "mm")]
    verdict = result.trajectory.verdict
    print(*verdict_lines(verdict), *lines, sep="\n")
    return Exit.DONE if verdict.reliable else Exit.UNRELIABLE


def _read_sweep(options: Namespace, pose_file: Path | None) -> Sweep:
    sizes, (first, last) = options.pixel_size, options.frames or (0, None)
    if sizes is not None and len(sizes) > 2:
        raise InputError("--pixel-size takes one size, or x and y.")
    sweep = read_sweep(
        options.sweep,
        spacing=sizes and (sizes[0], sizes[-1]),
        start=first,
        stop=None if last is None else last + 1,
        upside_down=options.upside_down,
        box=options.region and tuple(options.region),
        transform=options.transform if pose_file in (None, options.sweep) else None,
        image_to_probe=options.image_to_probe and read_image_to_probe(options.image_to_probe),
    )
    try:
        sweep.require_spacing()
    except InputError as error:
        raise InputError(f"{error} The option is --pixel-size.") from error
    return sweep


def _read_poses(path: Path, sweep: Sweep, options: Namespace) -> Array:
    matrix = options.image_to_probe and read_image_to_probe(options.image_to_probe)
    return read_poses(path, sweep, transform=options.transform, image_to_probe=matrix)


def _stored_calibration(options: Namespace) -> Calibration | None:
    if options.calibration is not None and options.length is not None:
        raise InputError("Give --calibration or --length, not both.")
    if options.calibration is None and options.length is None:
        raise InputError(
            "There is no volume without a calibration. Make one with 'speckle-track calibrate' and give it "
            "as --calibration, or give this sweep's length, measured with a ruler, as --length."
        )
    return options.calibration and Calibration.load(
        results.file_or_inside(options.calibration, results.CALIBRATION)
    )


def _placement(options: Namespace) -> Placement | None:
    if (options.probe_on is None) != (options.image_left is None):
        raise InputError("Give both --probe-on and --image-left, or neither.")
    return options.probe_on and Placement(options.probe_on, options.image_left)


@contextmanager
def _calibration_output(options: Namespace) -> Iterator[tuple[Path, Path | None]]:
    """Where to write the calibration, and its picture if there is a folder."""
    overwrite, inputs = options.overwrite, input_paths(options)
    if options.output.suffix.lower() == ".json":
        with output_file(options.output, overwrite=overwrite, inputs=inputs) as file:
            yield file, None
        return
    products = results.CALIBRATION, results.PICTURE
    with output_folder(options.output, overwrite=overwrite, products=products, inputs=inputs) as folder:
        yield folder / results.CALIBRATION, folder / results.PICTURE


def _masks(labels: Volume) -> Iterator[tuple[int, Volume]]:
    values = np.unique(labels.array[labels.array != 0])
    if not len(values):
        raise InputError("The label map is empty.")
    if len(values) > _MOST_LABELS or (values != np.round(values)).any():
        raise InputError(f"This is not a label map: it needs at most {_MOST_LABELS} whole numbers besides 0.")
    for value in values:
        yield int(value), Volume(labels.array == value, labels.ijk_to_ras)


def _line(name: str, measurement: Measurement, unit: str) -> str:
    return f"{name}: {describe(measurement, unit)}." + _AT_EDGE * measurement.touches_edge
