"""Bromiley and Thacker's two figures, for the bound and for the noise covariance."""

import numpy as np

from ImagePoseLib.report.drawing import Picture, column, row
from ImagePoseLib.report.plots import BLUE, GREEN, VERMILION, Series, legend, plot
from MIRegistrationCovarianceLib.validation.result import Study

_COLOURS = {"measured": "black", "bound": VERMILION, "noise": BLUE}
_AXIS_COLOURS = {"x": BLUE, "y": VERMILION, "z": GREEN}
_SIZE = (360, 260)
_THOUSANDTHS = 1000  # the paper's unit too


def deviations_picture(study: Study) -> Picture:
    """Fig. 1: each parameter's standard deviation against the added noise, with least-squares lines."""
    ends, plots = np.array([0, study.noise_levels.max()]), []
    for index, (name, unit) in enumerate(zip(study.parameter_names, study.parameter_units, strict=True)):
        series = [Series([0], [0])]  # keeps the origin in view
        for kind in ("measured", *study.predicted):
            fitted = _THOUSANDTHS * np.polyval(study.linear_fits(kind)[:, index], ends)
            values = _THOUSANDTHS * study.deviations(kind)[:, index]
            series.append(Series(ends, fitted, "line", _COLOURS[kind]))
            series.append(Series(study.noise_levels, values, "dots", _COLOURS[kind], kind))
        plots.append(plot(series, name, "added noise (% of the range)", _label("deviation", unit), _SIZE))
    rows = [row(plots[columns]) for columns in study.groups.values()]
    return column([legend(series, rows[0].width), *rows])


def agreement_picture(study: Study) -> Picture:
    """Fig. 2: Bland-Altman plots with 95% limits, each titled with its paired t-test (Table 1)."""
    rows = []
    for kind in study.predicted:
        plots, probabilities = [], study.t_tests(kind)
        for group, columns in study.groups.items():
            agreement, unit = study.agreement(kind, group), study.parameter_units[columns.start]
            means, differences = _THOUSANDTHS * agreement.means, _THOUSANDTHS * agreement.differences
            ends = [means.min(), means.max()]
            series = [
                Series(ends, [_THOUSANDTHS * height] * 2, "line", colour, label)
                for height, colour, label in (
                    (agreement.bias, "black", "mean"),
                    *((limit, "#aaa", "95% limits") for limit in agreement.limits),
                )
            ]
            series += [
                Series(means[:, axis], differences[:, axis], "dots", colour, name)
                for axis, (name, colour) in enumerate(_AXIS_COLOURS.items())
            ]
            labels = _label("mean of the two", unit), _label("measured - predicted", unit)
            plots.append(
                plot(series, f"{kind}, {group}: p = {probabilities[group]:.2g}", *labels, (360, 300))
            )
        rows.append(row(plots))
    return column([legend(series, rows[0].width), *rows])


def _label(quantity: str, unit: str) -> str:
    return f"{quantity} ({f'0.001 {unit}'.strip()})"
