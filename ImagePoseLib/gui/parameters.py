"""Settings dataclasses as fields of a `parameterNodeWrapper`."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any

from slicer.parameterNodeWrapper import Choice, WithinRange, parameterNodeWrapper


def parameterNodeWith(*settingsClasses: Any) -> Callable[[type], Any]:
    """`@parameterNodeWrapper`, with a parameter added for each setting, under the setting's own name.

    A class attribute of that name, without an annotation, gives the panel another default.
    """

    def wrap(cls: Any) -> Any:
        declared = {field.name: field for settings in settingsClasses for field in fields(settings)}
        for name, field in declared.items():
            cls.__annotations__[name] = _annotation(field)
            setattr(cls, name, getattr(cls, name, field.default))
        cls.settingsHelp = {name: field.metadata["help"] for name, field in declared.items()}
        return parameterNodeWrapper(cls)

    return wrap


def settingsFrom(parameters: Any, settingsClass: Any) -> dict[str, Any]:
    """The keyword arguments that a library call takes for this class of settings."""
    return {field.name: parameters.getValue(field.name) for field in fields(settingsClass)}


def _annotation(field: Field[Any]) -> Any:
    kind: Any = field.type
    rule = field.metadata
    if rule["choices"] is not None:
        return Annotated[kind, Choice(list(rule["choices"]))]
    if rule["minimum"] is not None:
        return Annotated[kind, WithinRange(rule["minimum"], rule["maximum"])]
    return kind
