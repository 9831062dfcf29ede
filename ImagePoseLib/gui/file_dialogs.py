"""File dialogs that start in the folder of the last one. Each returns "" if the user cancels."""

from typing import Any

import qt
import slicer

_FOLDER_SETTING = "ImagePose/SweepFolder"


def chooseFile(parent: Any, title: str, kinds: str) -> str:
    return _remembered(qt.QFileDialog.getOpenFileName(parent, title, _folder(), kinds))


def chooseFolder(parent: Any, title: str) -> str:
    return _remembered(qt.QFileDialog.getExistingDirectory(parent, title, _folder()))


def chooseFileToSave(parent: Any, title: str, name: str, kinds: str) -> str:
    """The dialog asks before it names a file that exists."""
    return _remembered(
        qt.QFileDialog.getSaveFileName(parent, title, qt.QDir(_folder()).filePath(name), kinds)
    )


def _folder() -> str:
    return slicer.util.settingsValue(_FOLDER_SETTING, "")


def _remembered(path: str) -> str:
    if path:
        slicer.app.userSettings().setValue(_FOLDER_SETTING, qt.QFileInfo(path).path())
    return path
