"""To install ImagePose, drag this file onto 3D Slicer's window, then answer OK, Yes and Restart.

Slicer runs a dropped file only if it is a scripted module, so this is one. It packs the folder around it for
the running Slicer, gives that to the Extensions Manager, and takes itself off Slicer's module paths.
"""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

NAME = "ImagePose"
TITLE = f"Install {NAME}"
OLDEST_SLICER = (5, 10)


class InstallImagePose(ScriptedLoadableModule):  # Slicer looks for this base class by name
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = TITLE
        parent.hidden = True
        qt.QTimer.singleShot(0, lambda: installAndReport(Path(parent.path).parent))


def installAndReport(download: Path) -> None:
    restoreSettings(download)
    try:
        with slicer.util.WaitCursor():
            version = install(download, extensionsManager())
    except (OSError, RuntimeError) as error:
        # Slicer ignores a dropped module that it has already loaded.
        retry = "Restart Slicer before you try again."
        slicer.util.errorDisplay(f"{NAME} was not installed.\n\n{error}\n\n{retry}", windowTitle=TITLE)
        return
    slicer.app.extensionsManagerModel().updateModel()
    text = (
        f"{NAME} {version} is installed. Restart Slicer to use it.\n\nYou can delete the downloaded folder."
    )
    box = qt.QMessageBox(
        qt.QMessageBox.Information, TITLE, text, qt.QMessageBox.NoButton, slicer.util.mainWindow()
    )
    box.addButton("Restart", qt.QMessageBox.AcceptRole).connect("clicked()", restart)
    box.addButton("Later", qt.QMessageBox.RejectRole)
    box.exec_()


def restart() -> None:
    """Closing the window first lets Slicer ask about unsaved work, which `restart` alone would lose."""
    if slicer.util.mainWindow().close():
        slicer.util.restart()


def restoreSettings(download: Path) -> None:
    """Undo the two boxes that Slicer ticks when it loads a dropped module."""
    settings, key = slicer.app.revisionUserSettings(), "Modules/AdditionalPaths"
    paths = settings.value(key) or []
    paths = [paths] if isinstance(paths, str) else paths
    others = [path for path in paths if Path(slicer.app.toSlicerHomeAbsolutePath(path)) != download]
    settings.setValue(key, others)
    # Application Settings still shows the user's own choice.
    chosen = slicer.util.findChild(slicer.app.settingsDialog(), "DeveloperModeEnabledCheckBox").checked
    qt.QSettings().setValue("Developer/DeveloperMode", chosen)


def extensionsManager() -> Any:
    """A second manager of Slicer's extensions: the application's own will not replace one that is loaded."""
    manager = slicer.qSlicerExtensionsManagerModel()
    manager.extensionsSettingsFilePath = slicer.app.slicerRevisionUserSettingsFilePath
    manager.slicerRevision = slicer.app.revision
    manager.slicerOs = slicer.app.os
    manager.slicerArch = slicer.app.arch
    return manager


def install(download: Path, manager: Any) -> str:
    """Install the copy in `download` in place of any earlier one, and return its version."""
    running = (slicer.app.majorVersion, slicer.app.minorVersion)
    if running < OLDEST_SLICER:
        raise RuntimeError("It needs Slicer {}.{} or newer.".format(*OLDEST_SLICER))
    packer = download / "Resources" / "Packaging" / "archive.py"
    if not packer.is_file():
        raise RuntimeError("Unzip the whole download, and drag this file from the unzipped folder.")
    if manager.checkInstallPrerequisites():
        raise RuntimeError(
            f"Slicer cannot write to its own folder ({manager.extensionsInstallPath()}). "
            "Install Slicer where you may change files; on macOS, move it into Applications."
        )

    packaging = runpy.run_path(str(packer))
    macosRevision = manager.slicerRevision if manager.slicerOs == "macosx" else None
    with tempfile.TemporaryDirectory() as folder:
        archive = packaging["write_archive"](Path(folder), macosRevision, ["{}.{}".format(*running)])
        manager.updateModel()
        if manager.scheduleExtensionForUninstall(NAME):
            manager.uninstallScheduledExtensions()
        if not manager.installExtension(str(archive), False):  # False: fetch no dependencies
            raise RuntimeError("The Extensions Manager refused it. View, Error Log says why.")
    return packaging["VERSION"]
