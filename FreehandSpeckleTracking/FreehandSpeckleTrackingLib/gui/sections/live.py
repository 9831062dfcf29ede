"""Live mode: a volume node's frames are recorded and tracked as they arrive."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.direction_buttons import DirectionButtons
from FreehandSpeckleTrackingLib.gui.parameters import chooseDirection
from FreehandSpeckleTrackingLib.gui.sections.frames import FramesSection
from FreehandSpeckleTrackingLib.gui.sections.reconstruct import RunningSection
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.gui.views.live_views import LiveViews
from FreehandSpeckleTrackingLib.gui.views.speed_gauge import SpeedGauge
from FreehandSpeckleTrackingLib.scene.calibrations import calibration_from_node
from FreehandSpeckleTrackingLib.scene.live.recorder import could_be_live, source_pixel_size
from FreehandSpeckleTrackingLib.scene.live.session import LiveSweep
from FreehandSpeckleTrackingLib.scene.samples import adding_sample, make_sample
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.message_box import MessageBox
from ImagePoseLib.gui.widgets import offerOnly

KEY = "F9"
_POLL_INTERVAL = 50  # ms
_LONGEST_WAIT = 0.01  # seconds; well under one frame's interval, so that none is missed meanwhile


class LiveSection(SweepSection):
    def __init__(
        self,
        panel: SweepHost,
        layoutSwitch: layouts.LayoutSwitch,
        frames: FramesSection,
        running: RunningSection,
    ) -> None:
        super().__init__(panel)
        self._layoutSwitch, self._frames, self._running, ui = layoutSwitch, frames, running, self.ui
        self.session: LiveSweep | None = None
        self.gauge, self.views, self.message = (
            SpeedGauge(),
            LiveViews(frames.view),
            MessageBox(ui.liveMessage),
        )
        self.bar = panel.actionBar(ui.liveStartButton, ui.liveBar, self.start)
        self.bar.cancelButton.toolTip = _("Stop, and keep the frames without making a volume.")
        self.demoBar = panel.actionBar(ui.liveSampleButton, ui.liveSampleBar, self._loadSample)
        ui.liveStopButton.connect("clicked()", self.stop)
        self._directions = DirectionButtons(
            ui.liveIntoButton,
            ui.liveOutOfButton,
            lambda direction: panel.parameters.setValue("liveDirection", direction or 0),
        )
        self._instruction = ""
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._poll)
        self.shortcut = qt.QShortcut(qt.QKeySequence(KEY), slicer.util.mainWindow())
        self.shortcut.autoRepeat = False  # a foot switch may be held down
        self.shortcut.connect("activated()", self._onKey)

    @property
    def recording(self) -> bool:
        return self.session is not None and self.session.recorder.ended is None

    def start(self) -> None:
        parameters = self.panel.parameters
        calibration = None if parameters.recordOnly else calibration_from_node(parameters.calibration)
        node = parameters.calibration
        direction = None if parameters.recordOnly else parameters.liveDirection or None
        for _view in layouts.LIVE_LAYOUT.makingViews():  # before recording, as this stalls the window
            pass
        session = self.session = LiveSweep(
            parameters.liveSource,
            calibration,
            direction=direction,
            spacing=parameters.liveSpacing or None,
            upside_down=parameters.liveUpsideDown,
        )
        ways = {1: _("Move the probe away from you."), -1: _("Move the probe towards you."), None: ""}
        self._instruction = f"{ways[direction]} {_('{key} stops.').format(key=KEY)}".strip()
        self.message.clear()
        self.gauge.show(session.poll(), self._instruction)
        self._layoutSwitch.use(layouts.LIVE_LAYOUT)
        self._timer.start(_POLL_INTERVAL)

        def finish(_nothing: None) -> None:
            if self._keep() is not None and calibration is not None and session.refusal is None:
                self.panel.parameters.calibration = node
                self._running.reconstruct()

        self.panel.run(self.bar, session.follow, finish, [None if calibration is None else node])

    def stop(self) -> None:
        if self.session is not None:
            self.session.stop()
            self._poll()

    def followChanges(self) -> None:
        """However the work ended, by an error, a cancel or the closing of the scene, the frames are kept."""
        if self.session is not None and not self.bar.running:
            self._keep()

    def refresh(self, state: SweepState) -> None:
        parameters, ui = self.panel.parameters, self.ui
        recording = self.recording
        offerOnly(ui.liveSourceSelector, could_be_live)
        self._directions.show(parameters.liveDirection or None)
        ui.liveSettings.enabled = ui.liveSampleButton.enabled = self.panel.busyReason() is None
        ui.liveStartButton.visible, ui.liveStopButton.visible = not recording, recording
        ui.liveSampleButton.visible = parameters.sweep is None
        self.bar.block(self.panel.busyReason() or self._obstacle(state))
        self.shortcut.enabled = recording or self.panel.entered

    def nodeDeleted(self, node: Any) -> None:
        if self.session is not None and node is self.session.recorder.source:
            self.session.stop(_("The source was deleted."))

    def sceneClosing(self) -> None:
        if self.session is not None:
            self.session.stop(_("The scene was closed."))
        self._timer.stop()
        self.views.clear()

    def exit(self) -> None:
        self.panel.requestUpdate()  # which gives up the key

    def cleanup(self) -> None:
        self.stop()
        self._timer.stop()
        self.gauge.remove()
        self.shortcut.setParent(None)

    def _obstacle(self, state: SweepState) -> str | None:
        parameters = self.panel.parameters
        if parameters.liveSource is None:
            return _("Choose the volume that shows the scanner's picture.")
        if parameters.recordOnly:
            return None
        if state.calibration is None:
            return _("Choose a calibration below, or tick Record only to make one.")
        with suppress(InputError):  # it has no picture yet
            if not (parameters.liveSpacing or source_pixel_size(parameters.liveSource)):
                return _("Enter the pixel size, which the source does not give.")
        return None if parameters.liveDirection else _("Choose which way the probe will move.")

    def _onKey(self) -> None:
        if self.session is not None:
            self.stop()
        elif self.panel.entered:
            self.ui.liveSection.collapsed = False  # which says why, if it cannot start
            self.ui.liveStartButton.click()

    def _poll(self) -> None:
        assert self.session is not None
        # Slicer holds the GIL while it draws, so on a slow display the tracker must be given its time.
        self.session.catch_up(_LONGEST_WAIT)
        status, recorder = self.session.poll(), self.session.recorder
        if recorder.ended is None:
            self.gauge.show(status, self._instruction)
            self.views.show(recorder.source, recorder.axes, self.session.preview)
        else:
            self._timer.stop()
            self.gauge.hide()
            self.panel.requestUpdate()

    def _keep(self) -> Any:
        """End the session, and make its frames the panel's sweep. Returns them, or None if none came."""
        session, self.session = self.session, None
        assert session is not None
        self._timer.stop()
        self.gauge.hide()
        self.views.clear()
        sweep, parameters = session.keep(slicer.mrmlScene), self.panel.parameters
        if sweep is None:
            self._layoutSwitch.leave()
        else:
            self._frames.choose(sweep)
            chooseDirection(parameters, session.direction)
            if parameters.recordOnly:
                self.ui.newCalibrationSection.collapsed = False
        self._report(session)
        return sweep

    def _report(self, session: LiveSweep) -> None:
        status, why = session.poll(), session.recorder.ended
        remarks = [why] if why else []
        if status.missed:
            missed = _("{count} or more frames never arrived. Close other work, or lower the frame rate.")
            remarks.append(missed.format(count=status.missed))
        kept = _("Frames recorded and kept: {count}").format(count=status.frames)
        if status.frames:
            self.message.show("warning" if remarks else "good", kept, remarks)
        else:
            self.message.show("warning", _("No frame arrived"), remarks or [_("Check the connection.")])

    def _loadSample(self) -> None:
        def finish(sample: Any) -> Generator[None, None, None]:
            sweep, calibration = yield from adding_sample(slicer.mrmlScene, sample)
            yield from layouts.LIVE_LAYOUT.makingViews()
            recording, parameters = Recording.of(sweep), self.panel.parameters
            parameters.liveSource, parameters.calibration = recording.shown_node, calibration
            parameters.liveDirection, parameters.liveSpacing = 1, 0.0
            parameters.recordOnly = parameters.liveUpsideDown = False
            self.ui.liveSection.collapsed = False
            recording.browser.SetPlaybackLooped(False)
            recording.browser.SetPlaybackItemSkippingEnabled(False)
            self.start()
            recording.browser.SetPlaybackActive(True)

        self.panel.run(self.demoBar, make_sample, finish)
