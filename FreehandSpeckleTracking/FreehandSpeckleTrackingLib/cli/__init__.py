"""The speckle-track command. Numerics load inside the jobs, so that `--help` answers at once."""

import argparse
import gc
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from FreehandSpeckleTrackingLib.geometry.patient_orientation import SIDES
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from ImagePoseLib.cli.batch import add_batch
from ImagePoseLib.cli.command import Command
from ImagePoseLib.cli.options import add_output, add_settings
from ImagePoseLib.cli.terminal import run_job

_FORMATS = "A Slicer or PLUS sequence, DICOM, an image stack, a folder of pictures, or video."
_POSE_FILES = "a table, or a PLUS or Slicer transform sequence, which may be the sweep's own file"
_LENGTH = "the distance from its first frame to its last, measured with a ruler"
_CALIBRATION = "The file or folder that calibrate wrote."


def main(argv: Sequence[str] | None = None) -> int:
    command = Command("speckle-track", "Freehand 3D ultrasound without a tracker, with error bars.")
    summary = "Show a recording's frames, its image region and the stretches that are worth tracking."
    _add_inspect(command.add("inspect", summary, partial(_job, "inspect", "inspect_sweep")))
    summary = "Learn how a probe's picture changes with distance, at one depth and preset."
    _add_calibrate(command.add("calibrate", summary, partial(_job, "calibrate", "calibrate_probe")))
    summary = "Test a calibration on one more sweep of known length."
    _add_check(command.add("check", summary, partial(_job, "calibrate", "check_probe")))
    job = partial(_job, "reconstruct", "reconstruct_sweeps")
    reconstruct = command.add("reconstruct", "Make a volume from a sweep.", partial(run_job, job))
    _add_reconstruct(reconstruct)
    summary = "Measure distances or volumes in a reconstruction, with their intervals."
    _add_measure(command.add("measure", summary, partial(_job, "measure", "measure")))
    add_batch(command, reconstruct, job, "Reconstruct every sweep in a table.", products=_products)
    return command.run(argv)


def _job(module: str, name: str, *arguments: Any) -> Any:
    gc.disable()  # importing makes many objects and no garbage, and collecting costs a seventh of its time
    try:
        job = getattr(import_module(f"{__name__}.{module}"), name)
    finally:
        gc.enable()
    return job(*arguments)


def _products() -> list[str]:
    return list(import_module("FreehandSpeckleTrackingLib.files.results").RECONSTRUCTION_FILES)


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", type=Path, help=_FORMATS)
    add("-o", "--output", type=Path, metavar="PATH", help="A folder for the picture, or a .png file.")
    add("--overwrite", action="store_true", help="Replace an earlier picture there.")
    _add_reading(parser)


def _add_calibrate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", type=Path, nargs="+", help=f"{_FORMATS} Several are pooled.")
    add_output(parser, "PATH", "A folder for the calibration and its picture, or a .json file for it alone.")
    parser.add_argument(
        "--extend", type=Path, metavar="PATH", help="Pool the sweeps with this calibration's."
    )
    title = "how the sweeps moved (give one kind, and repeat the option for each sweep)"
    add = parser.add_argument_group(title).add_mutually_exclusive_group(required=True).add_argument
    add("--step", type=float, action="append", metavar="MM", help="A stage moved a phantom this far a frame.")
    add("--tracked", action="store_true", help="Each sweep's PLUS file holds its poses.")
    add("--poses", type=Path, action="append", metavar="FILE", help=f"The poses: {_POSE_FILES}.")
    add("--length", type=float, action="append", metavar="MM", help=f"The sweep's length: {_LENGTH}.")
    _add_reading(parser, stretches=True)


def _add_check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", type=Path, help=_FORMATS)
    add("-c", "--calibration", type=Path, required=True, metavar="PATH", help=_CALIBRATION)
    add("--length", type=float, required=True, metavar="MM", help=f"The sweep's length: {_LENGTH}.")
    _add_reading(parser)


def _add_reconstruct(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", type=Path, nargs="+", help=f"{_FORMATS} Several with one tracker's poses make one volume.")
    add_output(parser)
    add("-c", "--calibration", type=Path, metavar="PATH", help=_CALIBRATION)
    add("--length", type=float, metavar="MM", help=f"Or calibrate on this sweep, given {_LENGTH}.")
    add(
        "--direction",
        type=int,
        choices=(1, -1),
        help="Which way the probe travelled: +1 into the displayed image, -1 out of it. The wrong way "
        "mirrors the anatomy. Required unless a tracker's positions give it.",
    )
    add_settings(parser, TrackSettings, skip=["direction"])
    add(
        "--tracker",
        type=Path,
        action="append",
        metavar="FILE",
        help=f"A tracker's poses or orientations: {_POSE_FILES}. Repeat it for each sweep. "
        "With no calibration, its poses alone place the frames.",
    )
    add("--tracked", action="store_true", help="As --tracker with each sweep's own PLUS file.")
    add("--orientations-only", action="store_true", help="Ignore the tracker's positions.")
    add_settings(parser, CompoundSettings)
    add = parser.add_argument_group("placement (without it the volume is not patient-oriented)").add_argument
    sides: dict[str, Any] = {"choices": tuple(SIDES), "metavar": "SIDE"}
    add("--probe-on", help=f"The side of the patient that the probe was on: {', '.join(SIDES)}.", **sides)
    add("--image-left", help="The side of the patient that the image's left edge was towards.", **sides)
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser, *, stretches: bool = False) -> None:
    add = parser.add_argument_group("reading the sweep").add_argument
    add(
        "--pixel-size", type=float, nargs="+", metavar="MM", help="One size, or x and y. Replaces the file's."
    )
    add(
        "--frames",
        type=int,
        nargs=2,
        metavar=("FIRST", "LAST"),
        action="append" if stretches else "store",
        help="Use only these, counted from 0."
        + " Repeat it for each sweep, or for several stretches of one recording." * stretches,
    )
    add(
        "--upside-down", action="store_true", help="The frames show the probe at the bottom: flip them first."
    )
    edges = ("LEFT", "TOP", "RIGHT", "BOTTOM")
    add("--region", type=int, nargs=4, metavar=edges, help="Look for the image only in this box of pixels.")
    add(
        "--transform", metavar="NAME", help="The PLUS transform that gives the poses, such as ProbeToTracker."
    )
    add(
        "--image-to-probe",
        type=Path,
        metavar="FILE",
        help="The matrix from pixels to the probe's marker: numbers, PLUS XML or a Slicer transform.",
    )


def _add_measure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, help="The folder that reconstruct wrote, or its result.json.")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--between", type=float, nargs=6, metavar=tuple("RASRAS"), help="Two points, as Slicer shows them.")
    add("--line", type=Path, metavar="FILE", help="Two points in a .mrk.json or .fcsv file, or in a table.")
    add("--axes", type=Path, nargs=3, metavar="FILE", help="Three such lines at right angles, for a volume.")
    add(
        "--labels", type=Path, metavar="FILE", help="A label map drawn on the volume; each label is measured."
    )
    add = parser.add_argument
    add("--coordinates", choices=("ras", "lps"), help="What a table's columns x, y, z are.")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="Also write measurements.csv and report.html here.",
    )
    add("--overwrite", action="store_true", help="Replace earlier ones there.")
