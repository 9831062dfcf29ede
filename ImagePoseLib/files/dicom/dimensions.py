"""What tells the volumes of a 4D series apart: times, echoes, b-values and the like."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pydicom
from pydicom.multival import MultiValue

Values = dict[str, tuple[float, ...] | str]  # by the wording of each dimension's label
Dimensions = Callable[[], Values]  # called only for a 4D series, since parsing takes time

GRADIENT = "gradient {}"  # it identifies a volume, but says nothing about the order

# The label, the functional group and the attribute, in the order in which volumes are sorted.
_STANDARD = (
    ("time point {}", "FrameContentSequence", "TemporalPositionIndex"),
    ("time point {}", "", "TemporalPositionIdentifier"),
    ("acquisition {}", "", "AcquisitionNumber"),
    ("frame at {} ms", "", "FrameReferenceTime"),
    ("trigger at {} ms", "CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    ("trigger at {} ms", "", "TriggerTime"),
    ("phase {}%", "", "NominalPercentageOfCardiacPhase"),
    ("TE {} ms", "MREchoSequence", "EffectiveEchoTime"),
    ("TE {} ms", "", "EchoTime"),
    ("echo {}", "", "EchoNumbers"),
    ("TI {} ms", "", "InversionTime"),
    ("flip angle {}", "", "FlipAngle"),
    ("b={}", "MRDiffusionSequence", "DiffusionBValue"),
    (GRADIENT, "", "DiffusionGradientOrientation"),
)
# The label, the maker's private block, and the element in it with the layout of its binary form.
_PRIVATE = (
    ("b={}", 0x0019, "SIEMENS MR HEADER", 0x0C, ""),
    ("b={}", 0x2001, "Philips Imaging DD 001", 0x03, "<f"),
    ("b={}", 0x0043, "GEMS_PARM_01", 0x39, ""),
)
_GE_B_VALUE_OFFSET = 10**9  # which some of GE's software adds


@dataclass(frozen=True)
class Frame:
    """One frame of a file, with the functional groups that describe it, its own first."""

    dataset: pydicom.Dataset
    groups: tuple[pydicom.Dataset, ...] = ()

    def find(self, group: str, name: str) -> Any:
        """An attribute from the functional group of that name or, as in a classic image, from the file."""
        homes = [item for groups in self.groups if group for item in groups.get(group) or []]
        values = (home.get(name) for home in (*homes, self.dataset))
        return next((value for value in values if value is not None), None)


def frame_dimensions(frame: Frame) -> Values:
    values: Values = {}
    for label, group, name in _STANDARD:
        if numbers := _numbers(frame.find(group, name)):
            values.setdefault(label, numbers)
    for label, tag_group, creator, element, layout in _PRIVATE:
        if label not in values and creator in frame.dataset.private_creators(tag_group):
            block = frame.dataset.private_block(tag_group, creator)
            if element in block and (numbers := _numbers(block[element].value, layout)):
                values[label] = (numbers[0] % _GE_B_VALUE_OFFSET,)
    # Magnitude and phase, or water and fat.
    kind = frame.find("MRImageFrameTypeSequence", "FrameType") or frame.dataset.get("ImageType")
    values["{}"] = " ".join(kind[2:]) if isinstance(kind, MultiValue) else ""
    return values


def describe(values: Values) -> str:
    def text(value: tuple[float, ...] | str) -> str:
        return value if isinstance(value, str) else " ".join(f"{number:g}" for number in value)

    return ", ".join(label.format(text(value)) for label, value in values.items() if label != GRADIENT)


def _numbers(value: Any, layout: str = "") -> tuple[float, ...]:
    """Empty for a value that is absent or garbled. Anonymisers leave private values as bare bytes."""
    try:
        if isinstance(value, bytes):
            value = struct.unpack(layout, value) if layout else value.strip(b"\0 ").split(b"\\")
        return tuple(map(float, value if isinstance(value, MultiValue | list | tuple) else [value]))
    except (TypeError, ValueError, struct.error):
        return ()
