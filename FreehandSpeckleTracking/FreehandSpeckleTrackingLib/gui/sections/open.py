"""Getting a sweep into the scene: from a file or folder, or as a built-in sample."""

import importlib
from collections.abc import Generator
from typing import Any

import slicer
from slicer.i18n import tr as _

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.files.sweeps import SUFFIXES, lacks_video_reader
from FreehandSpeckleTrackingLib.gui.parameters import chooseDirection
from FreehandSpeckleTrackingLib.gui.sections.frames import FramesSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.samples import PHANTOM_STEP, sample_phantom
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.file_dialogs import chooseFile, chooseFolder
from ImagePoseLib.runtime.progress import Progress


class OpeningSection(SweepSection):
    def __init__(self, panel: SweepHost, frames: FramesSection) -> None:
        super().__init__(panel)
        self._frames, ui = frames, self.ui
        self.bar = panel.actionBar(ui.openButton, ui.openBar, self._chooseFile)
        ui.openFolderButton.connect("clicked()", self._chooseFolder)
        ui.sampleButton.connect("clicked()", self.openSample)

    def refresh(self, state: SweepState) -> None:
        panel = self.panel
        for button in (panel.ui.openButton, panel.ui.openFolderButton, panel.ui.sampleButton):
            button.enabled = panel.busyReason() is None
        panel.ui.sampleButton.visible = panel.parameters.sweep is None

    def open(self, path: str) -> None:
        """Anything that `read_sweep` reads."""
        self.panel.clearErrors()
        with self.panel.showingErrors(self.bar):
            if lacks_video_reader(path):
                _installVideoReader()

            def read(progress: Progress) -> Any:
                progress(0, _("Reading"))
                return library.read_sweep(path)

            self.panel.run(self.bar, read, lambda sweep: self._adding(sweep, scene.name_of(path)))

    def openSample(self) -> None:
        def finish(sample: Any) -> Generator[None, None, None]:
            sweep, calibration = yield from scene.adding_sample(slicer.mrmlScene, sample)
            self._frames.choose(sweep)
            self.panel.parameters.calibration = calibration
            chooseDirection(self.panel.parameters, 1)

        self._start(scene.make_sample, finish)

    def openPhantom(self) -> None:
        def finish(sweep: Any) -> Generator[None, None, None]:
            yield from self._adding(sweep, _("Sample phantom"))
            self.panel.parameters.route, self.panel.parameters.step = "step", PHANTOM_STEP
            self.panel.ui.newCalibrationSection.collapsed = False

        self._start(lambda _progress: sample_phantom(), finish)

    def _start(self, work: Any, finish: Any) -> None:
        self.panel.clearErrors()
        if busy := self.panel.busyReason():
            self.bar.message.show("warning", busy)
        else:
            self.panel.run(self.bar, work, finish)

    def _adding(self, sweep: Any, name: str) -> Generator[None, None, None]:
        self._frames.choose((yield from scene.adding_sweep(slicer.mrmlScene, sweep, name)))

    def _chooseFile(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        kinds = f"{_('Ultrasound recordings')} ({patterns});;{_('All files, for DICOM')} (*)"
        if path := chooseFile(self.panel.form, _("Open a sweep"), kinds):
            self.open(path)

    def _chooseFolder(self) -> None:
        if path := chooseFolder(self.panel.form, _("Open a folder of pictures or DICOM files")):
            self.open(path)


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
