"""The module's widget: its sections, and the order in which they refresh."""

from typing import Any

import slicer

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from ImagePoseLib.gui.panel import Panel


class SweepPanel(Panel):
    def setupPanel(self) -> None:
        # Here, since they load the numerics, which would slow Slicer's start.
        from FreehandSpeckleTrackingLib.gui import (
            calibrating,
            calibrations,
            displays,
            frames,
            measuring,
            opening,
            outcome,
            region,
            running,
            tools,
        )

        layouts.addLayouts()
        self.quietJobs: list[Any] = []
        self.opening = opening.OpeningSection(self)
        self.frames = frames.FramesSection(self)
        self.ruler = tools.Ruler(self)
        self.regionBox = tools.RegionBox(self)
        self.region = region.RegionSection(self)
        self.calibrations = calibrations.CalibrationsSection(self)
        self.calibrating = calibrating.CalibratingSection(self)
        self.running = running.RunningSection(self)
        self.outcome = outcome.OutcomeSection(self)
        self.displays = displays.DisplaysSection(self)
        self.measuring = measuring.MeasuringSection(self)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._letGo)

    @property
    def idle(self) -> bool:
        """Whether nothing is running or about to."""
        return not (self.job or self._refreshTimer.isActive() or any(job.running for job in self.quietJobs))

    def chooseDefaults(self) -> None:
        self.frames.chooseDefaults()
        self.calibrations.chooseDefaults()

    def refresh(self) -> None:
        inputs = self.frames, self.ruler, self.regionBox, self.region, self.calibrations, self.calibrating
        for section in (self.opening, *inputs, self.running, self.outcome, self.displays, self.measuring):
            section.refresh()
        parameters, recording, result = self.parameters, self.frames.recording, self.outcome.stored
        nodes = [parameters.sweep, parameters.calibration, parameters.line, parameters.segmentation]
        nodes += [] if recording is None else [recording.node, recording.browser, recording.shown_node]
        self.watch(nodes + ([] if result is None else result.watched_nodes()))

    def nodeDeleted(self, node: Any) -> None:
        if scene.is_result(node):
            self._letGo()
            scene.remove_result(node)
        if node is self.parameters.calibration:
            self.parameters.calibration = None

    def exit(self) -> None:
        self.ruler.end()
        self.regionBox.end()

    def cleanup(self) -> None:
        for job in self.quietJobs:
            job.abandon()
        Panel.cleanup(self)

    def _onNodeAdded(self, *_event: Any) -> None:
        self.requestRefresh()

    def _letGo(self, *_event: Any) -> None:
        """Of nodes that are about to leave the scene."""
        self.exit()
        self.frames.view.forget()
        self.displays.playback.forget()
        for job in self.quietJobs:
            job.cancel()
