"""The `batch` subcommand: a single command's job for every row of a table."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ImagePoseLib.cli.batch_table import Case, read_cases
from ImagePoseLib.cli.command import Argument, Command, Exit, Parser, error_line
from ImagePoseLib.cli.executors import add_executor_options, open_executor
from ImagePoseLib.cli.options import add_output, input_paths, paths_among
from ImagePoseLib.cli.receipts import Receipt, Summary, fingerprint, remove_superseded, stamp, supersede
from ImagePoseLib.cli.redaction import without_names
from ImagePoseLib.cli.terminal import Job, progress_bar
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import check_folder, locked_folder, remove_unfinished
from ImagePoseLib.files.companions import files_of
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.runtime.threads import completed

Products = Iterable[str] | Callable[[], Iterable[str]]

_SUMMARY = "summary.csv"
_NOT_COLUMNS = ("help", "quiet", "output", "overwrite")
_LAST_COLUMNS = ("message", "notes")


@dataclass(frozen=True)
class _Finished:
    summary: Summary
    details: str = ""  # of a failure, with the names of files; only for the terminal


def add_batch(command: Command, single: Parser, job: Job, summary: str, *, products: Products = ()) -> None:
    """Add `batch`. Every argument of `single` is a column; its options also set all rows at once.

    `products` are the names of all the files that `job` can write, or a function that gives them.
    """
    arguments = [argument for argument in single.arguments if argument.action.dest not in _NOT_COLUMNS]
    parser = command.add("batch", summary, partial(_run_batch, job, arguments, products))
    needed = " and ".join(each.action.dest for each in arguments if not each.action.option_strings)
    parser.add_argument(
        "table",
        type=Path,
        help=f"A CSV file with a column for {needed}, and optionally for a name and for any option below "
        "--scheduler. Paths are relative to the table.",
    )
    add_output(parser)
    parser.add_argument("--resume", action="store_true", help="Keep the rows that an earlier run finished.")
    add_executor_options(parser)
    for argument in arguments:
        if argument.action.option_strings:
            parser.add_argument(*argument.names, **{**argument.details, "required": False})


def _run_batch(job: Job, arguments: list[Argument], products: Products, options: argparse.Namespace) -> int:
    cases, unused = read_cases(options, [argument.action for argument in arguments])
    if unused:
        print(f"These columns are not options and are ignored: {', '.join(unused)}", file=sys.stderr)
    names = set(products() if callable(products) else products)
    replace = options.overwrite or options.resume
    with locked_folder(options.output) as folder:
        check_folder(options.output, overwrite=replace, products=[_SUMMARY], inputs=input_paths(options))
        receipts = {case.name: Receipt.load(folder / case.name) for case in cases}
        outputs = {name: names.union(receipt.files if receipt else ()) for name, receipt in receipts.items()}
        _protect_inputs(cases, options.table, folder, outputs)
        done = {
            case.name: _Finished(receipt.summary)
            for case in cases
            if options.resume
            and (receipt := receipts[case.name])
            and receipt.is_current(folder / case.name, case.values)
        }
        waiting = [case for case in cases if case.name not in done]
        try:
            with (
                progress_bar(options.quiet) as progress,
                open_executor(options.workers, options.scheduler) as pool,
            ):
                running = {pool.submit(_run_case, job, case, folder / case.name): case for case in waiting}
                for future in completed(running):
                    case, error = running[future], future.exception()
                    (folder / _SUMMARY).unlink(missing_ok=True)  # an earlier run's is no longer true
                    finished = future.result() if error is None else _failure(case, folder / case.name, error)
                    done[case.name] = _tidied(finished, folder / case.name, outputs[case.name])
                    progress(len(done) / len(cases), f"{len(done)} of {len(cases)} rows")
        finally:
            remove_unfinished(folder)
        return _report(cases, done, folder)


def _protect_inputs(cases: list[Case], table: Path, folder: Path, outputs: dict[str, set[str]]) -> None:
    """Refuse a table in which a file that one row reads is a file that any row writes."""

    def key(path: Path) -> str:
        return os.path.realpath(path).casefold()  # as Windows and macOS compare names

    writers = {key(folder / row / name): row for row, names in outputs.items() for name in names}
    writers[key(folder / _SUMMARY)] = ""
    readers = {path: case for case in reversed(cases) for path in paths_among(case.values.values())}
    for path, case in {**readers, table: cases[0]}.items():
        for file in files_of(path):
            if (row := writers.get(key(file))) is not None:
                raise InputError(
                    f"Line {case.line}: {file} is an input and would be replaced by the output of "
                    f"{row or 'the batch'}. Choose another output folder."
                )


def _run_case(job: Job, case: Case, output: Path) -> _Finished:
    try:
        if case.problem:
            raise InputError(case.problem)
        inputs, before = fingerprint(case.values), dict(_stamps(output))
        outcome = job(argparse.Namespace(**case.values, output=output, overwrite=True, quiet=True), None)
        message, notes = " ".join(outcome.verdict.reasons) or outcome.caution, " ".join(outcome.verdict.notes)
        summary = {"status": outcome.status, **outcome.figures, "message": message, "notes": notes}
        Receipt(inputs, summary, [name for name, now in _stamps(output) if before.get(name) != now]).save(
            output
        )
    except Exception as error:
        return _failure(case, output, error)
    return _Finished(summary)


def _stamps(folder: Path) -> Iterator[tuple[str, tuple[int, ...]]]:
    return ((path.name, stamp(path)) for path in folder.glob("[!.]*") if path.is_file())


def _failure(case: Case, output: Path, error: BaseException) -> _Finished:
    message = without_names(error, {**case.values, "output": output})
    return _Finished({"status": "failed", "message": message}, error_line(error))


def _tidied(finished: _Finished, output: Path, products: set[str]) -> _Finished:
    """Leave in a row's folder nothing of an earlier run that could pass for this run's result."""
    failed = finished.summary["status"] == "failed"
    try:
        (supersede if failed else remove_superseded)(output, products)
    except OSError:
        if failed:
            notes = "The folder still holds an earlier result, whose files are in use."
            return _Finished({**finished.summary, "notes": notes}, f"{finished.details} {notes}")
    return finished


def _report(cases: list[Case], done: dict[str, _Finished], folder: Path) -> int:
    rows = [{"name": case.name, "line": case.line, **done[case.name].summary} for case in cases]
    columns = [*dict.fromkeys(key for row in rows for key in row if key not in _LAST_COLUMNS), *_LAST_COLUMNS]
    write_table(folder / _SUMMARY, columns, ([row.get(column) for column in columns] for row in rows))
    for row in rows:
        print(f"{row['name']}: {row['status']}. {done[row['name']].details or row['message']}".strip())
    counts = Counter(row["status"] for row in rows)
    statuses = ["reliable", *["imprecise"] * ("imprecise" in counts), "unreliable", "failed"]
    print(f"{', '.join(f'{counts[status]} {status}' for status in statuses)}. Summary in {folder / _SUMMARY}")
    return Exit.ROWS_FAILED if counts["failed"] else Exit.UNRELIABLE if counts["unreliable"] else Exit.DONE
