"""What makes a NRRD file a Slicer sequence of frames."""

from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.files.nrrd import INDEX_VALUES, write_nrrd
from ImagePoseLib.files.text_headers import read_text_header
from ImagePoseLib.files.units import SECONDS_PER_UNIT
from ImagePoseLib.rigid import LPS_TO_RAS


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
    """As Slicer writes a sequence. An unknown pixel size becomes the 1 mm that stands for "not set"."""
    pixels_to_mm = np.diag([*(sweep.spacing or (1, 1)), 1, 1])
    label, unit, index = ("frame", "", sweep.numbers) if sweep.times is None else ("time", "s", sweep.times)
    unnamed = '"" ' * sweep.frames.ndim
    fields = {"labels": f'{unnamed}"{label}"', "units": f'{unnamed}"{unit}"'}
    entries = {"axis 3 index type": "numeric", "axis 3 index values": " ".join(map(repr, index.tolist()))}
    write_nrrd(sweep.frames[:, None], LPS_TO_RAS @ pixels_to_mm, path, fields=fields, entries=entries)


def read_header_fields(path: Path) -> dict[str, str]:
    return read_text_header(path).entries
