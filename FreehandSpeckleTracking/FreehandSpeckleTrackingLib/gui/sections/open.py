"""Getting a sweep into the scene: from a file or folder, or as a built-in sample."""

import importlib
from collections.abc import Generator
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.files.sweeps import SUFFIXES, lacks_video_reader
from FreehandSpeckleTrackingLib.samples import PHANTOM_STEP, sample_phantom
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress

_FOLDER_SETTING = "ImagePose/SweepFolder"


class OpeningSection:
    def __init__(self, panel: Any) -> None:
        self._panel, ui = panel, panel.ui
        self.bar = panel.actionBar(ui.openButton, ui.openBar, self._chooseFile)
        ui.openFolderButton.connect("clicked()", self._chooseFolder)
        ui.sampleButton.connect("clicked()", self.openSample)

    def refresh(self) -> None:
        panel = self._panel
        for button in (panel.ui.openButton, panel.ui.openFolderButton, panel.ui.sampleButton):
            button.enabled = panel.job is None
        panel.ui.sampleButton.visible = panel.parameters.sweep is None

    def open(self, path: str) -> None:
        """Anything that `read_sweep` reads."""
        self._panel.clearErrors()
        with self._panel.showingErrors(self.bar):
            if lacks_video_reader(path):
                _installVideoReader()

            def read(progress: Progress) -> Any:
                progress(0, _("Reading"))
                return library.read_sweep(path)

            self._panel.run(self.bar, read, lambda sweep: self._adding(sweep, scene.name_of(path)))

    def openSample(self) -> None:
        def finish(sample: Any) -> Generator[None, None, None]:
            sweep, calibration = yield from scene.adding_sample(slicer.mrmlScene, sample)
            parameters = self._choose(sweep)
            parameters.calibration, parameters.direction, parameters.directionChosen = calibration, 1, True

        self._start(scene.make_sample, finish)

    def openPhantom(self) -> None:
        def finish(sweep: Any) -> Generator[None, None, None]:
            yield from self._adding(sweep, _("Sample phantom"))
            self._panel.parameters.route, self._panel.parameters.step = "step", PHANTOM_STEP
            self._panel.ui.newCalibrationSection.collapsed = False

        self._start(lambda _progress: sample_phantom(), finish)

    def _start(self, work: Any, finish: Any) -> None:
        self._panel.clearErrors()
        if self._panel.job is None:
            self._panel.run(self.bar, work, finish)
        else:
            self.bar.message.show("warning", self._panel.busyReason())

    def _adding(self, sweep: Any, name: str) -> Generator[None, None, None]:
        self._choose((yield from scene.adding_sweep(slicer.mrmlScene, sweep, name)))

    def _choose(self, sweep: Any) -> Any:
        self._panel.parameters.sweep = sweep
        self._panel.refreshNow()
        return self._panel.parameters

    def _chooseFile(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        kinds = f"{_('Ultrasound recordings')} ({patterns});;{_('All files, for DICOM')} (*)"
        self._openChosen(
            qt.QFileDialog.getOpenFileName(self._panel.form, _("Open a sweep"), _folder(), kinds)
        )

    def _chooseFolder(self) -> None:
        title = _("Open a folder of pictures or DICOM files")
        self._openChosen(qt.QFileDialog.getExistingDirectory(self._panel.form, title, _folder()))

    def _openChosen(self, path: str) -> None:
        if path:
            slicer.app.userSettings().setValue(_FOLDER_SETTING, qt.QFileInfo(path).path())
            self.open(path)


def _folder() -> str:
    return slicer.util.settingsValue(_FOLDER_SETTING, "")


def _installVideoReader() -> None:
    advice = _("Export the sweep as DICOM or as pictures, which need no installation.")
    question = _("Video needs a reader that Slicer does not include. Download and install PyAV now?")
    if not slicer.util.confirmYesNoDisplay(question, _("Install the video reader")):
        raise InputError(_("The video reader was not installed.") + " " + advice)
    try:
        slicer.util.pip_install("av")
    except Exception as error:
        raise InputError(_("The video reader could not be downloaded.") + " " + advice) from error
    importlib.invalidate_caches()
