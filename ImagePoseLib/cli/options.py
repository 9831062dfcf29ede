"""Command-line options, built from the settings dataclasses."""

import argparse
from collections.abc import Collection, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from ImagePoseLib.files.companions import files_of


def add_settings(
    parser: argparse.ArgumentParser,
    settings: type,
    *,
    skip: Collection[str] = (),
    required: Collection[str] = (),
) -> None:
    """One option for each field: `voxel_size` becomes --voxel-size."""
    for declared in fields(settings):
        if declared.name in skip:
            continue
        rule, default, needed = declared.metadata, declared.default, declared.name in required
        shown = ("no", "yes")[default] if isinstance(default, bool) else f"{default} {rule['unit']}".strip()
        remark = "Required." if needed else f"Default: {shown}."
        details: dict[str, Any] = {"help": f"{rule['help']} {remark}".replace("%", "%%")}
        if isinstance(default, bool):
            details["action"] = argparse.BooleanOptionalAction
        elif rule["choices"] is not None:
            details.update(type=type(default), choices=rule["choices"])
        else:
            details.update(type=type(default), metavar=rule["unit"].upper().replace("%", "PERCENT") or "N")
        option = "--" + declared.name.replace("_", "-")
        parser.add_argument(option, default=None if needed else default, required=needed, **details)


def settings_from(options: argparse.Namespace, settings: type) -> dict[str, Any]:
    """The chosen values as keyword arguments, checked now so that a bad one costs no reading."""
    chosen = {each.name: getattr(options, each.name) for each in fields(settings) if each.name in options}
    settings(**chosen)
    return chosen


def add_output(parser: argparse.ArgumentParser, metavar: str = "FOLDER", help: str = "") -> None:
    """-o/--output and --overwrite."""
    help = help or "Where the results go; new or empty."
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=help)
    parser.add_argument("--overwrite", action="store_true", help="Replace earlier results there.")


def input_paths(options: argparse.Namespace) -> list[Path]:
    """Every `Path` option but the output, with its data files: what `output_folder` must never replace."""
    given = paths_among(value for name, value in vars(options).items() if name != "output")
    return [
        file for path in map(Path.expanduser, given) for file in ([path] if path.is_dir() else files_of(path))
    ]


def paths_among(values: Iterable[object]) -> list[Path]:
    """The paths among the values of options, some of which take several."""
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    return [item for item in items if isinstance(item, Path)]
