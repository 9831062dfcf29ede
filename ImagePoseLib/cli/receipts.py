"""The hidden note in a row's folder that says what was made from what, so that a batch can resume."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ImagePoseLib import __version__
from ImagePoseLib.cli.options import paths_among
from ImagePoseLib.files.atomic_output import RECEIPT, write_text_atomically
from ImagePoseLib.files.companions import files_of

Summary = dict[str, Any]  # a row of summary.csv

_SUPERSEDED = ".superseded"


@dataclass(frozen=True)
class Receipt:
    fingerprint: str
    summary: Summary
    files: list[str]  # those that the row's job wrote

    def save(self, folder: Path) -> None:
        write_text_atomically(folder / RECEIPT, json.dumps(asdict(self), default=float))

    @classmethod
    def load(cls, folder: Path) -> "Receipt | None":
        try:
            stored = json.loads((folder / RECEIPT).read_bytes())
            files = [name for name in stored.get("files", []) if name == Path(name).name]
            return cls(stored["fingerprint"], dict(stored["summary"]), files)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def is_current(self, folder: Path, values: dict[str, Any]) -> bool:
        return all((folder / name).is_file() for name in self.files) and self.fingerprint == fingerprint(
            values
        )


def fingerprint(values: dict[str, Any]) -> str:
    """Changes with a row's values and with every file that is read for them."""
    stamps = [(file, stamp(file)) for path in paths_among(values.values()) for file in files_of(path)]
    return hashlib.sha256(ascii((__version__, sorted(values.items()), stamps)).encode()).hexdigest()


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does, even if a copy of the same size and date replaces it."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def supersede(folder: Path, names: Iterable[str]) -> None:
    """Rename a failed row's earlier files, so that nobody takes them for its result and none is lost."""
    if not folder.is_dir():
        return
    for name in names:
        if (folder / name).is_file():
            os.replace(folder / name, folder / f"{name}{_SUPERSEDED}")
    (folder / RECEIPT).unlink(missing_ok=True)


def remove_superseded(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / f"{name}{_SUPERSEDED}").unlink(missing_ok=True)
