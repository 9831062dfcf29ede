"""A look at a recording before any calibration: what it shows, and which stretches are worth tracking."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.report.frames import frame_picture
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers.frame_change import FrameChange, frame_change
from FreehandSpeckleTrackingLib.trackers.thresholds import LEAST_CORRELATION, LONGEST_GAP_FRAMES
from ImagePoseLib.arrays import Array
from ImagePoseLib.report.drawing import Picture, column, row, text_panel
from ImagePoseLib.report.plots import BLUE, PALE, VERMILION, Series, legend, plot

# These only advise. They were set by eye on the leg, knee and kidney recordings.
_SPANS = (2, 4, 8)  # frames before and after a possible turn that are compared
_RETURN = 0.85  # of their distance from the turn, below which the probe has come back
_STILL = 0.98  # correlation of frames 8 apart above which the probe rests
_FAINT = 0.25  # of the recording's usual contrast, below which contact is lost
_FEWEST_FRAMES = 15
_SAMPLE_FRAMES = 3
_MOST_LISTED = 20


@dataclass(frozen=True, eq=False)
class Inspection:
    """`stretches` are the (first, last) numbers of frames over which the probe seems to move one way."""

    sweep: Sweep
    change: FrameChange
    stretches: tuple[tuple[int, int], ...]

    def lines(self) -> tuple[str, ...]:
        sweep, region = self.sweep, self.sweep.region
        (rows, cols), (x, y) = region.frame_shape, region.spacing
        width, depth = np.ptp(region.outline, axis=0)
        timing = "" if sweep.times is None else f" over {np.ptp(sweep.times):.1f} s"
        listed = ", ".join(f"{first} to {last}" for first, last in self.stretches[:_MOST_LISTED])
        return (
            f"{len(sweep)} frames{timing}, numbered {sweep.numbers[0]} to {sweep.numbers[-1]}, "
            f"of {cols} x {rows} pixels of {x:.4g} x {y:.4g} mm.",
            f"The image is a {'rectangle' if region.fan is None else 'fan'} {width:.0f} mm wide and "
            f"{depth:.0f} mm deep, in pixels (left, top, right, bottom) {' '.join(map(str, region.box))}. "
            "Compare its depth with the scanner's.",
            *(() if sweep.poses is None else ("The file holds a tracker's poses.",)),
            f"Worth tracking: frames {listed}{', ...' * (len(self.stretches) > _MOST_LISTED)}. "
            "Track one stretch at a time, since the probe may turn back between them."
            if self.stretches
            else "No stretch is worth tracking: the probe rests, is off the skin, or moves too fast.",
        )

    def picture(self) -> Picture:
        """Sample frames, and the change between frames with the stretches shaded."""
        sweep, numbers = self.sweep, self.sweep.numbers
        samples = np.unique((np.arange(_SAMPLE_FRAMES) + 0.5) * len(sweep) // _SAMPLE_FRAMES).astype(int)
        frames = row([frame_picture(sweep, index) for index in samples])
        shaded = Series(np.reshape(self.stretches, (-1, 2)), [], "spans", PALE, "worth tracking")
        change = Series(numbers[:-1], 1 - self.change.correlation, colour=BLUE, label="change of the picture")
        sideways = Series(numbers[:-1], self.change.shift[:, 0], colour=VERMILION, label="sideways shift")
        size = (max(frames.width, 700), 210)
        plots = [
            plot([shaded, change], "From each frame to the next", "frame", "1 - correlation", size),
            plot([shaded, sideways], "", "frame", "mm", size),
            legend([shaded, change, sideways], size[0]),
        ]
        return row([column([frames, *plots]), text_panel("Recording", self.lines())])


def inspect(sweep: Sweep) -> Inspection:
    """Describe a recording, with no calibration.

    Parameters
    ----------
    sweep : Sweep
        The recording. It needs a pixel size.

    Returns
    -------
    Inspection
        Its `stretches`, `lines()` of text and `picture()`.

    Examples
    --------
    >>> inspect(sweep).stretches  # doctest: +SKIP
    ((1, 36), (37, 76))
    """
    change = frame_change(sweep, sorted({*_SPANS, *(2 * span for span in _SPANS)}))
    usable = np.r_[False, _usable_steps(sweep, change), False]
    starts, stops = np.flatnonzero(np.diff(usable)).reshape(-1, 2).T
    stretches = [
        (int(sweep.numbers[start]), int(sweep.numbers[stop]))
        for start, stop in zip(starts, stops, strict=True)
        if stop - start + 1 >= _FEWEST_FRAMES
    ]
    return Inspection(sweep, change, tuple(stretches))


def _usable_steps(sweep: Sweep, change: FrameChange) -> Array:
    if len(sweep) <= 2 * max(_SPANS):
        return np.zeros(len(sweep) - 1, bool)
    contact = change.contrast > _FAINT * np.percentile(change.contrast, 75)
    durations = np.diff(sweep.numbers if sweep.times is None else sweep.times)
    unbroken = durations <= LONGEST_GAP_FRAMES * np.median(durations)
    span = max(_SPANS)
    still = np.pad(change.correlation_at[span] > _STILL, (span // 2, span // 2 - 1), mode="edge")
    moving = ~ndimage.binary_opening(still, np.ones(_FEWEST_FRAMES))  # a short pause does no harm
    followed = change.correlation > LEAST_CORRELATION
    return contact[:-1] & contact[1:] & unbroken & moving & followed & ~_turns(change)[:-1]


def _turns(change: FrameChange) -> Array:
    """The frames at which the probe turns back: those before and after are more like each other than it."""
    distance = {
        lag: np.sqrt(-np.log(correlation.clip(LEAST_CORRELATION, _STILL)))
        for lag, correlation in change.correlation_at.items()
    }
    ratios = np.ones(len(change.contrast))
    for span in _SPANS:
        nearer = np.minimum(distance[span][:-span], distance[span][span:])
        np.minimum(ratios[span:-span], distance[2 * span] / nearer, out=ratios[span:-span])
    return (ratios < _RETURN) & (ratios == ndimage.minimum_filter1d(ratios, _FEWEST_FRAMES))
