"""What each subcommand does. Files are read, drawn and written on threads, beside the other work."""

from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from ImagePoseLib.cli.command import Exit
from ImagePoseLib.cli.executors import open_executor
from ImagePoseLib.cli.options import input_paths, settings_from
from ImagePoseLib.cli.terminal import Outcome, print_outcome, progress_bar
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file, output_folder
from ImagePoseLib.runtime.progress import Progress, stage
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.settings import StudySettings


def align_pair(options: Namespace, progress: Progress | None) -> Outcome:
    """The job of `run` and `assess`, and of each row of `batch`."""
    from MIRegistrationCovarianceLib.files import inputs

    settings, assessing = settings_from(options, RegistrationSettings), options.assess or options.transform
    if assessing and (options.initial or options.landmark_start):
        raise InputError("An assessment has no start. Give the alignment to assess as --transform.")
    stage(progress)(0, "Reading")
    with inputs.reading_pair(options) as read_pair:
        from MIRegistrationCovarianceLib import assess, register
        from MIRegistrationCovarianceLib.cli import pictures, summaries
        from MIRegistrationCovarianceLib.files import results

        pair = read_pair()
    with _output(options, results.REGISTRATION_FILES) as folder, ThreadPoolExecutor(1) as background:
        checks = inputs.read_checks(options, pair.fixed)
        start = pair.read_transform(options.transform or options.initial)
        results.require_formats(options, pair)
        arguments = {**pair.volumes, **checks.arguments, **settings, "progress": stage(progress, 0.1, 0.8)}
        if assessing:
            result = assess(moving_to_fixed=start, **arguments)
        else:
            result = register(initial=start, landmarks_set_start=options.landmark_start, **arguments)
        stage(progress)(0.8, "Writing")
        wanted = not assessing and result.verdict.reliable if options.resample is None else options.resample
        copy = background.submit(results.write_resampled, result, pair, folder) if wanted else None
        results.write_registration(result, checks, folder)
        results.write_formats(options, result, pair, folder)
        pictures.write_report(result, pair, checks, start, folder, identify=options.identify)
        if copy:
            copy.result()
    return summaries.outcome(result, checks, summaries.file_notes(options, result, pair))


def product_names() -> Sequence[str]:
    from MIRegistrationCovarianceLib.files.results import REGISTRATION_FILES

    return REGISTRATION_FILES


def apply_transform(options: Namespace) -> int:
    from MIRegistrationCovarianceLib.files.carrying import carry

    with output_file(options.output, overwrite=options.overwrite, inputs=input_paths(options)) as staged:
        done, unreliable = carry(options, staged)
    warning = ["The registration is NOT RELIABLE, and the output is marked so."] if unreliable else []
    print(done, *warning, f"Written to {options.output}", sep="\n")
    return Exit.UNRELIABLE if unreliable else Exit.DONE


def validate_pair(options: Namespace) -> int:
    from MIRegistrationCovarianceLib import monte_carlo
    from MIRegistrationCovarianceLib.cli import pictures, summaries
    from MIRegistrationCovarianceLib.files import inputs, results

    settings = settings_from(options, StudySettings)
    with (
        _output(options, results.STUDY_FILES) as folder,
        open_executor(options.workers, options.scheduler) as executor,
        progress_bar(options.quiet) as progress,
    ):
        with inputs.reading_pair(options) as read_pair:
            pair = read_pair()
        checkpoint = _checkpoint(options)
        study = monte_carlo(
            **pair.volumes,
            initial=pair.read_transform(options.initial),
            executor=executor,
            checkpoint=checkpoint,
            progress=progress,
            **settings,
        )
        results.write_study(study, folder)
        pictures.write_study_pictures(study, folder)
    checkpoint.unlink(missing_ok=True)
    return print_outcome(Outcome(study.verdict, tuple(summaries.study_lines(study))), options)


def _output(options: Namespace, products: Sequence[str]) -> AbstractContextManager[Path]:
    return output_folder(
        options.output, overwrite=options.overwrite, products=products, inputs=input_paths(options)
    )


def _checkpoint(options: Namespace) -> Path:
    """Beside the output folder, which appears only when the study is complete."""
    path = Path(f"{options.output.expanduser().resolve()}.checkpoint")
    if path.exists() and not options.resume:
        if not options.overwrite:
            raise InputError(f"{path} holds an unfinished study. Add --resume, or --overwrite to start anew.")
        path.unlink()
    return path
