"""Results in a few lines, for the terminal and for a batch's table."""

import numpy as np

from MIRegistrationCovarianceLib.files.inputs import Checks
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS, Study

_MOST_POINTS_LISTED = 10


def registration_lines(result: Registration, checks: Checks) -> tuple[str, ...]:
    errors = result.error_95(result.overlap_points)
    lines = [
        f"Error over the overlap (95%): typically {np.median(errors):.2f} mm, at most {errors.max():.2f} mm.",
        "Parameters, with one standard deviation:",
        *(f"  {line}" for line in parameter_lines(result)),
    ]
    if checks.targets:
        texts = [f"within {error:.2f} mm (95%)" for error in result.error_95(result.targets)]
        lines += _listed("Target", checks.targets.labels, texts)
    if checks.landmarks:
        pairs = zip(result.landmark_errors, result.predicted_landmark_errors, strict=True)
        texts = [
            f"{measured:.2f} mm apart; predicted within {limit:.2f} mm (95%)" for measured, limit in pairs
        ]
        lines += _listed("Landmark", checks.landmarks[0].labels, texts)
    return tuple(lines)


def parameter_lines(result: Registration) -> list[str]:
    rows = zip(
        result.parameter_names, result.parameters, result.deviations(), result.parameter_units, strict=True
    )
    return [
        f"{name} {value:8.3f} +/- {deviation:.3f} {unit}"
        if unit
        else f"{name} {value:8.4f} +/- {deviation:.4f}"
        for name, value, deviation, unit in rows
    ]


def key_figures(result: Registration) -> dict[str, float | int | str]:
    figures = {
        "largest_error_95_mm": result.error_95(result.targets).max(),
        "largest_landmark_error_mm": result.landmark_errors.max() if result.landmarks else np.nan,
        "overlap": result.overlap,
        **dict(zip(result.parameter_names, result.parameters, strict=True)),
        **{f"sd_{name}": sd for name, sd in zip(result.parameter_names, result.deviations(), strict=True)},
    }
    return {name: float(f"{value:.6g}") for name, value in figures.items()}


def study_lines(study: Study) -> list[str]:
    settings, dominant = study.settings, study.added_noise_dominates
    lines = [
        f"{settings.trials} registrations at each of {settings.levels} levels of added noise.",
        "Probability of agreement with the measured deviations (paired t-test):",
        " " * 8 + "".join(f"{group:>13}" for group in (*study.groups, "all")),
    ]
    for kind in PREDICTED_KINDS:
        lines.append(f"  {kind:6}" + "".join(f"{value:13.3g}" for value in study.t_tests(kind).values()))
    if not dominant.any():
        return [*lines, "The scans' own noise dominates at every level. Raise --largest-noise."]
    lines.append(f"Predicted over measured deviation, where added noise dominates ({dominant.sum()} levels):")
    for kind in PREDICTED_KINDS:
        ratios = study.ratios(kind)[dominant].mean(axis=0)
        lines.append(f"  {kind:6} {ratios.min():.2f} to {ratios.max():.2f} across the parameters")
    return lines


def _listed(kind: str, labels: tuple[str, ...], texts: list[str]) -> list[str]:
    lines = []
    for number, (label, text) in enumerate(zip(labels[:_MOST_POINTS_LISTED], texts, strict=False), 1):
        printable = "".join(filter(str.isprintable, label))
        lines.append(f"{kind} {number}{f' ({printable})' if printable else ''}: {text}")
    if len(texts) > len(lines):
        lines.append(f"... and {len(texts) - len(lines)} more in the table.")
    return lines
