"""The `batch` subcommand: a single command's job for every row of a table."""

import argparse
import copy
import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

from ImagePoseLib import __version__
from ImagePoseLib.cli.batch_table import Case, read_cases
from ImagePoseLib.cli.command import Command, Exit, error_line
from ImagePoseLib.cli.executors import add_executor_options, open_executor
from ImagePoseLib.cli.options import add_output, input_paths
from ImagePoseLib.cli.terminal import Job, progress_bar
from ImagePoseLib.files.atomic_output import check_folder, remove_unfinished, write_text_atomically
from ImagePoseLib.files.tables import write_table

Summary = dict[str, Any]  # a row of summary.csv

_SUMMARY = "summary.csv"
_RECEIPT = ".finished.json"
_NOT_COLUMNS = ("help", "quiet", "output", "overwrite")
_WORKER_DIED = "The worker stopped abruptly; it may have run out of memory."


def add_batch(command: Command, single: argparse.ArgumentParser, job: Job, summary: str) -> None:
    """Add `batch`. Every argument of `single` is a column; its options also set all rows at once."""
    arguments = [argument for argument in single._actions if argument.dest not in _NOT_COLUMNS]
    parser = command.add("batch", summary, partial(_run_batch, job, arguments))
    needed = " and ".join(argument.dest for argument in arguments if not argument.option_strings)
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
        if argument.option_strings:
            shared = copy.copy(argument)
            shared.required = False
            parser._add_action(shared)


def _run_batch(job: Job, arguments: list[argparse.Action], options: argparse.Namespace) -> int:
    cases, unused = read_cases(options, arguments)
    if unused:
        print(f"These columns are not options and are ignored: {', '.join(unused)}", file=sys.stderr)
    replace = options.overwrite or options.resume
    folder = check_folder(options.output, overwrite=replace, products=[_SUMMARY], inputs=input_paths(options))
    done = {case.name: _failure(case, case.problem) for case in cases if case.problem}
    if options.resume:
        done |= {case.name: row for case in cases if (row := _earlier_summary(case, folder))}
    waiting = [case for case in cases if case.name not in done]
    try:
        with progress_bar(options.quiet) as progress:
            for case, row in _run_cases(job, waiting, folder, options):
                done[case.name] = row
                progress(len(done) / len(cases), f"{len(done)} of {len(cases)} rows")
    finally:
        remove_unfinished(folder)
    return _report(cases, done, folder)


def _run_cases(
    job: Job, cases: list[Case], folder: Path, options: argparse.Namespace
) -> Iterator[tuple[Case, Summary]]:
    lost = []
    with open_executor(options.workers, options.scheduler) as executor:
        running = {executor.submit(_run_case, job, case, folder): case for case in cases}
        for future in as_completed(running):
            case, error = running[future], future.exception()
            if error is None:
                yield case, future.result()
            elif isinstance(error, BrokenExecutor) and len(cases) > 1:
                lost.append(case)
            else:
                yield case, _failure(case, _WORKER_DIED if isinstance(error, BrokenExecutor) else error)
    for case in lost:  # one dead worker takes the whole pool with it, so the rest run apart
        yield from _run_cases(job, [case], folder, options)


def _run_case(job: Job, case: Case, folder: Path) -> Summary:
    output, fingerprint = folder / case.name, _fingerprint(case)
    try:
        outcome = job(argparse.Namespace(**case.values, output=output, overwrite=True, quiet=True), None)
    except Exception as error:
        return _failure(case, error)
    row = {"status": outcome.status, **outcome.figures, "message": " ".join(outcome.verdict.reasons)}
    receipt = json.dumps({"fingerprint": fingerprint, "summary": row}, default=float)
    write_text_atomically(output / _RECEIPT, receipt)
    return row


def _failure(case: Case, cause: str | BaseException) -> Summary:
    message = cause if isinstance(cause, str) else error_line(cause)
    paths = {str(value): name for name, value in case.values.items() if isinstance(value, Path)}
    for path in sorted(paths, key=len, reverse=True):  # a path may identify the patient
        message = message.replace(path, f"<{paths[path]}>")
    return {"status": "failed", "message": message}


def _fingerprint(case: Case) -> str:
    """Changes with the row's values and with the files that it names."""
    files = [value.stat() for value in case.values.values() if isinstance(value, Path) and value.exists()]
    state = (__version__, sorted(case.values.items()), [(file.st_size, file.st_mtime) for file in files])
    return hashlib.sha256(repr(state).encode()).hexdigest()


def _earlier_summary(case: Case, folder: Path) -> Summary | None:
    try:
        receipt = json.loads((folder / case.name / _RECEIPT).read_bytes())
        return receipt["summary"] if receipt["fingerprint"] == _fingerprint(case) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _report(cases: list[Case], done: dict[str, Summary], folder: Path) -> int:
    rows = [{"name": case.name, "line": case.line, **done[case.name]} for case in cases]
    columns = [*dict.fromkeys(key for row in rows for key in row if key != "message"), "message"]
    write_table(folder / _SUMMARY, columns, ([row.get(column) for column in columns] for row in rows))
    for row in rows:
        print(f"{row['name']}: {row['status']}. {row['message']}".strip())
    counts = Counter(row["status"] for row in rows)
    tally = ", ".join(f"{counts[status]} {status}" for status in ("reliable", "unreliable", "failed"))
    print(f"{tally}. Summary in {folder / _SUMMARY}")
    return Exit.ROWS_FAILED if counts["failed"] else Exit.UNRELIABLE if counts["unreliable"] else Exit.DONE
