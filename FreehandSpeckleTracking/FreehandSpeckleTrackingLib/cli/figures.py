"""The summary pictures. They show only the image region, since a scanner's captions may name the patient."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.geometry.region import Fan
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.cli.terminal import verdict_lines
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.volume import Volume

_UNITS = {"displacement": "mm", "tilt": "degrees", "yaw": "degrees"}
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def draw_reconstruction(result: Reconstruction, sweep: Sweep, volume: Volume | None) -> Figure:
    """A frame with its patches, three slices, the motion with 95% bands, and the verdict."""
    path = result.trajectory
    figure = Figure(figsize=(14, 8), dpi=100)
    margins = {"left": 0.05, "right": 0.985, "bottom": 0.07, "top": 0.95, "wspace": 0.32, "hspace": 0.25}
    top, bottom = figure.subplots(2, 4, gridspec_kw=margins)
    shown = np.flatnonzero(path.placed) if path.placed.any() else np.arange(len(sweep))
    _draw_frame(top[0], sweep, int(shown[len(shown) // 2]))
    _write(bottom[0], [*verdict_lines(path.verdict), "", *result.lines()], path.verdict.reliable)
    if volume is None:
        for panel in (*top[1:], *bottom[1:]):
            panel.set_axis_off()
        return figure
    _draw_patches(top[0], path, sweep.region.fan)
    _draw_slices(list(top[1:]), volume)
    for panel, (name, (values, deviations)) in zip(bottom[1:], path.profile().items(), strict=True):
        panel.fill_between(result.frames, values - Z_95 * deviations, values + Z_95 * deviations, alpha=0.25)
        panel.plot(result.frames, values)
        panel.set(title=f"{name.capitalize()}, with its 95% band", xlabel="frame", ylabel=_UNITS[name])
    return figure


def draw_calibration(calibration: Calibration, sweep: Sweep) -> Figure:
    """The region that was found, and the fitted decorrelation curves over their measurements."""
    figure = Figure(figsize=(14, 4.8), dpi=100)
    margins = {"left": 0.05, "right": 0.985, "bottom": 0.12, "top": 0.92, "wspace": 0.22}
    frame, curves, text = figure.subplots(1, 3, gridspec_kw=margins)
    _draw_frame(frame, sweep, len(sweep) // 2)
    for curve in calibration.curves():
        (line,) = curves.plot(curve.distance_mm, curve.correlation, label=curve.label)
        curves.plot(curve.measured_distance_mm, curve.measured_correlation, ".", color=line.get_color())
    curves.set(title="Decorrelation", xlabel="distance between frames (mm)", ylabel="correlation")
    curves.legend()
    _write(text, calibration.describe().splitlines(), True)
    return figure


def _draw_frame(panel: Axes, sweep: Sweep, index: int) -> None:
    region = sweep.region
    left, top, right, bottom = (np.array(region.box) - 0.5) * np.tile(region.spacing, 2)
    echoes = np.ma.masked_array(sweep.grey(index), ~region.mask)[region.crop]
    panel.imshow(echoes, cmap="gray", extent=(left, right, bottom, top))
    panel.set(title=f"Frame {sweep.numbers[index]}", xlabel="x (mm)", ylabel="y (mm)", facecolor="#1b2a41")


def _draw_patches(panel: Axes, path: Trajectory, fan: Fan | None) -> None:
    angles = np.zeros(1) if fan is None else fan.to_polar(*path.patch_centres.T)[1]
    along_beams = np.array([(np.cos(angles), -np.sin(angles)), (np.sin(angles), np.cos(angles))]).transpose(
        2, 0, 1
    )
    squares = path.patch_centres[:, None] + 0.9 * (path.patch_size[:, None] * _CORNERS) @ along_beams
    used = path.patch_use[path.placed].mean(axis=0) > 0.5
    colours = np.where(used, "deepskyblue", "darkorange").tolist()
    panel.add_collection(
        PolyCollection(squares, facecolors="none", edgecolors=colours, linewidths=0.5), autolim=False
    )
    panel.set_title(f"{panel.get_title()}; orange: rejected in most frames", fontsize="medium")


def _draw_slices(panels: list[Axes], volume: Volume) -> None:
    array, (x, y, z) = volume.array, volume.size * volume.spacing
    k, j, i = (_middle_of_scan(volume, axis) for axis in range(3))
    slices = (
        (array[k], x, y, "Across the sweep", "x", "y"),
        (array[:, :, i].T, z, y, "Along the sweep", "z", "y"),
        (array[:, j].T, z, x, "Parallel to the skin", "z", "x"),
    )
    limits = np.percentile(np.concatenate([each[0].ravel() for each in slices]), (0, 99.9))
    for panel, (image, width, height, title, across, down) in zip(panels, slices, strict=True):
        panel.imshow(image, cmap="gray", extent=(0, width, height, 0), vmin=limits[0], vmax=limits[1])
        panel.set(title=title, xlabel=f"{across} (mm)", ylabel=f"{down} (mm)")


def _middle_of_scan(volume: Volume, axis: int) -> int:
    """The median index of the scanned voxels: a drifting sweep leaves much of its box empty."""
    others = tuple(other for other in range(3) if other != axis)
    counts = np.count_nonzero(volume.array[::4, ::4, ::4], axis=others).cumsum()
    return 4 * int(np.searchsorted(counts, counts[-1] / 2))


def _write(panel: Axes, lines: list[str], reliable: bool) -> None:
    wrapped = "\n".join(textwrap.fill(line, 48) for line in lines)
    colour = "black" if reliable else "darkred"
    panel.text(
        -0.15, 1.05, wrapped, va="top", fontsize=9, color=colour, parse_math=False, transform=panel.transAxes
    )
    panel.set_axis_off()
