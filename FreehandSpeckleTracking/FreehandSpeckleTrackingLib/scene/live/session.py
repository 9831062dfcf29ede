"""A live sweep: frames are recorded on the main thread, and tracked and compounded on another."""

import queue
import time
from dataclasses import dataclass
from typing import Any

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.compounding.preview import GrowingVolume
from FreehandSpeckleTrackingLib.scene.live.recorder import FrameRecorder
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.tracking.live import LiveState, LiveTracker
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.volume import Volume

_PREVIEW_INTERVAL = 0.25  # seconds between copies of the growing volume
_BACKLOG = 5  # frames; the operator must be warned of speed within about this many
_IDLE_WAIT = 0.05  # seconds that the worker waits for a frame before it looks for a stop or a cancel


@dataclass(frozen=True)
class LiveStatus:
    """`frames` have been recorded. `motion` is None until one has been tracked, and if none will be."""

    frames: int
    missed: int
    motion: LiveState | None


class LiveSweep:
    """Make it and call `poll`, `stop` and `keep` on the main thread; run `follow` on any one thread.

    With no calibration the frames are only recorded, as for calibrating. The other options are those of
    `FrameRecorder`. `preview` is the volume so far, where the axial view shows the first frame upright.
    `refusal` says why the frames could not be tracked, which ends the recording.
    """

    def __init__(
        self, source: Node, calibration: Calibration | None, *, direction: int | None = None, **recording: Any
    ) -> None:
        if calibration is not None and direction is None:
            raise InputError("Choose which way the probe will move.")
        self._calibration = calibration
        self.direction = None if direction is None else TrackSettings(direction=direction).direction
        self._queue: queue.SimpleQueue[tuple[Array, float]] = queue.SimpleQueue()
        self._motion: LiveState | None = None
        self.refusal: str | None = None
        self.preview: Volume | None = None
        self.recorder = FrameRecorder(source, lambda *frame: self._queue.put(frame), **recording)

    def poll(self) -> LiveStatus:
        """Call it several times a second. It also ends the recording if that cannot go on."""
        if self.refusal is not None:
            self.recorder.stop(self.refusal)
        self.recorder.check()
        return LiveStatus(len(self.recorder.times), self.recorder.missed, self._motion)

    def catch_up(self, seconds: float) -> None:
        """Wait at most this long for `follow`, if it has fallen behind."""
        deadline = time.perf_counter() + seconds
        while self._queue.qsize() > _BACKLOG and time.perf_counter() < deadline:
            time.sleep(seconds / 10)

    def stop(self, why: str = "") -> None:
        self.recorder.stop(self.refusal or why)

    def keep(self, scene: Any) -> Node:
        """Stop, and add the frames to the scene. Returns their sequence, or None if none came."""
        self.stop()
        return self.recorder.keep(scene)

    def follow(self, progress: Progress | None = None) -> None:
        """Track each frame as it comes, until the recording has ended and none is waiting.

        These figures guide the operator. The result comes from reconstructing the frames that `keep` gives.
        """
        frames: list[Array] = []
        report, drawn, shown = stage(progress), 0, 0.0
        try:
            while (arrival := self._next_frame(report)) is not None:
                if self._calibration is None:
                    continue
                if not frames:
                    tracker, volume = (
                        self._tracker(self._calibration),
                        GrowingVolume(self._calibration.region),
                    )
                frames.append(arrival[0])
                self._motion = tracker.add(*arrival)
                if time.perf_counter() - shown > _PREVIEW_INTERVAL:
                    before, drawn = drawn, self._grow(volume, frames, tracker.poses(), drawn)
                    shown = time.perf_counter() if drawn > before else shown
        except InputError as error:
            self.refusal = str(error)

    def _tracker(self, calibration: Calibration) -> LiveTracker:
        if self.recorder.spacing is None:
            raise InputError("The source does not give its pixel size. Enter it, and start again.")
        assert self.direction is not None
        return LiveTracker(calibration, self.recorder.spacing, direction=self.direction)

    def _next_frame(self, report: Progress) -> tuple[Array, float] | None:
        while True:
            report(0, "Recording")
            ended = self.recorder.ended is not None  # read first, as a frame may arrive just before the end
            try:
                return self._queue.get(block=not ended, timeout=_IDLE_WAIT)
            except queue.Empty:
                if ended:
                    return None

    def _grow(self, volume: GrowingVolume, frames: list[Array], poses: Array, drawn: int) -> int:
        for index in range(drawn, len(poses)):
            volume.add(frames[index], poses[index])
        if len(poses) > drawn:
            so_far = volume.volume()
            self.preview = Volume(so_far.array, LPS_TO_RAS @ so_far.ijk_to_ras)
        return len(poses)
