"""Line plots with bands, markers and a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from ImagePoseLib.arrays import Array
from ImagePoseLib.report.drawing import TEXT_SIZE, Picture, blank, write

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
PALE = "#cfe3f0"

_LEFT, _TOP, _RIGHT, _BOTTOM = 66, 24, 14, 42  # pixels around the axes
_FINE = 2  # Pillow does not smooth lines, so they are drawn this much larger and shrunk
_SMALL = TEXT_SIZE - 2
_MARKER_RADIUS = 3


@dataclass(frozen=True)
class Series:
    """A "band" lies between the two rows of `y`, and "spans" shade the x ranges in the rows of `x`."""

    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dots", "band", "spans"] = "line"
    colour: str = BLUE
    label: str = ""


def plot(
    series: Sequence[Series], title: str, x_label: str, y_label: str, size: tuple[int, int] = (400, 300)
) -> Picture:
    """The series in the order given, on axes that hold all their finite values. NaN breaks a line."""
    width, height = size[0] - _LEFT - _RIGHT, size[1] - _TOP - _BOTTOM
    x_range = _limits([each.x for each in series])
    y_range = _limits([each.y for each in series if each.style != "spans"])

    def across(x: ArrayLike) -> Array:
        return (np.asarray(x, float) - x_range[0]) / np.ptp(x_range) * width

    def down(y: ArrayLike) -> Array:
        return (y_range[1] - np.asarray(y, float)) / np.ptp(y_range) * height

    axes = blank(_FINE * width, _FINE * height)
    for each in series:
        _draw(ImageDraw.Draw(axes), _FINE * across(each.x), _FINE * down(each.y), each, axes.height)
    picture = blank(*size)
    picture.paste(axes.reduce(_FINE), (_LEFT, _TOP))
    pen, bottom = ImageDraw.Draw(picture), _TOP + height
    pen.rectangle((_LEFT, _TOP, _LEFT + width, bottom), outline="#444")
    for tick in ticks(*x_range):
        x = _LEFT + float(across(tick))
        pen.line((x, bottom, x, bottom + 3), "#444")
        write(picture, (x, bottom + 5), f"{tick:g}", anchor="ma", size=_SMALL)
    for tick in ticks(*y_range):
        y = _TOP + float(down(tick))
        pen.line((_LEFT - 3, y, _LEFT, y), "#444")
        write(picture, (_LEFT - 5, y), f"{tick:g}", anchor="rm", size=_SMALL)
    write(picture, (_LEFT + width / 2, 4), title, anchor="ma")
    write(picture, (_LEFT + width / 2, size[1] - 4), x_label, anchor="md", size=_SMALL)
    side = blank(height, TEXT_SIZE + 2)
    write(side, (height / 2, 0), y_label, anchor="ma", size=_SMALL)
    picture.paste(side.transpose(Image.Transpose.ROTATE_90), (0, _TOP))
    return picture


def legend(series: Sequence[Series], width: int) -> Picture:
    """One line that names the series that have a label."""
    picture, left = blank(width, TEXT_SIZE + 6), float(_LEFT)
    for label, colour in {each.label: each.colour for each in series if each.label}.items():
        ImageDraw.Draw(picture).rectangle((left, 5, left + 10, 15), colour)
        left += 32 + write(picture, (left + 15, 10), label, anchor="lm", size=_SMALL)
    return picture


def ticks(low: float, high: float, most: int = 6) -> Array:
    """At most this many round numbers from `low` to `high`."""
    steps = 10 ** np.floor(np.log10((high - low) / most)) * np.array([1, 2, 5, 10, 20])
    step = steps[steps > (high - low) / most][0]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0


def _limits(values: Sequence[ArrayLike]) -> tuple[float, float]:
    numbers = np.concatenate([np.ravel(each) for each in values])
    numbers = numbers[np.isfinite(numbers)]
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 1.0)
    margin = 0.04 * (high - low) or 0.5 * max(abs(high), 1)
    return low - margin, high + margin


def _draw(pen: ImageDraw.ImageDraw, x: Array, y: Array, series: Series, height: int) -> None:
    if series.style == "spans":
        for start, stop in x:
            pen.rectangle((start, 0, stop, height), series.colour, outline="white", width=_FINE)
        return
    known = np.flatnonzero(np.isfinite(x + np.atleast_2d(y)).all(axis=0))
    if series.style == "dots":
        for centre in zip(x[known], y[known], strict=True):
            corners = np.add.outer(_FINE * _MARKER_RADIUS * np.array([-1, 1]), centre)
            pen.ellipse(corners.ravel().tolist(), series.colour)
        return
    for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
        if len(run) > 1 and series.style == "band":
            outline = np.c_[np.r_[x[run], x[run[::-1]]], np.r_[y[0, run], y[1, run[::-1]]]]
            pen.polygon(outline.ravel().tolist(), series.colour)
        elif len(run) > 1:
            pen.line(np.c_[x[run], y[run]].ravel().tolist(), series.colour, _FINE + 1)
