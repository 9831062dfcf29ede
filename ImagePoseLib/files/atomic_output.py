"""All-or-nothing output: an error, an interrupt or a full disk leaves what was there before."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import PathLike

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
    _protect(inputs, [target])
    with _staging(target.parent, path) as staged:
        yield staged / target.name
        _publish(staged, target.parent)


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
        for name in products:
            (target / name).unlink(missing_ok=True)
        _publish(staged, target)


def check_folder(
    path: PathLike, *, overwrite: bool, products: Iterable[str], inputs: Iterable[PathLike | None]
) -> Path:
    """The full path of a folder in which `products` may be written."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder.")
    if not overwrite and any(target.glob("[!.]*")):
        raise InputError(f"The folder {path} is not empty. {_ASK}")
    _protect(inputs, [target / name for name in products])
    return target


def remove_unfinished(folder: Path) -> None:
    """Clear away what worker processes were writing in `folder` when they were stopped."""
    for pattern in (f"{_STAGING_PREFIX}*", f"*/{_STAGING_PREFIX}*"):
        for staged in list(folder.glob(pattern)):
            shutil.rmtree(staged, ignore_errors=True)


def _protect(inputs: Iterable[PathLike | None], outputs: list[Path]) -> None:
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    for output in filter(Path.exists, outputs):
        if any(source.exists() and source.samefile(output) for source in sources):
            raise InputError(f"{output} is an input and would be replaced. Choose another output.")


@contextmanager
def _staging(destination: Path, name: PathLike) -> Iterator[Path]:
    """A hidden folder on the destination's file system, where renaming is atomic."""
    name = Path(name)
    home = next(folder for folder in (destination, *destination.parents) if folder.exists())
    staged = home / f"{_STAGING_PREFIX}{uuid.uuid4().hex[:12]}"
    try:
        staged.mkdir()
        yield staged
    except OSError as error:
        if name.parent.name.startswith(_STAGING_PREFIX):
            raise  # the enclosing output reports it, under the name that the user gave
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or error
        raise InputError(f"{name} cannot be written: {cause}.") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _publish(staged: Path, destination: Path) -> None:
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(destination)
        return
    for file in sorted(staged.iterdir()):
        file.replace(destination / file.name)
