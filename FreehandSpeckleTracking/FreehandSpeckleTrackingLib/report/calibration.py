"""The picture by which a user checks a calibration."""

from collections.abc import Sequence
from itertools import cycle

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.report.frames import frame_picture
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.report.drawing import Picture, column, row, text_panel
from ImagePoseLib.report.plots import COLOURS, Series, legend, plot

_MOST_SWEEPS = 4


def calibration_picture(calibration: Calibration, sweeps: Sequence[Sweep]) -> Picture:
    """The region that was found in each sweep, and the fitted decorrelation curves over the measurements."""
    series = []
    for curve, colour in zip(calibration.curves(), cycle(COLOURS)):
        series.append(Series(curve.distance_mm, curve.correlation, "line", colour, curve.label))
        series.append(Series(curve.measured_distance_mm, curve.measured_correlation, "dots", colour))
    curves = plot(series, "Decorrelation", "distance between frames (mm)", "correlation", (640, 360))
    text = text_panel("Calibration", calibration.describe().splitlines())
    frames = [frame_picture(sweep, len(sweep) // 2) for sweep in sweeps[:_MOST_SWEEPS]]
    return column([row([column([curves, legend(series, curves.width)]), text]), row(frames)], gap=16)
