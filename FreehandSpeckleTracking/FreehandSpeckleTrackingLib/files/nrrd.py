"""What makes a NRRD file a Slicer sequence of frames."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.nrrd import INDEX_VALUES, write_nrrd
from ImagePoseLib.files.text_headers import numbers_as_text
from ImagePoseLib.files.units import SECONDS_PER_UNIT
from ImagePoseLib.rigid import LPS_TO_RAS

_POSE = "ImageToReferenceTransform"
_DETAILS = "ImagePose sweep"
# The pixel size is there too, since in the axes it could pass for a printer's dot.
_DETAIL_TYPES: dict[str, Any] = {"spacing": tuple, "box": tuple, "probe": str, "frequency": float}


def sequence_times(entries: dict[str, str], count: int) -> Array | None:
    """Seconds from a Slicer sequence's index; None if that holds frame numbers or text."""
    values = next((value.split() for key, value in entries.items() if INDEX_VALUES.fullmatch(key)), [])
    scale = next(filter(None, map(SECONDS_PER_UNIT.get, entries.get("units", "").split('"'))), None)
    is_text = any(key.endswith("index type") and value == "text" for key, value in entries.items())
    if scale is None or is_text or len(values) != count:
        return None
    try:
        return np.array(values, float) * scale
    except ValueError:
        return None


def write_sequence(sweep: Sweep, path: Path) -> None:
    """As Slicer writes a sequence, with the poses as PLUS stores them.

    An unknown pixel size becomes the 1 mm that stands for "not set".
    """
    pixels_to_mm = np.diag([*(sweep.spacing or (1, 1)), 1, 1])
    label, unit, index = ("frame", "", sweep.numbers) if sweep.times is None else ("time", "s", sweep.times)
    unnamed = '"" ' * sweep.frames.ndim
    fields = {"labels": f'{unnamed}"{label}"', "units": f'{unnamed}"{unit}"'}
    entries = {
        "axis 3 index type": "numeric",
        "axis 3 index values": " ".join(map(repr, index.tolist())),
        _DETAILS: json.dumps({name: getattr(sweep, name) for name in _DETAIL_TYPES}, default=float),
    }
    for number, pose in enumerate(() if sweep.poses is None else sweep.poses):
        frame, is_valid = f"Seq_Frame{number:04}_", np.isfinite(pose).all()
        entries[f"{frame}{_POSE}"] = numbers_as_text((pose @ pixels_to_mm if is_valid else np.eye(4)).flat)
        entries[f"{frame}{_POSE}Status"] = "OK" if is_valid else "INVALID"
        if sweep.times is not None:
            entries[f"{frame}Timestamp"] = numbers_as_text([sweep.times[number]])
    write_nrrd(sweep.frames[:, None], LPS_TO_RAS @ pixels_to_mm, path, fields=fields, entries=entries)


def with_details(sweep: Sweep, entries: dict[str, str]) -> Sweep:
    """The sweep with what `write_sequence` stored beside its frames, where it has no value of its own."""
    if _DETAILS not in entries:
        return sweep
    try:
        stored = json.loads(entries[_DETAILS])
        missing = [
            name for name in _DETAIL_TYPES if getattr(sweep, name) is None and stored[name] is not None
        ]
        return replace(sweep, **{name: _DETAIL_TYPES[name](stored[name]) for name in missing})
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f'The header entry "{_DETAILS}" is damaged.') from error
