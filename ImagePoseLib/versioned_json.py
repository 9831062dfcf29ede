"""Versioned JSON: the one envelope for calibrations and results, in files and in scenes."""

import hashlib
import json
import math
from typing import Any

import numpy as np

from ImagePoseLib import __version__
from ImagePoseLib.errors import InputError


def dump_document(kind: str, version: int, content: dict[str, Any]) -> str:
    """Strict JSON with a checksum. Arrays become lists and NaN becomes null, which numpy reads back."""
    plain = _plain(content)
    header = {"format": f"ImagePose {kind}", "version": version, "written_by": __version__}
    entries = {**header, "checksum": _checksum(plain), **plain}
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse_document(text: str | bytes, kind: str, newest_version: int) -> dict[str, Any]:
    """The content that `dump_document` was given, plus "version". Layout and key order are free."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {kind} is not valid JSON; it may be truncated ({error}).") from error
    if not isinstance(content, dict) or content.pop("format", None) != f"ImagePose {kind}":
        raise InputError(f"This is not an ImagePose {kind}.")
    version = content.pop("version", None)
    if type(version) is not int or version < 1:
        raise InputError(f"The {kind} has no valid format version.")
    if version > newest_version:
        raise InputError(
            f"The {kind} has format version {version}, from a newer ImagePose. Update ImagePose."
        )
    content.pop("written_by", None)
    if content.pop("checksum", None) != _checksum(content):
        raise InputError(f"The {kind} was edited or damaged after it was saved. Use the original file.")
    return {**content, "version": version}


def _checksum(content: dict[str, Any]) -> str:
    # Formatters may write 1.0 as 1, so every number is hashed as a float.
    as_floats = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(as_floats, sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            array = np.where(np.isfinite(array), array.astype(object), np.array(None))
        return array.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
