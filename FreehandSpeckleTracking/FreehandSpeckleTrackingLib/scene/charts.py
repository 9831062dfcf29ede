"""Plots of the probe's motion and of a calibration's decorrelation curves."""

from itertools import cycle

import numpy as np

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.plots import PALETTE, Series, draw_chart
from ImagePoseLib.statistics import Z_95

MOTIONS = {"displacement": "mm", "tilt": "degrees", "yaw": "degrees"}


def draw_motion(volume: Node, result: Reconstruction, motion: str) -> Node:
    """One of `MOTIONS` against the frame number, between the limits of its 95% interval."""
    placed = result.trajectory.placed
    values, deviations = (column[placed] for column in result.trajectory.profile()[motion])
    frames, margin = result.frames[placed], Z_95 * deviations
    # A plot cannot fill a band, so one line runs out along its top and back along its bottom.
    band = np.r_[frames, frames[::-1]], np.r_[values + margin, (values - margin)[::-1]]
    series = [Series("95% band", *band, PALETTE[5], width=1.5), Series("Estimate", frames, values)]
    chart = draw_chart(
        volume, f"{motion}Chart", f"{motion.title()}, with its 95% band", "Frame", MOTIONS[motion], series
    )
    chart.SetLegendVisibility(False)  # it would hide the end of the curve
    return chart


def draw_decorrelation(node: Node, calibration: Calibration) -> Node:
    """The fitted curves as lines, over what the calibration sweep measured as dots."""
    series = []
    for curve, colour in zip(calibration.curves(), cycle(PALETTE)):
        dots = curve.measured_distance_mm, curve.measured_correlation
        series += [
            Series(curve.label, curve.distance_mm, curve.correlation, colour),
            Series("", *dots, colour, line="none", marker="circle"),
        ]
    return draw_chart(node, "chart", "Decorrelation", "Distance between frames (mm)", "Correlation", series)
