"""All-or-nothing output: an error, an interrupt or a full disk leaves what was there before."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import PathLike

RECEIPT = ".finished.json"  # a batch's note on a result, which goes when that result is replaced

_LOCK = ".in-use"
_REPLACED_PREFIX = ".replaced-"
_STAGING_PREFIX = ".unfinished-"
_ASK = "Choose another name, or replace it with --overwrite."


def write_text_atomically(path: PathLike, text: str, *, overwrite: bool = True) -> None:
    with output_file(path, overwrite=overwrite) as staged:
        staged.write_text(text, encoding="utf-8", newline="")


@contextmanager
def output_file(
    path: PathLike, *, overwrite: bool = True, inputs: Iterable[PathLike | None] = ()
) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends well. `inputs` are never replaced."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if target.exists() and not overwrite:
        raise InputError(f"{path} exists already. {_ASK}")
    _require_replaceable([target], inputs)
    with _staging(target.parent, path) as staged:
        yield staged / target.name
        target.parent.mkdir(parents=True, exist_ok=True)
        (staged / target.name).replace(target)


@contextmanager
def output_folder(
    path: PathLike,
    *,
    overwrite: bool = False,
    products: Iterable[str] = (),
    inputs: Iterable[PathLike | None] = (),
) -> Iterator[Path]:
    """Yield a folder to write to, whose files appear in `path` if the block ends well.

    Enter it before the long work, so that a bad name is refused at once. With `overwrite`, the
    `products` (every name that such a run can write) are removed, so none is left from an earlier
    result; other files stay. `inputs` are never replaced.
    """
    inputs, products = list(inputs), list(products)
    target = check_folder(path, overwrite=overwrite, products=products, inputs=inputs)
    with _staging(target, path) as staged:
        yield staged
        # Again, since another run may have finished meanwhile.
        check_folder(path, overwrite=overwrite, products=os.listdir(staged), inputs=inputs)
        _publish(staged, target, [*products, RECEIPT])


def check_folder(
    path: PathLike, *, overwrite: bool, products: Iterable[str], inputs: Iterable[PathLike | None]
) -> Path:
    """The full path of a folder in which `products` may be written."""
    target = _folder(path)
    if not overwrite and any(target.glob("[!.]*")):
        raise InputError(f"The folder {path} is not empty. {_ASK}")
    _require_replaceable([target / name for name in products], inputs)
    return target


@contextmanager
def locked_folder(path: PathLike) -> Iterator[Path]:
    """Yield the full path of a folder that no other run may lock meanwhile.

    The system drops the lock if the process is killed. The folder stays only if it existed or is used.
    """
    target = _folder(path)
    made = [folder for folder in (target, *target.parents) if not folder.exists()]
    target.mkdir(parents=True, exist_ok=True)
    with (target / _LOCK).open("ab") as file:
        if not _lock(file.fileno(), target / _LOCK):
            raise InputError(f"Another run is writing to {path}. Wait for it, or choose another folder.")
        try:
            yield target
        finally:
            if sys.platform == "win32":
                file.close()  # an open file cannot be deleted there
            with suppress(OSError):
                (target / _LOCK).unlink()
                for folder in made:
                    folder.rmdir()


def remove_unfinished(folder: Path) -> None:
    """Clear away what worker processes were writing in `folder` when they were stopped."""
    for pattern in (f"{_STAGING_PREFIX}*", f"*/{_STAGING_PREFIX}*"):
        for staged in list(folder.glob(pattern)):
            shutil.rmtree(staged, ignore_errors=True)


def _folder(path: PathLike) -> Path:
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder.")
    return target


def _lock(descriptor: int, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), path.stat())  # its last holder may have just deleted it
    except OSError as error:
        return error.errno in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)  # some network disks have no locks


def _require_replaceable(outputs: list[Path], inputs: Iterable[PathLike | None]) -> None:
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    for output in filter(Path.exists, outputs):
        if any(source.exists() and source.samefile(output) for source in sources):
            raise InputError(f"{output} is an input and would be replaced. Choose another output.")
        if output.is_dir():
            raise InputError(f"{output} is a folder, where a file must go. Rename it.")
        try:
            output.rename(output)  # changes nothing, and fails on Windows while a program has the file open
        except PermissionError as error:
            raise InputError(f"{output} cannot be replaced. Close the program that has it open.") from error


@contextmanager
def _staging(destination: Path, name: PathLike) -> Iterator[Path]:
    """A hidden folder on the destination's file system, where renaming is atomic."""
    name = Path(name)
    home = next(folder for folder in (destination, *destination.parents) if folder.exists())
    staged = home / f"{_STAGING_PREFIX}{os.urandom(6).hex()}"
    try:
        staged.mkdir()
        yield staged
    except OSError as error:
        if name.parent.name.startswith(_STAGING_PREFIX):
            raise  # the enclosing output reports it, under the name that the user gave
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or error
        advice = " If a program has a file there open, close it." * isinstance(error, PermissionError)
        raise InputError(f"{name} cannot be written: {cause}.{advice}") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _publish(staged: Path, destination: Path, products: list[str]) -> None:
    """Swap the earlier files for the staged ones. If any move fails, those before it are undone."""
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(destination)
        return
    new = sorted(os.listdir(staged))
    aside = destination / staged.name.replace(_STAGING_PREFIX, _REPLACED_PREFIX)
    old = [name for name in dict.fromkeys([*products, *new]) if os.path.lexists(destination / name)]
    moves = [(destination / name, aside / name) for name in old]
    moves += [(staged / name, destination / name) for name in new]
    aside.mkdir()
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.replace(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)
