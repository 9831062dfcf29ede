"""Settings are declared once, as dataclass fields; the panels and commands read the metadata."""

from collections.abc import Sequence
from dataclasses import field, fields
from typing import Any

from ImagePoseLib.errors import InputError


def setting(
    default: Any,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: Sequence[Any] | None = None,
    unit: str = "",
) -> Any:
    """A dataclass field of type bool, int, float or str. Numbers give both limits, or `choices`."""
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "choices": choices, "unit": unit}
    return field(default=default, metadata=metadata)


def check_settings(settings: Any) -> None:
    """Raise `InputError` for a value outside its field's range. Call it from `__post_init__`."""
    for declared in fields(settings):
        value, rule = getattr(settings, declared.name), declared.metadata
        if rule["choices"] is not None and value not in rule["choices"]:
            allowed = ", ".join(map(str, rule["choices"]))
            raise InputError(f"{declared.name} must be one of {allowed}, not {value!r}.")
        if rule["minimum"] is not None and not _is_between(value, rule["minimum"], rule["maximum"]):
            allowed = f"{rule['minimum']:g} to {rule['maximum']:g} {rule['unit']}".strip()
            raise InputError(f"{declared.name} must be from {allowed}, not {value!r}.")


def _is_between(value: Any, minimum: float, maximum: float) -> bool:
    try:
        return bool(minimum <= value <= maximum)
    except TypeError:
        return False
