"""Bromiley and Thacker's two figures, for the bound and for the noise covariance."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS, Study

_STYLES = {
    "measured": {"color": "black", "marker": "o"},
    "bound": {"color": "#d55e00", "marker": "^"},
    "noise": {"color": "#0072b2", "marker": "s"},
}
_AXIS_MARKERS = "o^s"


def draw_deviations(study: Study) -> Figure:
    """Fig. 1: each parameter's standard deviation against the added noise, with least-squares lines."""
    figure = Figure(figsize=(11, 0.6 + 2.8 * len(study.groups)), dpi=100, layout="constrained")
    axes = figure.subplots(len(study.groups), 3, sharex=True, sharey="row")
    ends = np.array([0, study.noise_levels.max()])
    for kind, style in _STYLES.items():
        for panel, values, fit in zip(
            axes.flat, study.deviations(kind).T, study.linear_fits(kind).T, strict=True
        ):
            panel.plot(study.noise_levels, values, linestyle="", markersize=4, label=kind, **style)
            panel.plot(ends, np.polyval(fit, ends), color=style["color"], linewidth=1)
    for panel, name in zip(axes.flat, study.parameter_names, strict=True):
        panel.set_title(name)
    for panel, unit in zip(axes[:, 0], study.parameter_units[::3], strict=True):
        panel.set_ylabel(_with_unit("Standard deviation", unit))
        panel.set_ylim(bottom=0)
    figure.supxlabel("Added noise (% of the intensity range)", size="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def draw_agreement(study: Study) -> Figure:
    """Fig. 2: Bland-Altman plots with 95% limits, each titled with its paired t-test (Table 1)."""
    figure = Figure(figsize=(4 * len(study.groups), 7), dpi=100, layout="constrained")
    axes = figure.subplots(len(PREDICTED_KINDS), len(study.groups))
    for row, kind in zip(axes, PREDICTED_KINDS, strict=True):
        probabilities = study.t_tests(kind)
        for panel, (group, columns) in zip(row, study.groups.items(), strict=True):
            agreement, unit = study.agreement(kind, group), study.parameter_units[columns.start]
            for means, differences, marker in zip(
                agreement.means.T, agreement.differences.T, _AXIS_MARKERS, strict=True
            ):
                panel.plot(means, differences, marker, markersize=4, color=_STYLES[kind]["color"])
            panel.axhline(0, color="0.8", linewidth=1, zorder=0)
            panel.axhline(agreement.bias, color="black", linewidth=1)
            for limit in agreement.limits:
                panel.axhline(limit, color="black", linewidth=1, linestyle="--")
            panel.locator_params(axis="x", nbins=4)
            panel.set(
                title=f"{kind}, {group}: p = {probabilities[group]:.2g}",
                xlabel=_with_unit("Mean of the two deviations", unit),
                ylabel=_with_unit("Measured minus predicted", unit),
            )
    handles = [Line2D([], [], color="0.4", marker=marker, linestyle="") for marker in _AXIS_MARKERS]
    handles += [Line2D([], [], color="black", linewidth=1, linestyle=style) for style in ("-", "--")]
    figure.legend(handles, ["x", "y", "z", "mean", "95% limits"], loc="outside upper center", ncols=5)
    return figure


def _with_unit(quantity: str, unit: str) -> str:
    return f"{quantity} ({unit})" if unit else quantity
