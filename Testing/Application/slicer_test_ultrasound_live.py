"""Live mode, with frames from a playing sequence, a script, and an OpenIGTLink server on loopback."""

import importlib.util
import unittest

import numpy as np
import qt
import slicer

from FreehandSpeckleTrackingLib import Calibration, scene, track
from Testing.Application.driving import assert_fits_small_screen, click, settle, wait_until
from Testing.Application.ultrasound_case import UltrasoundCase, calibration_text, rest, true_sweep

PIXELS = np.diag([0.125, 0.125, 1, 1])


class LiveCase(UltrasoundCase):
    def start(self, source, *, record_only=False):
        self.ui.liveSection.collapsed = False
        self.ui.liveSourceSelector.setCurrentNode(source)
        self.ui.recordOnlyCheckBox.checked = record_only
        if not record_only:
            self.assert_blocked("which way", self.panel.live.bar)
            click(self.ui.liveOutOfButton)
        rest(self.panel)
        self.panel.live.shortcut.activated()
        self.assertIsNotNone(self.panel.live.session, self.panel.live.bar.message.text)

    def assert_kept(self, frames):
        rest(self.panel)
        kept = scene.sweep_from_node(self.panel.parameters.sweep)
        np.testing.assert_array_equal(kept.frames, frames)
        self.assertFalse(self.panel.live.gauge.widget.visible)
        return kept

    def assert_tracked(self, frames):
        kept, volume = self.assert_kept(frames), self.panel.parameters.outputVolume
        self.assert_shown(volume)
        expected = track(kept, Calibration.from_json(calibration_text()), direction=-1)
        np.testing.assert_allclose(self.logic.result(volume).poses, expected.poses, atol=1e-6)


class Live(LiveCase):
    def setUp(self):
        super().setUp()
        self.frames = true_sweep().frames
        self.source = slicer.util.addVolumeFromArray(0 * self.frames[:1], PIXELS, "Scanner")

    def send(self, frames):
        for frame in frames:
            slicer.util.updateVolumeFromArray(self.source, frame[None])
            settle(0.02)

    def test_try_it_live_replays_the_sample_and_ends_with_its_result(self):
        slicer.mrmlScene.Clear(0)
        rest(self.panel)
        click(self.ui.liveSampleButton)
        live = self.panel.live
        wait_until(lambda: live.views.node is not None)
        depth = live.views.node.GetImageData().GetDimensions()[2]
        wait_until(lambda: live.views.node.GetImageData().GetDimensions()[2] > depth)
        self.assertRegex(live.gauge.distance.text, r"^[1-9]\d* mm$")
        self.assertNotIn("FAST", live.gauge.advice.text)
        wait_until(lambda: self.panel.parameters.outputVolume is not None)
        self.assert_shown(self.panel.parameters.outputVolume)
        self.assertEqual(live.message.text, "✔ Frames recorded and kept: 160")
        self.assertAlmostEqual(
            self.logic.result(self.panel.parameters.outputVolume).length.value, 28.6, delta=2
        )

    def test_the_gauge_warns_of_speed_and_of_lost_contact_and_fits_a_small_screen(self):
        self.start(self.source)
        gauge = self.panel.live.gauge
        self.send(self.frames[:14])
        wait_until(lambda: gauge.advice.text == "Good speed", 20)
        self.send(np.tile(self.frames[::9], (3, 1, 1)))
        wait_until(lambda: gauge.advice.text == "TOO FAST", 20)
        self.send(np.zeros_like(self.frames[:14]))
        wait_until(lambda: gauge.advice.text == "NO CONTACT", 20)
        assert_fits_small_screen(self.panel)
        self.panel.live.bar.cancelButton.click()
        rest(self.panel)
        self.assertEqual(self.panel.parameters.sweep.GetNumberOfDataNodes(), 43)
        self.assertIsNone(self.panel.parameters.outputVolume)

    def test_a_change_of_depth_ends_the_sweep_with_the_frames_before_it(self):
        self.start(self.source)
        self.send(self.frames)
        self.source.SetSpacing(0.2, 0.2, 1)
        self.send(self.frames[:3])
        self.assert_tracked(self.frames)
        self.assertIn("depth or zoom changed", self.panel.live.message.text)

    def test_a_calibration_that_does_not_fit_ends_the_sweep_at_once_and_says_so(self):
        self.ui.liveSpacingSpinBox.value = 0.2
        self.start(self.source)
        self.send(self.frames[:1])
        self.assert_kept(self.frames[:1])
        self.assertIn("does not fit", self.panel.live.message.text)

    def test_closing_the_scene_keeps_the_frames(self):
        self.start(self.source)
        self.send(self.frames[:12])
        slicer.mrmlScene.Clear(0)
        self.assert_kept(self.frames[:12])
        self.assertIn("scene was closed", self.panel.live.message.text)

    def test_a_sweep_is_recorded_until_its_source_stalls_and_then_calibrates(self):
        self.panel.parameters.calibration = None
        self.start(self.source, record_only=True)
        self.send(self.frames)
        self.assert_kept(self.frames)
        self.assertIn("No new picture", self.panel.live.message.text)
        self.assertFalse(self.ui.newCalibrationSection.collapsed)
        self.ui.lengthSpinBox.value = 8
        self.press(self.ui.calibrateButton)
        self.assertEqual(self.shelf.names(), ["Linear, 14 mm deep"])


@unittest.skipUnless(importlib.util.find_spec("pyigtl"), "pyigtl is not installed in Slicer")
class OverOpenIGTLink(LiveCase):
    def connect(self, port):
        """With SlicerOpenIGTLink if it is installed, or else a client that updates a node as it does."""
        import pyigtl

        if hasattr(slicer, "vtkMRMLIGTLConnectorNode"):
            connector = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLIGTLConnectorNode")
            connector.SetTypeClient("127.0.0.1", port)
            connector.Start()
            self.addCleanup(connector.Stop)
            return
        client, timer = pyigtl.OpenIGTLinkClient("127.0.0.1", port), qt.QTimer()

        def receive():
            for message in client.get_latest_messages():
                if (node := slicer.mrmlScene.GetFirstNodeByName(message.device_name)) is None:
                    slicer.util.addVolumeFromArray(
                        message.image, message.ijk_to_world_matrix, message.device_name
                    )
                else:
                    slicer.util.updateVolumeFromArray(node, message.image)

        timer.connect("timeout()", receive)
        timer.start(5)
        self.addCleanup(client.stop)
        self.addCleanup(timer.stop)

    def test_frames_from_a_server_give_what_track_gives_on_them(self):
        import pyigtl

        server, frames = pyigtl.OpenIGTLinkServer(port=0, local_server=True), true_sweep().frames
        self.addCleanup(server.stop)
        self.connect(server.socket.getsockname()[1])

        def send(frame, arrived):
            """Both ends keep only the newest frame, so on a busy machine each must wait for the last."""
            message = pyigtl.ImageMessage(frame[None], PIXELS, "ras", device_name="Image")
            server.send_message(message, wait=False)
            wait_until(arrived, 20)

        wait_until(server.is_connected, 20)
        send(0 * frames[0], lambda: slicer.mrmlScene.GetFirstNodeByName("Image"))
        self.start(slicer.mrmlScene.GetFirstNodeByName("Image"))
        recorder = self.panel.live.session.recorder
        for count, frame in enumerate(frames, 1):
            send(frame, lambda count=count: len(recorder.times) >= count)
        self.panel.live.shortcut.activated()
        self.assert_tracked(frames)
