"""A Monte-Carlo study as Bromiley and Thacker's two figures and table, one group of parameters at a time."""

from collections.abc import Iterator

import numpy as np

from ImagePoseLib.scene.nodes import Node, owned_node
from ImagePoseLib.scene.plots import PALETTE, Series, draw_chart
from ImagePoseLib.scene.tables import fill_table
from MIRegistrationCovarianceLib.validation.result import Study

STUDY_ROLES = (*(f"studyChart{number}" for number in range(5)), "studyTable")
_STYLES = {
    "measured": ("Measured", (0.0, 0.0, 0.0), "circle"),
    "noise": ("Repeatability", PALETTE[0], "square"),
    "bound": ("Bound", PALETTE[1], "diamond"),
}


def draw_study(transform: Node, study: Study, group: str = "translation") -> Iterator[Node]:
    """Draws and yields, one by one: the group's three parameters against noise (Fig. 1), Bland-Altman
    plots of its predictions (Fig. 2), and the table of t-tests (Table 1)."""
    roles = iter(STUDY_ROLES)
    columns = range(len(study.parameter_names))[study.groups[group]]
    unit = study.parameter_units[columns[0]]
    in_unit = f" ({unit})" if unit else ""
    for column in columns:
        title = f"{study.parameter_names[column]} against noise"
        series = list(_against_noise(study, column))
        chart = draw_chart(transform, next(roles), title, "Added noise (%)", f"Deviation{in_unit}", series)
        chart.SetXAxisRangeAuto(False)
        chart.SetXAxisRange(0, 1.05 * study.noise_levels[-1])
        chart.SetYAxisRangeAuto(False)
        chart.SetYAxisRange(0, 1.4 * np.hstack([one.y for one in series]).max())  # room for the legend
        yield chart
    for kind in study.predicted:
        axes = (f"Mean of the two{in_unit}", f"Measured - predicted{in_unit}")
        title = f"{_STYLES[kind][0]}: Bland-Altman"
        chart = draw_chart(transform, next(roles), title, *axes, _bland_altman(study, kind, group))
        chart.SetLegendVisibility(False)
        yield chart
    table = owned_node(transform, STUDY_ROLES[-1], "vtkMRMLTableNode", "Monte-Carlo study")
    fill_table(table, _summary(study))
    yield table


def _against_noise(study: Study, column: int) -> Iterator[Series]:
    ends = study.noise_levels[[0, -1]]
    for kind in ("measured", *study.predicted):
        label, colour, marker = _STYLES[kind]
        yield Series(label, study.noise_levels, study.deviations(kind)[:, column], colour, "none", marker)
        yield Series("", ends, np.polyval(study.linear_fits(kind)[:, column], ends), colour, width=1.5)


def _bland_altman(study: Study, kind: str, group: str) -> list[Series]:
    agreement = study.agreement(kind, group)
    label, colour, marker = _STYLES[kind]
    ends = [agreement.means.min(), agreement.means.max()]
    return [
        Series(label, agreement.means.ravel(), agreement.differences.ravel(), colour, "none", marker),
        Series("Bias", ends, [agreement.bias] * 2, colour),
        *(Series("95% limit", ends, [limit] * 2, colour, "dash") for limit in agreement.limits),
    ]


def _summary(study: Study) -> dict[str, list[str]]:
    """The ratio is the median of predicted over measured deviation, over all levels."""
    groups = {**study.groups, "all": slice(None)}
    rows = [(kind, name) for kind in study.predicted for name in groups]
    return {
        "Prediction": [_STYLES[kind][0] for kind, _ in rows],
        "Group": [name for _, name in rows],
        "Ratio": [f"{np.median(study.ratios(kind)[:, groups[name]]):.2f}" for kind, name in rows],
        "t-test p": [f"{study.t_tests(kind)[name]:.2g}" for kind, name in rows],
    }
