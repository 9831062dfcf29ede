import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import slicer

from FreehandSpeckleTrackingLib import scene as nodes
from FreehandSpeckleTrackingLib import sweep as sweeps
from FreehandSpeckleTrackingLib.scene.live.recorder import STALL
from FreehandSpeckleTrackingLib.scene.sweep_source import Recording
from ImagePoseLib import InputError
from ImagePoseLib.scene.volumes import image_from_array
from Testing.FreehandSpeckleTracking.scene.nodes import AS_DICOM, NO_PIXEL_SIZE, PIXEL, noise, volume_node

FRAMES = noise(12)


class Scanner:
    """Writes each frame into one buffer, as SlicerOpenIGTLink does, on a clock of its own."""

    def __init__(self, scene, first=0 * FRAMES[0], matrix=AS_DICOM, calibration=None, **options):
        kind = "vtkMRMLVectorVolumeNode" if first.ndim == 3 else "vtkMRMLScalarVolumeNode"
        self.node, self.now = scene.AddNode(volume_node(first[None], matrix, kind)), 100.0
        self.live = nodes.LiveSweep(self.node, calibration, clock=lambda: self.now, **options)

    def send(self, frames, interval=0.04):
        for frame in frames:
            self.now += interval
            slicer.util.arrayFromVolume(self.node)[0] = frame
            slicer.util.arrayFromVolumeModified(self.node)
            self.node.Modified()
            self.live.poll()

    def wait(self, seconds):
        for _ in range(round(10 * seconds)):
            self.now += 0.1
            self.live.poll()

    def kept(self, scene):
        return nodes.sweep_from_node(self.live.keep(scene))


def test_frames_are_tracked_on_a_thread_as_they_are_recorded(scene, sweep, probe):
    scanner = Scanner(scene, 0 * sweep.frames[0], NO_PIXEL_SIZE, probe, direction=-1, spacing=0.125)
    deadline = time.monotonic() + 30
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(scanner.live.follow)
        scanner.send(sweep.frames[:-1])
        while scanner.live.preview is None and not following.done() and time.monotonic() < deadline:
            time.sleep(0.05)
        scanner.send(sweep.frames[-1:])
        scanner.live.stop()
    kept, status = scanner.kept(scene), scanner.live.poll()
    assert np.array_equal(kept.frames, sweep.frames)
    assert kept.times == pytest.approx(0.04 * np.arange(1, 41))
    following.result()
    assert (status.frames, status.missed) == (40, 0) and -9 < status.motion.travel < -5
    assert scanner.live.preview.array.any()


@pytest.mark.parametrize("interval", [0.04, 0.0])
@pytest.mark.parametrize("frames", [FRAMES, noise(12, (20, 24, 3))])
def test_each_frame_is_kept_once_even_in_a_burst_and_through_a_save(scene, reopen, frames, interval):
    scanner = Scanner(scene, 0 * frames[0])
    scanner.send(frames, interval)
    sequence = scanner.live.keep(scene)
    kept = nodes.sweep_from_node(reopen().GetNodeByID(sequence.GetID()))
    assert np.array_equal(kept.frames, frames)
    assert kept.spacing == pytest.approx(PIXEL)


def test_an_upside_down_source_is_kept_upright(scene):
    scanner = Scanner(scene, upside_down=True)
    scanner.send(FRAMES)
    assert np.array_equal(scanner.kept(scene).frames, FRAMES[:, ::-1])


def test_missed_frames_are_counted_and_late_ones_are_not(scene):
    scanner = Scanner(scene)
    for frame, interval in zip(FRAMES, [4, 4, 4, 7, 1, 4, 4, 16, 4, 4, 4, 4], strict=True):
        scanner.send([frame], interval / 100)
    assert scanner.live.poll().missed == 3


def resize(scanner):
    scanner.node.SetAndObserveImageData(image_from_array(noise(1, (30, 24))))


def zoom(scanner):
    scanner.node.SetSpacing(0.2, 0.3, 1)
    scanner.send(FRAMES[:1])


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (lambda scanner: scanner.wait(STALL + 0.2), "No new picture"),
        (resize, "size, depth or zoom changed"),
        (zoom, "size, depth or zoom changed"),
        (lambda scanner: scanner.node.GetScene().RemoveNode(scanner.node), "deleted"),
        (lambda scanner: scanner.node.GetScene().Clear(0), "deleted"),
        (lambda scanner: scanner.send(FRAMES[:1]), "more than the limit"),
    ],
)
def test_every_ending_says_why_and_keeps_the_frames(scene, monkeypatch, event, reason):
    monkeypatch.setattr(sweeps, "MAX_FRAMES", len(FRAMES) + ("limit" not in reason))
    scanner = Scanner(scene)
    scanner.wait(2 * STALL)  # the first frame may take as long as it likes
    scanner.send(FRAMES)
    assert scanner.live.recorder.ended is None
    event(scanner)
    scanner.live.poll()
    assert reason in scanner.live.recorder.ended
    scanner.live.follow()
    assert np.array_equal(scanner.kept(scene).frames, FRAMES)


def test_a_frozen_picture_is_a_stall_and_a_busy_window_is_not(scene):
    scanner = Scanner(scene)
    scanner.send(FRAMES[:3])
    scanner.now += 2 * STALL
    scanner.live.poll()
    scanner.send(FRAMES[[3, 3, 3]])
    assert (scanner.live.poll().frames, scanner.live.recorder.ended) == (6, None)
    scanner.send(FRAMES[[3] * 90])
    assert "No new picture" in scanner.live.recorder.ended


@pytest.mark.parametrize(
    ("items", "missed", "reason"), [([1, 2, 5, 6, 0, 1], 2, "started again"), ([1, 2, 5, 6, 39], 34, "")]
)
def test_a_playing_sequence_is_recorded_from_the_frame_on_show(scene, frames, sweep, items, missed, reason):
    recording = Recording.of(frames)
    live = nodes.LiveSweep(recording.shown_node, None)
    for item in items:
        recording.browser.SetSelectedItemNumber(item)
        recording.browser.Modified()
        status = live.poll()
    assert status.missed == missed and reason in live.recorder.ended
    expected = [0, *items[: len(items) - 2 * bool(reason)]]
    assert np.array_equal(nodes.sweep_from_node(live.keep(scene)).frames, sweep.frames[expected])


def test_what_cannot_be_tracked_is_refused_and_its_frames_are_kept(scene, sweep, probe):
    with pytest.raises(InputError, match="3D volume"):
        nodes.LiveSweep(scene.AddNode(volume_node(FRAMES)), None)
    with pytest.raises(InputError, match="which way"):
        Scanner(scene, calibration=probe)
    scanner = Scanner(scene, matrix=NO_PIXEL_SIZE, calibration=probe, direction=1)
    scanner.send(FRAMES)
    scanner.live.follow()
    scanner.live.poll()
    assert "pixel size" in scanner.live.recorder.ended
    assert len(scanner.kept(scene)) == len(FRAMES)
