"""Imports that wait for first use, so that Slicer and `--help` start without numpy."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from ImagePoseLib.errors import InputError


def lazy_exports(
    package: str, names_by_module: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], Any], list[str]]:
    """Return `__getattr__` and `__all__` for a package. No export may share a submodule's name."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find, sorted(homes)


def optional_module(name: str, needed_for: str) -> Any:
    """A module of a library that Slicer does not ship, or an error that says how to install it."""
    try:
        return import_module(name)
    except ImportError as error:
        library = name.split(".")[0]
        raise InputError(f"Reading {needed_for} needs another library: pip install {library}.") from error
