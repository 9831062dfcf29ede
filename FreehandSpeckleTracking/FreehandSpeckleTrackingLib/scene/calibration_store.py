"""Calibrations kept by name in a folder, so that they outlive the scene."""

from pathlib import Path
from urllib.parse import quote, unquote

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically

_PREFIX, _SUFFIX = "probe ", ".json"  # the prefix keeps names such as "aux" legal on Windows
_LONGEST_FILE_NAME = 200


class CalibrationShelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        files = self.folder.glob(f"{_PREFIX}*{_SUFFIX}")
        return sorted((unquote(file.stem.removeprefix(_PREFIX)) for file in files), key=str.casefold)

    def __contains__(self, name: str) -> bool:
        return _is_usable(name) and self.path(name).exists()

    def holds(self, name: str, text: str) -> bool:
        """Whether just this calibration is kept under the name."""
        return name in self and self.path(name).read_bytes() == text.encode()

    def load(self, name: str) -> Calibration:
        if name not in self:
            raise InputError(f'No calibration is kept under the name "{name}".')
        return Calibration.load(self.path(name))

    def keep(self, name: str, text: str, *, replace: bool = False) -> None:
        if name in self and not replace:
            raise InputError(f'A calibration named "{name}" is kept already. Choose another name.')
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text_atomically(self.path(name), text)

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def path(self, name: str) -> Path:
        if not _is_usable(name):
            raise InputError("Give the calibration a short name, such as the probe and its depth.")
        return self.folder / f"{_PREFIX}{_escaped(name)}{_SUFFIX}"


def _escaped(name: str) -> str:
    return quote(name, safe=" ,()")


def _is_usable(name: str) -> bool:
    return bool(name.strip()) and len(_escaped(name)) <= _LONGEST_FILE_NAME
