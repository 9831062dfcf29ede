"""The fields that PLUS and Slicer add to a NRRD or MetaImage header."""

import re
from pathlib import Path

from ImagePoseLib.files.text_headers import NRRD_SUFFIXES, read_text_header


def read_header_fields(path: Path) -> dict[str, str]:
    """Every key and value as spelled in the file."""
    length = read_text_header(path).start or min(path.stat().st_size, 200_000_000)
    with path.open("rb") as file:
        lines = file.read(length).decode(errors="replace").splitlines()
    separator = re.compile(":=?" if path.suffix.lower() in NRRD_SUFFIXES else "=")
    pairs = (separator.split(line, maxsplit=1) for line in lines if not line.startswith("#"))
    return {pair[0].strip(): pair[1].strip() for pair in pairs if len(pair) == 2}
