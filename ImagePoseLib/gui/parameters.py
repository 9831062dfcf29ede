"""Settings dataclasses as fields of a `parameterNodeWrapper`."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any

import qt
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


class Binding:
    """Widgets name their parameter in a SlicerParameterName property.

    A combo box keeps the labels that the .ui file gives it, in the order of the setting's choices.
    A widget with no tooltip gets the setting's help.
    """

    def __init__(self, form: Any) -> None:
        named = ((child.property("SlicerParameterName"), child) for child in form.findChildren(qt.QWidget))
        self._widgets = {name: widget for name, widget in named if name}
        self._labels = {
            name: [widget.itemText(index) for index in range(widget.count)]
            for name, widget in self._widgets.items()
            if isinstance(widget, qt.QComboBox)
        }
        self._parameters: Any = None
        self._tag = None

    def connect(self, parameters: Any) -> None:
        self._parameters = parameters
        self._tag = parameters.connectParametersToGui(self._widgets)
        for name, labels in self._labels.items():
            for index, label in enumerate(labels):
                self._widgets[name].setItemText(index, label)
        for name, widget in self._widgets.items():
            widget.toolTip = widget.toolTip or parameters.settingsHelp.get(name, "")

    def disconnect(self) -> None:
        if self._parameters is not None:
            self._parameters.disconnectGui(self._tag)
        self._parameters = None

    def forget(self, node: Any) -> None:
        """Empty the selectors of a node that is being deleted; left alone, they would pick its neighbour."""
        for name in self._widgets:
            if self._parameters.getValue(name) is node:
                self._parameters.setValue(name, None)
