"""The speckle-track command. Numerics load inside the jobs, so that `--help` answers at once."""

import argparse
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

_POSE_FILES = "a table, or a PLUS or Slicer transform sequence, which may be the sweep's own file"
_LENGTH = "the distance from its first frame to its last, measured with a ruler"


def main(argv: Sequence[str] | None = None) -> int:
    command = Command("speckle-track", "Freehand 3D ultrasound without a tracker, with error bars.")
    summary = "Learn how a probe's speckle changes with distance, at one depth and preset."
    _add_calibrate(command.add("calibrate", summary, partial(_job, "calibrate_probe")))
    job = partial(_job, "reconstruct_sweep")
    reconstruct = command.add("reconstruct", "Make a volume from a sweep.", partial(run_job, job))
    _add_reconstruct(reconstruct)
    summary = "Measure a distance or labelled volumes in a reconstruction, with their intervals."
    _add_measure(command.add("measure", summary, partial(_job, "measure")))
    add_batch(command, reconstruct, job, "Reconstruct every sweep in a table.")
    return command.run(argv)


def _job(name: str, *arguments: Any) -> Any:
    return getattr(import_module("FreehandSpeckleTrackingLib.cli.commands"), name)(*arguments)


def _add_calibrate(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "PATH", "A folder for the calibration and its picture, or a .json file for it alone.")
    route = parser.add_argument_group("how the sweep moved (give one)").add_mutually_exclusive_group(
        required=True
    )
    route.add_argument("--step", type=float, metavar="MM", help="A stage moved a phantom this far a frame.")
    route.add_argument("--tracked", action="store_true", help="The sweep's PLUS file holds its poses.")
    route.add_argument("--poses", type=Path, metavar="FILE", help=f"The poses: {_POSE_FILES}.")
    route.add_argument("--length", type=float, metavar="MM", help=f"The sweep's length: {_LENGTH}.")
    _add_sweep(parser)


def _add_reconstruct(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    add = parser.add_argument
    add("-c", "--calibration", type=Path, metavar="PATH", help="The file or folder that calibrate wrote.")
    add("--length", type=float, metavar="MM", help=f"Or calibrate on this sweep, given {_LENGTH}.")
    add_settings(parser, TrackSettings, required=["direction"])
    add("--tracker", type=Path, metavar="FILE", help=f"A tracker's poses or orientations: {_POSE_FILES}.")
    add("--orientations-only", action="store_true", help="Ignore the tracker's positions.")
    add_settings(parser, CompoundSettings)
    add = parser.add_argument_group("placement (without it the volume is not patient-oriented)").add_argument
    sides: dict[str, Any] = {"choices": tuple(SIDES), "metavar": "SIDE"}
    add("--probe-on", help=f"The side of the patient that the probe was on: {', '.join(SIDES)}.", **sides)
    add("--image-left", help="The side of the patient that the image's left edge was towards.", **sides)
    _add_sweep(parser)


def _add_sweep(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sweep",
        type=Path,
        help="A Slicer or PLUS sequence, DICOM, an image stack, a folder of pictures, or video.",
    )
    add = parser.add_argument_group("reading the sweep").add_argument
    add(
        "--pixel-size", type=float, nargs="+", metavar="MM", help="One size, or x and y. Replaces the file's."
    )
    add("--frames", type=int, nargs=2, metavar=("FIRST", "LAST"), help="Use only these, counted from 0.")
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
    add(
        "--labels", type=Path, metavar="FILE", help="A label map drawn on the volume; each label is measured."
    )
    parser.add_argument("--coordinates", choices=("ras", "lps"), help="What a table's columns x, y, z are.")
