"""A command's frame: its parser, its one-line errors and its exit codes."""

import argparse
import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NoReturn

from ImagePoseLib import __version__
from ImagePoseLib.errors import Cancelled, InputError


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 2
    UNRELIABLE = 3
    ROWS_FAILED = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141  # what a shell reports for any command that SIGPIPE ends


_EXIT_CODES = (
    "Exit codes: 0 done; 2 bad input, nothing written; 3 written, but unreliable; "
    "4 some rows of a batch failed; 130 interrupted. For research use; not a medical device."
)


@dataclass(frozen=True)
class Argument:
    """One call of `add_argument`, kept so that `batch` can offer the same option."""

    action: argparse.Action
    names: tuple[str, ...]
    details: dict[str, Any]


class _Group:
    """A group of a parser's arguments, which notes them in the parser's list."""

    def __init__(self, group: Any, arguments: list[Argument]) -> None:
        self._group, self._arguments = group, arguments

    def add_argument(self, *names: str, **details: Any) -> argparse.Action:
        self._arguments.append(Argument(self._group.add_argument(*names, **details), names, details))
        return self._arguments[-1].action

    def add_mutually_exclusive_group(self, **details: Any) -> "_Group":
        return _Group(self._group.add_mutually_exclusive_group(**details), self._arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._group, name)


class Parser(argparse.ArgumentParser):
    """Raises `InputError` for a bad command line, and lists its `arguments`, which argparse keeps private."""

    def __init__(self, prog: str | None = None, *, parents: Sequence["Parser"] = (), **details: Any) -> None:
        self.arguments: list[Argument] = [argument for parent in parents for argument in parent.arguments]
        super().__init__(prog, parents=parents, **details)

    def add_argument(self, *names: str, **details: Any) -> argparse.Action:
        return _Group(super(), self.arguments).add_argument(*names, **details)

    def add_argument_group(self, *titles: Any, **details: Any) -> Any:
        return _Group(super().add_argument_group(*titles, **details), self.arguments)

    def add_mutually_exclusive_group(self, **details: Any) -> Any:
        return _Group(super(), self.arguments).add_mutually_exclusive_group(**details)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


class Command:
    """A program with subcommands. `main` is `return Command(...).run(argv)` after some `add`s."""

    def __init__(self, name: str, description: str) -> None:
        self.parser = Parser(name, description=description, epilog=_EXIT_CODES)
        self.parser.add_argument("--version", action="version", version=f"{name} {__version__}")
        self._subcommands = self.parser.add_subparsers(metavar="COMMAND", required=True)

    def add(self, name: str, summary: str, handler: Callable[[argparse.Namespace], int]) -> Parser:
        """A subcommand's parser. `handler` gets the parsed options and returns the exit code."""
        parser = self._subcommands.add_parser(name, help=summary, description=summary, epilog=_EXIT_CODES)
        parser.add_argument("-q", "--quiet", action="store_true", help="Show no progress bar.")
        parser.set_defaults(handler=handler)
        return parser

    def run(self, argv: Sequence[str] | None = None) -> int:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a label may not fit the terminal's encoding
        try:
            with _terminate_as_interrupt():
                options = self.parser.parse_args(argv)
                return int(vars(options).pop("handler")(options))
        except BrokenPipeError:  # as after "| head"; the results are written before the summary
            return Exit.PIPE_CLOSED.value
        except (InputError, OSError, MemoryError) as error:
            print(f"{self.parser.prog}: error: {error_line(error)}", file=sys.stderr)
            return Exit.BAD_INPUT.value
        except (KeyboardInterrupt, Cancelled):
            print(f"{self.parser.prog}: interrupted.", file=sys.stderr)
            return Exit.INTERRUPTED.value


def error_line(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Crop the input, or use fewer workers."
    expected = isinstance(error, InputError | OSError)
    return " ".join((str(error) if expected else f"{type(error).__name__}: {error}").splitlines())


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """A job scheduler stops a run with SIGTERM, which would otherwise skip the clearing up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
