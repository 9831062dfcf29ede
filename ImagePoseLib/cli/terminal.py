"""What one job has to say, on the terminal and as a row of a batch's summary."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ImagePoseLib.cli.command import Exit
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.verdict import Verdict


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    lines: tuple[str, ...] = ()  # printed under the verdict
    figures: dict[str, float | int | str] = field(default_factory=dict)  # columns of summary.csv
    caution: str = ""  # why a reliable result is imprecise, such as "errors up to 6 mm"

    @property
    def status(self) -> str:
        return "unreliable" if not self.verdict.reliable else "imprecise" if self.caution else "reliable"


# A module-level function, so that it can be sent to a worker. It writes `options.output` itself.
Job = Callable[[argparse.Namespace, Progress | None], Outcome]


def verdict_lines(verdict: Verdict, caution: str = "") -> list[str]:
    reliable = f"reliable, but IMPRECISE: {caution.rstrip('.')}" if caution else "reliable"
    return [
        f"Verdict: {reliable}." if verdict.reliable else "Verdict: NOT RELIABLE.",
        *(f"  - {reason}" for reason in verdict.reasons),
        *(f"  Note: {note}" for note in verdict.notes),
    ]


def run_job(job: Job, options: argparse.Namespace) -> int:
    """Run one job under a progress bar and print its outcome: `partial(run_job, job)` is a handler."""
    with progress_bar(options.quiet) as progress:
        outcome = job(options, progress)
    return print_outcome(outcome, options)


def print_outcome(outcome: Outcome, options: argparse.Namespace) -> int:
    """Print the summary and return the exit code."""
    print(
        *verdict_lines(outcome.verdict, outcome.caution),
        *outcome.lines,
        f"Written to {options.output}",
        sep="\n",
    )
    return Exit.DONE if outcome.verdict.reliable else Exit.UNRELIABLE


_LAYOUT = "{percentage:3.0f}% |{bar:25}| {elapsed}<{remaining}  {desc}"


@contextmanager
def progress_bar(quiet: bool = False) -> Iterator[Progress]:
    """A `progress` callback that draws on standard error, if that is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield stage(None)
        return
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format=_LAYOUT, leave=False, miniters=0) as bar:

        def report(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(min(fraction, 0.999) - bar.n)

        yield report
