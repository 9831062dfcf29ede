"""The picture of a registration: the fusion before and after, and the predicted error."""

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.cli.summaries import parameter_lines
from MIRegistrationCovarianceLib.result import Registration

_PIXELS = 256
_ERROR_STRIDE = 5  # the error varies slowly, so it is drawn from fewer points
# RAS directions to the right and upwards, as Slicer's views have them, and the letters at left and top.
_PLANES = {
    "Axial": ((-1, 0, 0), (0, 1, 0), "RA"),
    "Coronal": ((-1, 0, 0), (0, 0, 1), "RS"),
    "Sagittal": ((0, -1, 0), (0, 0, 1), "AS"),
}
_ROWS = ("Before", "After", "Error (95%)")


def draw_registration(
    result: Registration, fixed: Volume, moving: Volume, initial: Array | None = None
) -> Figure:
    """Three planes through the middle of the overlap, with the verdict and the parameters beside them."""
    figure = Figure(figsize=(12, 8), dpi=100)
    grid = {"left": 0.03, "right": 0.655, "bottom": 0.02, "top": 0.96, "wspace": 0.02, "hspace": 0.02}
    axes = figure.subplots(3, 3, gridspec_kw=grid)
    width = 1.15 * np.ptp(result.overlap_bounds, axis=0).max()
    centre = result.overlap_bounds.mean(axis=0) + np.array([0.04 * width, 0, 0])  # the midline shows little
    planes = [_plane(centre, width, *view[:2]) for view in _PLANES.values()]
    still = _brightness(fixed, np.eye(4), planes)
    for row, pose in zip(
        axes, (np.eye(4) if initial is None else initial, result.moving_to_fixed), strict=False
    ):
        for panel, green, magenta in zip(row, still, _brightness(moving, pose, planes), strict=True):
            panel.imshow(np.dstack([magenta, green, magenta]), origin="lower")

    coarse = np.array(planes)[:, ::_ERROR_STRIDE, ::_ERROR_STRIDE]
    errors = result.error_95(coarse.reshape(-1, 3)).reshape(coarse.shape[:3])
    steps = np.arange(0, _PIXELS, _ERROR_STRIDE)
    levels = np.asarray(MaxNLocator(8).tick_values(errors.min(), errors.max()))
    for panel, grey, error in zip(axes[2], still, errors, strict=True):
        panel.imshow(0.7 * grey, cmap="gray", vmin=0, vmax=1, origin="lower")
        panel.clabel(panel.contour(steps, steps, error, levels, colors="gold", linewidths=1), fmt="%g mm")

    for (row, column), panel in np.ndenumerate(axes):
        name, (*_, letters) = list(_PLANES.items())[column]
        panel.set(xticks=[], yticks=[], title="" if row else name, ylabel="" if column else _ROWS[row])
        for letter, place in zip(letters, ((0.02, 0.49), (0.49, 0.94)), strict=True):
            panel.text(*place, letter, color="white", transform=panel.transAxes)
    _write_findings(figure, result, width)
    return figure


def _plane(centre: Array, width: float, right: tuple[int, ...], up: tuple[int, ...]) -> Array:
    steps = np.linspace(-width / 2, width / 2, _PIXELS)
    return centre + steps[None, :, None] * np.array(right) + steps[:, None, None] * np.array(up)


def _brightness(volume: Volume, to_fixed: Array, planes: list[Array]) -> Array:
    """0 to 1 on each plane, between percentiles that hot voxels do not move."""
    indices = transform_points(np.linalg.inv(to_fixed @ volume.ijk_to_ras), np.array(planes))
    values = ndimage.map_coordinates(volume.array, np.moveaxis(indices, -1, 0)[::-1], float, 1, cval=np.nan)
    sample = volume.array[::2, ::4, ::4].astype(float)
    sample = sample[np.isfinite(sample)]
    # Padding, which CT scanners put far below air, would otherwise set the black level.
    above_lowest = sample[sample > sample.min(initial=np.inf)]
    low, high = np.percentile(above_lowest, (1, 99.5)) if above_lowest.size else (0, 1)
    if high <= low:
        low = sample.min()
    return np.nan_to_num(((values - low) / (high - low)).clip(0, 1))


def _write_findings(figure: Figure, result: Registration, width: float) -> None:
    verdict = result.verdict
    heading, colour = ("Reliable", "#1a7f37") if verdict.reliable else ("NOT RELIABLE", "#c1121f")
    figure.text(0.68, 0.96, heading, color=colour, size=18, weight="bold", va="top")
    place = "over the overlap" if result.chosen_targets is None else "at the targets"
    paragraphs = (
        *verdict.reasons,
        *verdict.notes,
        f"Largest 95% error {place}: {result.error_95(result.targets).max():.2f} mm.",
        f"Green: fixed. Magenta: moving. Views are {width:.0f} mm wide.",
    )
    text = "\n\n".join(textwrap.fill(paragraph, 54) for paragraph in paragraphs)
    figure.text(0.68, 0.91, text, size=9.5, va="top")
    table = "\n".join(["Value +/- standard deviation", *parameter_lines(result)])
    figure.text(0.68, 0.03, table, family="monospace", size=9.5)
