"""What the text header of a NRRD or MetaImage file says about its data, which SimpleITK does not tell."""

from dataclasses import dataclass
from pathlib import Path

from ImagePoseLib.errors import InputError

NRRD_SUFFIXES = (".nrrd", ".nhdr")
METAIMAGE_SUFFIXES = (".mha", ".mhd")

_MOST_HEADER_BYTES = 200_000_000  # a tracked sweep has several lines for each frame
_LONGEST_LINE = 1_000_000


@dataclass(frozen=True)
class TextHeader:
    fields: dict[str, str]  # keys in lower case without spaces
    data_file: Path | None  # None if the data are spread over several files
    start: int  # of the data in that file
    compressed: bool
    binary: bool

    def is_true(self, *keys: str) -> bool:
        return any(self.fields.get(key, "").startswith(("T", "t", "1")) for key in keys)


def read_text_header(path: Path) -> TextHeader:
    is_nrrd = path.suffix.lower() in NRRD_SUFFIXES
    fields, end = _fields(path, ":" if is_nrrd else "=")
    name = fields.get("datafile" if is_nrrd else "elementdatafile", "LOCAL")
    attached = name.upper() == "LOCAL"
    several = name.upper().split()[:1] == ["LIST"] or ("%" in name and not (path.parent / name).is_file())
    data_file = None if several else path if attached else path.parent / name
    if is_nrrd:
        encoding = fields.get("encoding", "raw").lower()
        compressed, binary = encoding in ("gz", "gzip"), encoding in ("gz", "gzip", "raw")
    else:
        compressed = fields.get("compresseddata", "").startswith(("T", "t", "1"))
        binary = fields.get("binarydata", "True").startswith(("T", "t", "1"))
    return TextHeader(fields, data_file, end if attached else 0, compressed, binary)


def _fields(path: Path, separator: str) -> tuple[dict[str, str], int]:
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_LINE):
            if b"\0" in line or file.tell() > _MOST_HEADER_BYTES:
                raise InputError("The file's header is damaged.")
            key, _, value = line.decode(errors="surrogateescape").partition(separator)
            key = "".join(key.lower().split())
            if not value.startswith("="):  # in NRRD, ":=" marks a user's own field
                fields[key] = value.strip()
            if key == "elementdatafile" or (separator == ":" and not line.strip()):
                break
        return fields, file.tell()
