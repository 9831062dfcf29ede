"""The text header of a NRRD or MetaImage file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ImagePoseLib.errors import InputError

NRRD_SUFFIXES = (".nrrd", ".nhdr")
METAIMAGE_SUFFIXES = (".mha", ".mhd")

_MOST_HEADER_BYTES = 200_000_000  # a tracked sweep has several lines for each frame
_LONGEST_LINE = 1_000_000


@dataclass(frozen=True)
class TextHeader:
    entries: dict[str, str]  # every key and value as the file spells them
    fields: dict[str, str]  # the format's own entries, with keys in lower case and without spaces
    data_file: Path | None  # None if the data are spread over several files
    start: int  # of the data in that file

    def first_of(self, *keys: str) -> str:
        """The value of a field that has several names; empty if it is absent."""
        return next((self.fields[key] for key in keys if key in self.fields), "")


def read_text_header(path: Path) -> TextHeader:
    is_nrrd = path.suffix.lower() in NRRD_SUFFIXES
    entries: dict[str, str] = {}
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_LINE):
            if b"\0" in line or file.tell() > _MOST_HEADER_BYTES:
                raise InputError("The file's header is damaged.")
            key, separator, value = line.decode(errors="surrogateescape").partition(":" if is_nrrd else "=")
            if separator and not key.startswith("#"):
                entries[key.strip()] = value.removeprefix("=").strip()
                if not value.startswith("="):  # in NRRD, ":=" marks a user's own entry
                    fields["".join(key.lower().split())] = value.strip()
            if (not line.strip()) if is_nrrd else "elementdatafile" in fields:
                break
        end = file.tell()
    name = fields.get("datafile" if is_nrrd else "elementdatafile", "LOCAL")
    if name.upper() == "LOCAL":
        return TextHeader(entries, fields, path, end)
    several = name.upper().split()[:1] == ["LIST"] or ("%" in name and not (path.parent / name).is_file())
    return TextHeader(entries, fields, None if several else path.parent / name, 0)


def counts(text: str) -> list[int]:
    """The whole numbers in a field; none if it holds anything else."""
    words = text.split()
    return list(map(int, words)) if all(word.isdecimal() and len(word) < 19 for word in words) else []


def numbers_as_text(values: Iterable[float], separator: str = " ") -> str:
    """The shortest text that reads back as the very same numbers."""
    return separator.join(repr(float(value) + 0.0) for value in values)
