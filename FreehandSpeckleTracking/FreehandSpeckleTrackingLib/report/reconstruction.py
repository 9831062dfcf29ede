"""The report of a reconstruction: verdict, measurements, slices and the probe's motion."""

from collections.abc import Mapping, Sequence

import numpy as np

from FreehandSpeckleTrackingLib.report.frames import frame_picture
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from FreehandSpeckleTrackingLib.uncertainty.measurements import Reading
from ImagePoseLib.arrays import Array
from ImagePoseLib.report.drawing import Picture, row, titled
from ImagePoseLib.report.page import Figure, Report, Section, Table, settings_table
from ImagePoseLib.report.plots import PALE, Series, plot
from ImagePoseLib.report.slices import Plane, windowed
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.volume import Volume

_UNITS = {"displacement": "mm", "tilt": "degrees", "yaw": "degrees"}
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
# The axes of the middle frame that point right and down in each slice.
_SLICES = {"Across the sweep": (0, 1), "Along the sweep": (2, 1), "Parallel to the skin": (2, 0)}
_SIDE = 340  # pixels


def reconstruction_report(
    result: Reconstruction,
    sweep: Sweep | None,
    volume: Volume | None,
    *,
    measurements: Sequence[Reading] = (),
    identifiers: Mapping[str, str] | None = None,
) -> Report:
    """Lay out a reconstruction for printing and signing.

    Parameters
    ----------
    result : Reconstruction
        The poses and their verdict.
    sweep : Sweep or None
        Its frames, or some of them; the middle one that was placed is shown.
    volume : Volume or None
        The compounded volume, in the space of ``result.poses``.
    measurements : sequence of Reading
        The rows of the table of measurements.
    identifiers : mapping of str to str, optional
        Labels and texts to print at the top. Without them the report names no one.

    Returns
    -------
    Report
        Its ``html()`` is the page, and its ``summary()`` one picture.

    Examples
    --------
    >>> Path("report.html").write_text(reconstruction_report(result, sweep, volume).html())  # doctest: +SKIP
    """
    path, (grade, headline, _) = result.trajectory, result.headline()
    table = Table(("Name", "Value (95% interval)", "Remark"), [row.cells() for row in measurements])
    caveat = "The intervals cover the error of the poses, not that of placing points or drawing outlines."
    pictures, motion = [], []
    if volume is not None and path.placed.any():
        pictures.append(Figure(_slices(result, volume), "The volume, through the middle of the sweep."))
    if path.placed.any():
        motion.append(Figure(_motion(result), "The probe's motion, with 95% bands."))
    if sweep is not None:
        motion.append(_frame(result, sweep))
    plain = {name: value for name, value in result.settings.items() if not isinstance(value, dict)}
    plain.pop("calibration_checksum", None)
    sections = [
        Section("Sweep", result.lines()),
        Section("Measurements", [table, caveat] if measurements else []),
        Section("Volume", pictures),
        Section("Tracking", motion),
        Section("Settings", [settings_table(plain)]),
    ]
    return Report("Freehand 3D ultrasound", grade, headline, result.verdict, sections, identifiers)


def _slices(result: Reconstruction, volume: Volume) -> Picture:
    path = result.trajectory
    poses = result.poses[path.placed]
    middle = poses[len(poses) // 2]
    outline = transform_points(poses, np.c_[path.outline, np.zeros(len(path.outline))]).reshape(-1, 3)
    local = transform_points(np.linalg.inv(middle), outline)
    planes = []
    for right, down in _SLICES.values():
        # Each slice passes through the middle frame's centre, and is framed on all that was scanned.
        centre = path.errors.pivot.copy()
        centre[[right, down]] = (local.min(axis=0) + local.max(axis=0))[[right, down]] / 2
        width = 1.04 * np.ptp(local, axis=0)[[right, down]].max()
        planes.append(
            Plane(transform_points(middle, centre), middle[:3, right], middle[:3, down], width, _SIDE)
        )
    values = np.nan_to_num([plane.sample(volume) for plane in planes])
    grey = windowed(values, *np.percentile(values, (0, 99.9)))
    return row(
        [titled(plane.picture(each), name) for name, plane, each in zip(_SLICES, planes, grey, strict=True)]
    )


def _motion(result: Reconstruction) -> Picture:
    plots = []
    for name, (values, deviations) in result.trajectory.profile().items():
        band = Series(result.frames, values + np.outer([-Z_95, Z_95], deviations), "band", PALE)
        series = [band, Series(result.frames, values)]
        plots.append(plot(series, name.capitalize(), "frame", _UNITS[name], (_SIDE, 250)))
    return row(plots)


def _frame(result: Reconstruction, sweep: Sweep) -> Figure:
    path = result.trajectory
    shown = np.flatnonzero(np.isin(sweep.numbers, result.frames[path.placed]))
    index = int(shown[len(shown) // 2]) if len(shown) else len(sweep) // 2
    if not (path.placed.any() and len(path.patch_centres)):
        return Figure(frame_picture(sweep, index), "The image region.")
    squares, used = _patch_outlines(path, sweep), path.patch_use[path.placed].mean(axis=0) > 0.5
    picture = frame_picture(
        sweep, index, outlines={"deepskyblue": squares[used], "darkorange": squares[~used]}
    )
    return Figure(picture, "The image region and its patches. Orange ones were left out in most frames.")


def _patch_outlines(path: Trajectory, sweep: Sweep) -> Array:
    fan = sweep.region.fan
    angles = np.zeros(1) if fan is None else fan.to_polar(*path.patch_centres.T)[1]
    cos, sin = np.cos(angles), np.sin(angles)
    along_beams = np.array([(cos, -sin), (sin, cos)]).transpose(2, 0, 1)
    return path.patch_centres[:, None] + 0.9 * (path.patch_size[:, None] * _CORNERS) @ along_beams
