"""Tracking while the frames arrive."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.track import track
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress

_BLOCK = 12  # frames


@dataclass(frozen=True)
class LiveState:
    """travel: mm along z so far. speed: 1 is the fastest that can be followed."""

    frames: int
    travel: float
    speed: float
    too_fast: bool
    lost_contact: bool


class LiveTracker:
    """Takes frames one at a time; `finish` gives what `track` gives on them."""

    def __init__(self, calibration: Calibration, spacing: tuple[float, float], *, direction: int) -> None:
        self._calibration, self._spacing, self._direction = calibration, spacing, direction
        self._frames: list[Array] = []
        self._times: list[float | None] = []
        self._poses = [np.eye(4)]
        self._speed, self._lost = 0.0, False

    def add(self, frame: Array, time: float | None = None) -> LiveState:
        self._frames.append(np.array(frame))
        self._times.append(time)
        if len(self._frames) == len(self._poses) + _BLOCK:
            block = Sweep(np.stack(self._frames[-_BLOCK - 1 :]), self._spacing)
            self._lost = not block.frames[-1].any()
            path = track(block, self._calibration, direction=self._direction)
            moves = path.poses[1:] if path.placed.all() else np.tile(np.eye(4), (_BLOCK, 1, 1))
            self._poses += list(self._poses[-1] @ moves)
            self._speed = abs(moves[-1, 2, 3]) / _BLOCK / np.median(self._calibration.joint.widths)
            if "too fast" in " ".join(path.verdict.reasons):
                self._speed = 2.0
        travel = float(self._poses[-1][2, 3])
        return LiveState(len(self._frames), travel, self._speed, bool(self._speed > 1), self._lost)

    def poses(self) -> Array:
        """Provisional (m, 4, 4) poses of the first m frames."""
        return np.array(self._poses)[: len(self._frames)]

    def sweep(self) -> Sweep:
        """The frames so far."""
        times = None if None in self._times else np.array(self._times)
        return Sweep(np.stack(self._frames), self._spacing, times)

    def finish(self, progress: Progress | None = None) -> Trajectory:
        return track(self.sweep(), self._calibration, direction=self._direction, progress=progress)
