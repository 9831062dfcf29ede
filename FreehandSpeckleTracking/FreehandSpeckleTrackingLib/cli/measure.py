"""speckle-track measure"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.report.reconstruction import reconstruction_report
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction, describe
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement, Reading
from ImagePoseLib.arrays import Array
from ImagePoseLib.cli.command import Exit
from ImagePoseLib.cli.options import input_paths
from ImagePoseLib.cli.terminal import verdict_lines
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_folder, write_text_atomically
from ImagePoseLib.files.points import read_points
from ImagePoseLib.files.volumes import read_volume
from ImagePoseLib.volume import Volume

_MOST_LABELS = 50
_AT_EDGE = " It reaches the edge of what was scanned, so the anatomy may go on."


def measure(options: Namespace) -> int:
    result = results.read_reconstruction(options.result)
    found = list(_measurements(result, options))
    lines = [f"{name}: {describe(one, unit)}." + _AT_EDGE * one.touches_edge for name, unit, one in found]
    if options.output is not None:
        _write(result, [Reading.of(*entry, reliable=result.verdict.reliable) for entry in found], options)
        lines.append(f"Written to {options.output}")
    print(*verdict_lines(result.verdict), *lines, sep="\n")
    return Exit.DONE if result.verdict.reliable else Exit.UNRELIABLE


def _measurements(result: Reconstruction, options: Namespace) -> Iterator[tuple[str, str, Measurement]]:
    """Each one's name, unit and value."""
    if options.labels is not None:
        for label, mask in _masks(read_volume(options.labels)):
            yield f"Label {label}", "mL", result.volume_of(mask)
    elif options.axes is not None:
        axes = np.array([_ends(file, options) for file in options.axes])
        for number, ends in enumerate(axes, 1):
            yield f"Axis {number}", "mm", result.distance(ends)
        yield "Ellipsoid", "mL", result.ellipsoid(axes)
    else:
        ends = np.reshape(options.between, (2, 3)) if options.between else _ends(options.line, options)
        yield "Distance", "mm", result.distance(ends)


def _ends(file: Path, options: Namespace) -> Array:
    points = read_points(file, options.coordinates).ras
    if len(points) != 2:
        raise InputError(f"A line needs 2 points, and the file holds {len(points)}.")
    return points


def _masks(labels: Volume) -> Iterator[tuple[int, Volume]]:
    values = np.unique(labels.array[labels.array != 0])
    if not len(values):
        raise InputError("The label map is empty.")
    if len(values) > _MOST_LABELS or (values != np.round(values)).any():
        raise InputError(f"This is not a label map: it needs at most {_MOST_LABELS} whole numbers besides 0.")
    for value in values:
        yield int(value), Volume(labels.array == value, labels.ijk_to_ras)


def _write(result: Reconstruction, readings: list[Reading], options: Namespace) -> None:
    beside = results.file_or_inside(options.result, results.RESULT).with_name(results.VOLUME)
    volume = read_volume(beside) if beside.exists() else None
    products = results.MEASUREMENTS, results.REPORT
    with output_folder(
        options.output, overwrite=options.overwrite, products=products, inputs=input_paths(options)
    ) as folder:
        results.write_readings(folder / results.MEASUREMENTS, readings)
        page = reconstruction_report(result, None, volume, measurements=readings)
        write_text_atomically(folder / results.REPORT, page.html())
