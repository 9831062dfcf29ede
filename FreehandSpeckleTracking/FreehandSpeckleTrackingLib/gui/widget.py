"""The module's widget. Its sections need the numerics, which load while the window stays live."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

import slicer

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from ImagePoseLib.gui.background import BackgroundJob
from ImagePoseLib.gui.panel import Panel

if TYPE_CHECKING:
    from FreehandSpeckleTrackingLib.gui.state import SweepState

_NUMERICS = ("calibration.fit", "tracking.reconstruction", "tracking.live", "samples", "files.sweeps")


class SweepPanel(Panel["SweepState", SweepLogic]):
    def setupPanel(self) -> None:
        layouts.addLayouts()
        self._isReady = False
        self.layoutSwitch = layouts.LayoutSwitch()
        self.form.enabled = False
        self._loading = BackgroundJob(
            lambda _progress: [import_module(f"FreehandSpeckleTrackingLib.{name}") for name in _NUMERICS],
            lambda _modules: None,
            lambda *_progress: None,
            lambda _error: self._onLoaded(),
        )

    def ready(self) -> SweepPanel:
        """Make the sections, unless they are there, waiting for the numerics if need be."""
        if self._isReady:
            return self
        from FreehandSpeckleTrackingLib.gui import sections

        self.displays = self.add(sections.DisplaysSection(self, self.layoutSwitch))
        self.frames = self.add(sections.FramesSection(self, self.layoutSwitch, self.displays))
        self.opening = self.add(sections.OpeningSection(self, self.frames))
        self.ruler = self.add(sections.Ruler(self, self.frames))
        self.regionBox = self.add(sections.RegionBox(self, self.frames))
        self.region = self.add(sections.RegionSection(self, self.regionBox))
        self.calibrations = self.add(sections.CalibrationsSection(self, self.frames))
        self.calibrating = self.add(sections.CalibratingSection(self, self.calibrations))
        self.trackers = self.add(sections.TrackerSection(self))
        tools = self.ruler, self.regionBox
        self.running = self.add(sections.RunningSection(self, self.calibrating, self.displays, tools))
        self.live = self.add(sections.LiveSection(self, self.layoutSwitch, self.frames, self.running))
        self.outcome = self.add(sections.OutcomeSection(self))
        self.measuring = self.add(sections.MeasuringSection(self))
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)
        self._isReady = self.form.enabled = True
        self.updateNow()
        if self.entered:
            self.enter()
        return self

    def readState(self) -> SweepState:
        from FreehandSpeckleTrackingLib.gui.state import readState

        return readState(self.parameters, self.region.preview)

    def requestUpdate(self, *_event: Any) -> None:
        """Not during a live sweep, whose source may be a watched node and needs all the time."""
        if not (self._isReady and self.live.recording):
            Panel.requestUpdate(self)

    def exit(self) -> None:
        Panel.exit(self)
        self.layoutSwitch.leave(keepResult=True)  # which Segment Editor is used in

    def cleanup(self) -> None:
        self._loading.abandon()
        Panel.cleanup(self)

    def _onLoaded(self) -> None:
        self.ready()  # which meets any error again, and reports it

    def _onNodeAdded(self, *_event: Any) -> None:
        self.requestUpdate()
