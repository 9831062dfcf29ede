"""Tracking while the frames arrive."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.errors import NO_DIRECTION
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.settings import TrackSettings
from FreehandSpeckleTrackingLib.sweep import Sweep, checked_spacing, require_sweep_within_limits
from FreehandSpeckleTrackingLib.tracking.provisional import ProvisionalPath
from FreehandSpeckleTrackingLib.tracking.track import require_calibration, track
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress


@dataclass(frozen=True)
class LiveState:
    """What is known after a frame.

    frames: how many have arrived. travel: the mm moved along z so far, with the sign of the direction.
    speed: as a share of the fastest that can be measured well; above 1 it is `too_fast`.
    lost_contact: whether the last frame shows no tissue.
    """

    frames: int
    travel: float
    speed: float
    too_fast: bool
    lost_contact: bool


class LiveTracker:
    """Follows a sweep one frame at a time, and keeps the frames.

    Parameters
    ----------
    calibration : Calibration
    spacing : float or (float, float)
        The (x, y) mm between pixels.
    direction : {+1, -1}
        As for `track`.
    box : (left, top, right, bottom), optional
        Pixels within which the image lies, as for `Sweep`.
    method : str, optional
        For `finish`. The running figures always come from the default method.

    Examples
    --------
    >>> live = LiveTracker(probe, spacing=(0.1, 0.1), direction=+1)  # doctest: +SKIP
    >>> for frame, time in scanner:  # doctest: +SKIP
    ...     state = live.add(frame, time)
    ...     print(f"{state.travel:.1f} mm", "Slow down" if state.too_fast else "")
    >>> path = live.finish()  # doctest: +SKIP
    """

    def __init__(
        self,
        calibration: Calibration,
        spacing: float | tuple[float, float],
        *,
        direction: int,
        box: Box | None = None,
        method: str = TrackSettings.method,
    ) -> None:
        if direction is None:
            raise InputError(NO_DIRECTION)
        self._settings = TrackSettings(method, direction)
        require_calibration(calibration, method)
        self._calibration, self._spacing, self._box = calibration, checked_spacing(spacing), box
        self._path = ProvisionalPath(calibration, direction)
        self._frames: list[Array] = []
        self._times: list[float] = []

    def add(self, frame: ArrayLike, time: float | None = None) -> LiveState:
        """Take the next frame.

        Parameters
        ----------
        frame : (rows, cols) or (rows, cols, 3) array_like
            It is copied unless it is read-only.
        time : float, optional
            In seconds. Times reveal frames that never arrived; give one for every frame or for none.

        Returns
        -------
        LiveState

        Raises
        ------
        InputError
            If the frame does not fit the calibration or the earlier frames, or the recording is full.
            That frame is not kept, and the earlier ones are.
        """
        one = Sweep(np.asarray(frame)[None], self._spacing, box=self._box)
        self._calibration.require_frames_like(one)
        pixels = one.frames[0]
        if self._frames and (pixels.shape, pixels.dtype) != (self._frames[0].shape, self._frames[0].dtype):
            raise InputError("The frame has another kind of pixel than the earlier ones. Start a new sweep.")
        require_sweep_within_limits((len(self._frames) + 1, *pixels.shape))
        if self._frames and (time is None) == bool(self._times):
            raise InputError("Give a time for every frame or for none.")
        if time is not None:
            seconds = float(as_numbers(time, (), "The frame's time"))
            if self._times and seconds < self._times[-1]:
                raise InputError(f"The frame times run backwards after frame {len(self._frames) - 1}.")
            self._times.append(seconds)
        self._frames.append(pixels.copy() if pixels.flags.writeable else pixels)
        path = self._path
        path.add(Sweep(self._frames[-1][None], self._spacing).grey(0))
        return LiveState(len(self._frames), path.travel, path.speed, path.speed > 1, path.lost_contact)

    def poses(self) -> Array:
        """Provisional (m, 4, 4) poses of the first m frames, in mm; NaN where the probe had no contact.

        They lag the newest frame by about a dozen. Earlier rows never change, so a volume can be grown
        from the new ones.
        """
        return self._path.poses()

    def sweep(self) -> Sweep:
        """The frames so far."""
        times = np.array(self._times) if self._times else None
        return Sweep(np.array(self._frames), self._spacing, times, box=self._box)

    def finish(self, progress: Progress | None = None) -> Trajectory:
        """The trajectory that `track` gives for the frames so far, with its errors and verdict.

        The frames pass through the pipeline again, since only the whole recording shows its captions and
        its persistence.
        """
        direction, method = self._settings.direction, self._settings.method
        return track(self.sweep(), self._calibration, direction=direction, method=method, progress=progress)
