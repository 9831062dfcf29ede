"""The module's widget. Its sections need the numerics, which load while the window stays live."""

from importlib import import_module
from typing import Any

import slicer

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from ImagePoseLib.gui.background import BackgroundJob
from ImagePoseLib.gui.panel import Panel

_NUMERICS = (
    "calibration.fit",
    "tracking.track",
    "compounding.compound",
    "tracking.reconstruction",
    "samples",
    "files.sweeps",
)


class SweepPanel(Panel):
    def setupPanel(self) -> None:
        layouts.addLayouts()
        self.layoutSwitch = layouts.LayoutSwitch()
        self._sections: list[Any] = []
        self._justClosed = False
        self.form.enabled = False
        self._loading = BackgroundJob(
            lambda _progress: [import_module(f"FreehandSpeckleTrackingLib.{name}") for name in _NUMERICS],
            lambda _modules: None,
            lambda *_progress: None,
            self._onLoaded,
        )

    def ready(self) -> "SweepPanel":
        """Make the sections, unless they are there, waiting for the numerics if need be."""
        if self._sections:
            return self
        from FreehandSpeckleTrackingLib.gui.sections import (
            calibration_list,
            display,
            frames,
            markup_tools,
            measure,
            new_calibration,
            open,
            reconstruct,
            region,
            verdict,
        )

        self.opening = open.OpeningSection(self)
        self.frames = frames.FramesSection(self)
        self.ruler = markup_tools.Ruler(self)
        self.regionBox = markup_tools.RegionBox(self)
        self.region = region.RegionSection(self)
        self.calibrations = calibration_list.CalibrationsSection(self)
        self.calibrating = new_calibration.CalibratingSection(self)
        self.running = reconstruct.RunningSection(self)
        self.outcome = verdict.OutcomeSection(self)
        self.displays = display.DisplaysSection(self)
        self.measuring = measure.MeasuringSection(self)
        # Each reads what those before it have worked out.
        self._sections = [self.opening, self.frames, self.ruler, self.regionBox, self.region]
        self._sections += [self.calibrations, self.calibrating, self.running]
        self._sections += [self.outcome, self.displays, self.measuring]
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._letGo)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndCloseEvent, self._onSceneClosed)
        self.form.enabled = True
        if self.parent.isEntered:
            self.enter()
        self.refreshNow()
        return self

    @property
    def idle(self) -> bool:
        """Whether nothing is running or about to."""
        busy = self.job or self._updateTimer.isActive() or any(job.running for job in self._previews)
        return bool(self._sections) and not busy

    def chooseDefaults(self) -> None:
        if self._sections:
            self.frames.chooseDefaults()
            self.calibrations.chooseDefaults()

    def refresh(self) -> None:
        if not self._sections:
            return
        for section in self._sections:
            section.refresh()
        parameters, recording, result = self.parameters, self.frames.recording, self.outcome.stored
        if self._justClosed and parameters.sweep is None and parameters.outputVolume is None:
            self.layoutSwitch.leave()
        self._justClosed = False
        nodes = [parameters.sweep, parameters.calibration, parameters.line, parameters.segmentation]
        nodes += [] if recording is None else [recording.node, recording.browser, recording.shown_node]
        self.watch(nodes + ([] if result is None else result.watched_nodes()))

    def nodeDeleted(self, node: Any) -> None:
        if node is self.parameters.calibration:
            self.parameters.calibration = None
        elif self._sections and scene.is_result(node):
            self._letGo()
            scene.remove_result(node)

    def exit(self) -> None:
        self.endTools()
        self.layoutSwitch.leave(keepResult=True)  # which Segment Editor is used in

    def endTools(self) -> None:
        if self._sections:
            self.ruler.end()
            self.regionBox.end()

    def cleanup(self) -> None:
        for job in (self._loading, *self._previews):
            job.abandon()
        Panel.cleanup(self)

    def _onLoaded(self, _error: Exception | None) -> None:
        self.ready()  # which meets any error again, and reports it

    def _onSceneClosed(self, *_event: Any) -> None:
        scene.forget_records()
        self._justClosed = True  # Slicer has yet to restore its layout, and may be about to load a scene

    def _onNodeAdded(self, *_event: Any) -> None:
        self.requestRefresh()

    def _letGo(self, *_event: Any) -> None:
        """Of nodes that are about to leave the scene."""
        self.endTools()
        self.frames.view.forget()
        self.displays.playback.forget()
        for job in self._previews:
            job.cancel()
