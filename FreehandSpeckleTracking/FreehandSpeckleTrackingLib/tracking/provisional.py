"""Running figures for a sweep that is still being recorded: speed, contact, travel and poses."""

from collections import deque

import numpy as np

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.errors import Untrackable
from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, chain_steps, join_parts, pivot_of
from FreehandSpeckleTrackingLib.in_plane import thresholds as in_plane
from FreehandSpeckleTrackingLib.in_plane.band_matching import band_distances
from FreehandSpeckleTrackingLib.in_plane.motion import motion_from
from FreehandSpeckleTrackingLib.in_plane.pipeline import FramePipeline
from FreehandSpeckleTrackingLib.in_plane.speckle_matching import pace_between
from FreehandSpeckleTrackingLib.out_of_plane import scales
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import inverse_falloff
from FreehandSpeckleTrackingLib.out_of_plane.thresholds import FASTEST_BANDS, FASTEST_SPECKLE
from FreehandSpeckleTrackingLib.preprocessing.persistence import are_fresh, spread_pixels
from FreehandSpeckleTrackingLib.tracking import thresholds
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import stage


class ProvisionalPath:
    """Feeds the pipeline one frame at a time, and fits the latest frames every few of them."""

    def __init__(self, calibration: Calibration, direction: int) -> None:
        region, grid = calibration.region, calibration.scales.speckle_grid
        self._calibration, self._direction = calibration, direction
        self._pipeline = FramePipeline(
            region,
            region.valid,
            grid,
            calibration.processing.persistence,
            bands=bool(calibration.scales.bands),
        )
        self._pixels, self._pivot = spread_pixels(region.mask), pivot_of(region.outline)
        self._last_values: Array | None = None
        self._changes: deque[float] = deque(maxlen=thresholds.LIVE_WINDOW)
        self._shown: list[int] = []  # for each frame, the distinct frame that it shows
        self._contact: list[bool] = []  # of each distinct frame, as are the poses
        self._poses = [np.eye(4)]
        self._advances: list[float] = []  # of the steps that are settled, along the first way taken
        self._paces: list[float] = []  # of every step, in correlation lengths
        self._settled_travel, self._millimetres = 0.0, calibration.scales.width  # a unit of pace is this far
        self._brightness = calibration.brightness
        self.speed = 0.0

    @property
    def lost_contact(self) -> bool:
        return not self._contact[-1]

    @property
    def travel(self) -> float:
        unsettled = self._millimetres * sum(self._paces[len(self._advances) :])
        return self._direction * (self._settled_travel + unsettled)

    def poses(self) -> Array:
        shown = np.array(self._shown, int)
        shown = shown[shown < len(self._poses)]
        contact = np.array(self._contact, bool)[shown, None, None]
        return np.where(contact, np.array(self._poses)[shown], np.nan)

    def add(self, grey: Array) -> None:
        values = grey[self._pixels].astype(np.float32)
        if self._last_values is not None:
            self._changes.append(float(np.abs(values - self._last_values).mean()))
        fresh = are_fresh(np.array(self._changes))
        self._last_values = values
        if not len(fresh) or fresh[-1]:
            self._pipeline.add([grey], [None])
            self._gauge()
            if len(self._paces) - len(self._advances) >= thresholds.LIVE_REFIT + thresholds.LIVE_DELAY:
                self._settle()
        elif not fresh[-thresholds.GAUGE_STEPS :].any():
            self.speed = 0.0
        self._shown.append(len(self._pipeline) - 1)

    def _gauge(self) -> None:
        """Contact and speed, from the last few frames alone."""
        bands, speckle = self._pipeline.matches(max(len(self._pipeline) - thresholds.GAUGE_STEPS - 1, 0))
        if not self._calibration.brightness:
            self._brightness = max(self._brightness, float(bands.brightness[-1]))
        related = len(bands.correlation) and bands.correlation[-1, 0, :2].mean() > in_plane.CHANCE_CORRELATION
        dim = bands.brightness[-1] < in_plane.DIM * self._brightness
        self._contact.append(bool(bands.filled[-1] >= in_plane.LEAST_FILLED and (related or not dim)))
        if len(self._pipeline) == 1:
            return
        if speckle is None:
            distances = np.sqrt(band_distances(bands.correlation[:, :3])[..., :2].prod(axis=2))
            paces, fastest = np.fmax(distances[:, 0], distances[0, 2] / 3), FASTEST_BANDS
        else:
            top, floor = thresholds.USUAL_CURVE
            paces = np.sqrt(inverse_falloff(np.clip((speckle.usual[:, 0] - floor) / (top - floor), 0.05, 1)))
            fastest = FASTEST_SPECKLE
            # Noise passes for speed at one lag, but two lags say little once the far one has faded.
            if paces.max() < 1 and np.isfinite(speckle.usual[0, 1]):
                paces[:] = pace_between(*speckle.usual[:1].T)
        pace = float(np.median(paces)) * all(self._contact[-2:])
        self._paces.append(min(pace, fastest))
        self.speed = pace / fastest

    def _settle(self) -> None:
        """Fit the latest frames as `track` would, and keep the steps that have frames enough after them."""
        count = min(len(self._pipeline), thresholds.LIVE_WINDOW)
        models, start = self._calibration.scales, len(self._pipeline) - count
        motion = motion_from(self._pipeline, np.arange(count), np.ones(count - 1))
        best, paces = motion.best, np.array(self._paces[start:])
        try:
            processed = self._calibration.processing.processed
            found = scales.estimate(motion, models, processed, np.zeros(count - 1), stage(None)).out_of_plane
        except Untrackable:
            found = np.outer(paces * models.width, (1, 0, 0))
        steps = join_parts(best.in_plane, found) * ~best.lost[:, None]
        # Each fit takes its own net motion as forwards, so it is turned to agree with the settled steps.
        settled = np.array(self._advances[start:])
        if steps[: len(settled), 2] @ settled < 0:
            steps[:, OUT_OF_PLANE] *= -1
        new = steps[len(settled) : -thresholds.LIVE_DELAY]
        self._advances += new[:, 2].tolist()
        self._settled_travel += float(new[:, 2].sum())
        ratio = min(np.abs(steps[:, 2]).sum() / (paces.sum() + TINY), 2 * models.width)
        self._millimetres = float(np.copysign(ratio, steps[-thresholds.LIVE_DELAY :, 2].sum()))
        new[:, OUT_OF_PLANE] *= self._direction
        self._poses += list(self._poses[-1] @ chain_steps(new, self._pivot)[1:])
