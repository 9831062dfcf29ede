"""The mi-register command. Numerics load inside the jobs, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from ImagePoseLib.cli.batch import add_batch
from ImagePoseLib.cli.command import Command
from ImagePoseLib.cli.executors import add_executor_options, open_executor
from ImagePoseLib.cli.options import add_output, add_settings, input_paths, settings_from
from ImagePoseLib.cli.terminal import Outcome, print_outcome, progress_bar, run_job
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_folder
from ImagePoseLib.progress import Progress, stage
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.settings import StudySettings

_VOLUME = "NRRD, NIfTI, MetaImage or a DICOM folder"
_POINTS = "a table, .mrk.json or .fcsv"


def main(argv: Sequence[str] | None = None) -> int:
    command = Command("mi-register", "Rigid registration by mutual information, with error bars.")

    run = command.add("run", "Register a pair of volumes.", partial(run_job, register_pair))
    _add_pair(run)
    _add_checks(run)
    add_settings(run, RegistrationSettings)
    run.add_argument(
        "--resample",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="Write the moving volume on the fixed volume's grid. Default: yes.",
    )

    validate = command.add("validate", "Test the predicted repeatability by a Monte-Carlo study.", _validate)
    _add_pair(validate)
    add_settings(validate, StudySettings)
    validate.add_argument("--resume", action="store_true", help="Go on with a study that was interrupted.")
    add_executor_options(validate)

    add_batch(command, run, register_pair, "Register every pair in a table.")
    return command.run(argv)


def _add_pair(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", type=Path, help=f"The volume that stays: {_VOLUME}.")
    parser.add_argument("moving", type=Path, help="The volume that is moved onto it.")
    add_output(parser)
    _add_file(parser, "--initial", "A starting transform for the moving volume, as Slicer or ITK save it.")
    _add_file(parser, "--fixed-mask", "Use only where this volume is not 0. It may have any grid.")
    _add_file(parser, "--moving-mask", "The same, lying on the moving volume.")


def _add_checks(parser: argparse.ArgumentParser) -> None:
    _add_file(parser, "--targets", f"Points in the fixed volume at which to report the error: {_POINTS}.")
    _add_file(parser, "--landmarks", "A table of point pairs that check the result and do not steer it.")
    _add_file(parser, "--fixed-landmarks", f"Or the pairs as two lists, each {_POINTS}.")
    _add_file(parser, "--moving-landmarks", "The partners, with the same labels or in the same order.")
    parser.add_argument("--coordinates", choices=("ras", "lps"), help="What a table's columns x, y, z are.")


def _add_file(parser: argparse.ArgumentParser, option: str, help: str) -> None:
    parser.add_argument(option, type=Path, metavar="FILE", help=help)


def register_pair(options: argparse.Namespace, progress: Progress | None) -> Outcome:
    """The job of `run`, and of each row of `batch`."""
    from ImagePoseLib import write_volume
    from MIRegistrationCovarianceLib import register, resample
    from MIRegistrationCovarianceLib.cli import figures, summaries
    from MIRegistrationCovarianceLib.files import inputs, results

    settings, report = settings_from(options, RegistrationSettings), stage(progress)
    with _output(options, results.REGISTRATION_FILES) as folder:
        report(0, "Reading")
        checks = inputs.read_checks(options)
        fixed, moving, start = inputs.read_pair(options)
        result = register(
            fixed, moving, progress=stage(progress, 0.1, 0.7), **start, **checks.arguments, **settings
        )
        results.write_registration(result, checks, folder)
        if options.resample:
            report(0.7, "Resampling")
            write_volume(resample(moving, fixed, result.moving_to_fixed), folder / results.RESAMPLED)
        report(0.9, "Drawing")
        figures.draw_registration(result, fixed, moving, start["initial"]).savefig(folder / results.PICTURE)
    return Outcome(
        result.verdict, summaries.registration_lines(result, checks), summaries.key_figures(result)
    )


def _validate(options: argparse.Namespace) -> int:
    from MIRegistrationCovarianceLib import monte_carlo
    from MIRegistrationCovarianceLib.cli import study_figures, summaries
    from MIRegistrationCovarianceLib.files import inputs, results

    settings = settings_from(options, StudySettings)
    with (
        _output(options, results.STUDY_FILES) as folder,
        open_executor(options.workers, options.scheduler) as executor,
        progress_bar(options.quiet) as progress,
    ):
        fixed, moving, start = inputs.read_pair(options)
        checkpoint = _checkpoint(options)
        study = monte_carlo(
            fixed, moving, executor=executor, checkpoint=checkpoint, progress=progress, **start, **settings
        )
        results.write_study(study, folder)
        study_figures.draw_deviations(study).savefig(folder / results.DEVIATIONS_PICTURE)
        study_figures.draw_agreement(study).savefig(folder / results.AGREEMENT_PICTURE)
    checkpoint.unlink(missing_ok=True)
    return print_outcome(Outcome(study.verdict, tuple(summaries.study_lines(study))), options)


def _output(options: argparse.Namespace, products: Sequence[str]) -> AbstractContextManager[Path]:
    return output_folder(
        options.output, overwrite=options.overwrite, products=products, inputs=input_paths(options)
    )


def _checkpoint(options: argparse.Namespace) -> Path:
    """Beside the output folder, which appears only when the study is complete."""
    path = Path(f"{options.output.expanduser().resolve()}.checkpoint")
    if path.exists() and not options.resume:
        if not options.overwrite:
            raise InputError(f"{path} holds an unfinished study. Add --resume, or --overwrite to start anew.")
        path.unlink()
    return path
