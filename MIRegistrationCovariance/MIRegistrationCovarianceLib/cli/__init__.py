"""The mi-register command's options. Numerics load inside the jobs, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ImagePoseLib.cli.batch import add_batch
from ImagePoseLib.cli.command import Command, Parser
from ImagePoseLib.cli.executors import add_executor_options
from ImagePoseLib.cli.options import add_output, add_settings
from ImagePoseLib.cli.terminal import run_job
from MIRegistrationCovarianceLib.cli.commands import align_pair, apply_transform, product_names, validate_pair
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.settings import StudySettings

_VOLUME = "NRRD, NIfTI, MetaImage or a DICOM folder"
_POINTS = "a table, .mrk.json or .fcsv"
_TRANSFORM = "an ITK or Slicer file, a DICOM registration, an FSL .mat or an .lta"
_NAMES = "Several are separated by semicolons. Default: all."
_INITIAL = f"A starting transform for the moving volume: {_TRANSFORM}."
_ASSESSED = f"The alignment to assess: {_TRANSFORM}. Default: that of the volumes' headers."


def main(argv: Sequence[str] | None = None) -> int:
    command = Command("mi-register", "Rigid registration by mutual information, with error bars.")

    run = command.add("run", "Register a pair of volumes.", partial(run_job, align_pair))
    _add_alignment(run)
    _add_start(run)
    run.set_defaults(assess=False, transform=None)

    assess = command.add("assess", "Check an alignment without moving it.", partial(run_job, align_pair))
    _add_alignment(assess)
    _add_file(assess, "--transform", _ASSESSED)
    assess.set_defaults(assess=True, initial=None, landmark_start=False)

    _add_apply(command.add("apply", "Carry a volume, labels, a dose or points across.", apply_transform))

    validate = command.add(
        "validate", "Test the predicted repeatability by a Monte-Carlo study.", validate_pair
    )
    _add_pair(validate)
    _add_file(validate, "--initial", _INITIAL)
    add_settings(validate, StudySettings)
    validate.add_argument("--resume", action="store_true", help="Go on with a study that was interrupted.")
    add_executor_options(validate)

    row = Parser()
    _add_alignment(row)
    _add_start(row)
    row.add_argument("--assess", action="store_true", help="Assess each pair, and do not register it.")
    _add_file(row, "--transform", f"{_ASSESSED} It implies --assess.")
    add_batch(command, row, align_pair, "Register or assess every pair in a table.", products=product_names)
    return command.run(argv)


def _add_pair(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", type=Path, help=f"The volume that stays: {_VOLUME}.")
    parser.add_argument("moving", type=Path, help="The volume that is moved onto it.")
    add_output(parser)
    for role in ("fixed", "moving"):
        _add_index(parser, f"--{role}-index", f"the {role} volume")
        mask = f"Use only this part of the {role} volume: a volume's non-zero voxels, or an RTSTRUCT."
        _add_file(parser, f"--{role}-mask", mask)
        parser.add_argument(
            f"--{role}-structure", metavar="NAME", help=f"That RTSTRUCT's structure. {_NAMES}"
        )


def _add_alignment(parser: argparse.ArgumentParser) -> None:
    _add_pair(parser)
    _add_file(parser, "--targets", f"Where in the fixed volume to report the error: an RTSTRUCT, {_POINTS}.")
    parser.add_argument("--target-structure", metavar="NAME", help=f"That RTSTRUCT's structure. {_NAMES}")
    _add_file(parser, "--landmarks", "A table of point pairs that check the result.")
    _add_file(parser, "--fixed-landmarks", f"Or the pairs as two lists, each {_POINTS}.")
    _add_file(parser, "--moving-landmarks", "The partners, with the same labels or in the same order.")
    _add_coordinates(parser)
    add_settings(parser, RegistrationSettings)
    parser.add_argument(
        "--resample",
        action=argparse.BooleanOptionalAction,
        help="Write the moving volume on the fixed volume's grid. Default: after a reliable registration.",
    )
    switches = {
        "--dicom": "Write a DICOM Spatial Registration, which holds the patient's name and ID.",
        "--fsl": "Write the transform as an FSL matrix too.",
        "--lta": "Write the transform as a FreeSurfer LTA too.",
        "--identify": "Print the DICOM patient's name and ID in the report.",
    }
    for option, help in switches.items():
        parser.add_argument(option, action="store_true", help=help)


def _add_start(parser: argparse.ArgumentParser) -> None:
    _add_file(parser, "--initial", _INITIAL)
    parser.add_argument(
        "--landmark-start", action="store_true", help="Start from the landmarks, which then check nothing."
    )


def _add_apply(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("transform", type=Path, help=f"A result's folder, {_TRANSFORM}.")
    parser.add_argument(
        "input", type=Path, help=f"What lies on the moving volume: {_VOLUME}, an RTSTRUCT, or {_POINTS}."
    )
    add_output(parser, "FILE", "A .nrrd, .nii, .nii.gz or .mha file; for points, .csv or .mrk.json.")
    grid = parser.add_mutually_exclusive_group()
    grid.add_argument("--reference", type=Path, metavar="FILE", help="Resample onto this volume's grid.")
    grid.add_argument("--header-only", action="store_true", help="Keep the voxels; change their geometry.")
    parser.add_argument(
        "--inverse", action="store_true", help="Carry from the fixed volume to the moving one."
    )
    parser.add_argument(
        "--kind",
        choices=("image", "labels", "dose"),
        help="How to interpolate. Default: by DICOM's modality, or else by the values.",
    )
    parser.add_argument("--structure", metavar="NAME", help=f"The structure of an RTSTRUCT. {_NAMES}")
    _add_index(parser, "--index", "the input")
    _add_index(parser, "--reference-index", "the reference")
    for role in ("fixed", "moving"):
        _add_file(parser, f"--{role}", f"The {role} volume of an FSL or DICOM transform, if it is another.")
    _add_coordinates(parser)


def _add_index(parser: argparse.ArgumentParser, option: str, whose: str) -> None:
    parser.add_argument(option, type=int, metavar="N", help=f"Which volume to use, from 0, if {whose} is 4D.")


def _add_coordinates(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--coordinates", choices=("ras", "lps"), help="What a table's columns x, y, z are.")


def _add_file(parser: argparse.ArgumentParser, option: str, help: str) -> None:
    parser.add_argument(option, type=Path, metavar="FILE", help=help)
