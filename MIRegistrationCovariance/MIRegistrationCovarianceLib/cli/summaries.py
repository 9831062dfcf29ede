"""Results in a few lines, for the terminal and for a batch's table."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ImagePoseLib.cli.terminal import Outcome
from ImagePoseLib.formatting import length, with_deviation
from MIRegistrationCovarianceLib.files.inputs import Checks, Pair
from MIRegistrationCovarianceLib.files.results import largest_shift
from MIRegistrationCovarianceLib.result import Registration

if TYPE_CHECKING:
    from MIRegistrationCovarianceLib.validation.result import Study

_MOST_LISTED = 10


def outcome(result: Registration, checks: Checks, notes: Sequence[str]) -> Outcome:
    imprecise = result.grade == "imprecise"
    lines = [] if imprecise else [result.error_in_words]
    if not result.best_fit_reliable:
        lines = ["The images do not settle the pose, so the true error may exceed every figure below."]
    lines.append(f"Shift: {result.shift_in_words.rstrip('.')}.")
    if result.correction_in_words and result.best_fit_reliable:
        lines.append(f"Correction that would fit best: {result.correction_in_words.rstrip('.')}.")
    rows = zip(result.parameters, result.deviations(), result.parameter_units, strict=True)
    lines.append("Parameters, with one standard deviation:")
    lines += [
        f"  {name} {with_deviation(*row)}" for name, row in zip(result.parameter_names, rows, strict=True)
    ]
    lines += [*_check_lines(result, checks), *notes]
    caution = result.error_in_words if imprecise else ""
    return Outcome(result.verdict, tuple(map(_printable, lines)), _key_figures(result), _printable(caution))


def file_notes(options: Namespace, result: Registration, pair: Pair) -> list[str]:
    notes = []
    if options.resample is None and not result.assessed and not result.verdict.reliable:
        notes.append("No volume was resampled with this result. --resample writes one, marked as unreliable.")
    if options.dicom:
        from ImagePoseLib.files.dicom.spatial_registration import SHARED_FRAME, share_a_frame

        notes += [SHARED_FRAME] * share_a_frame(pair.fixed.headers, pair.moving.headers)
    return notes


def study_lines(study: "Study") -> list[str]:
    settings, dominant = study.settings, study.added_noise_dominates
    lines = [
        f"{settings.trials} registrations at each of {settings.levels} levels of added noise.",
        "Probability of agreement with the measured deviations (paired t-test):",
        " " * 8 + "".join(f"{group:>13}" for group in (*study.groups, "all")),
    ]
    for kind in study.predicted:
        lines.append(f"  {kind:6}" + "".join(f"{value:13.3g}" for value in study.t_tests(kind).values()))
    if not dominant.any():
        return [*lines, study.conclusion]
    lines.append(f"Predicted over measured deviation, where added noise dominates ({dominant.sum()} levels):")
    for kind in study.predicted:
        ratios = study.ratios(kind)[dominant].mean(axis=0)
        lines.append(f"  {kind:6} {ratios.min():.2f} to {ratios.max():.2f} across the parameters")
    return [*lines, study.conclusion]


def _check_lines(result: Registration, checks: Checks) -> list[str]:
    lines = []
    if checks.targets:
        points = checks.targets.ras
        figures = zip(
            result.error_95(points), np.linalg.norm(result.local_shift(points), axis=1), strict=True
        )
        lines += _listed("Target", checks.targets.labels, [_bound_and_shift(*each) for each in figures])
    texts = [
        _bound_and_shift(largest, largest_shift(result, result.structures[name]), "up to ")
        for name, (_, largest) in result.structure_errors.items()
    ]
    lines += _listed("Structure", list(result.structures), texts)
    if checks.landmarks:
        pairs = zip(result.landmark_errors, result.predicted_landmark_errors, strict=True)
        texts = [f"{length(measured)} apart; predicted {_within(limit)}" for measured, limit in pairs]
        lines += _listed("Landmark", checks.landmarks[0].labels, texts)
    return lines


def _within(error: float) -> str:
    return f"within {length(error)} (95%)" if np.isfinite(error) else f"error {length(error)}"


def _bound_and_shift(error: float, shift: float, qualifier: str = "") -> str:
    return (
        f"{_within(error)}; local shift {qualifier + length(shift) if np.isfinite(shift) else 'not measured'}"
    )


def _key_figures(result: Registration) -> dict[str, float | int | str]:
    held = [*result.structures.values(), *([] if result.chosen_targets is None else [result.chosen_targets])]
    points = np.vstack(held or [result.overlap_points])
    figures = {
        "largest_error_95_mm": result.error_95(points).max(),
        "largest_local_shift_mm": largest_shift(result, points),
        "largest_landmark_error_mm": result.landmark_errors.max() if result.landmarks else np.nan,
        "overlap": result.overlap,
        **dict(zip(result.parameter_names, result.parameters, strict=True)),
        **{f"sd_{name}": sd for name, sd in zip(result.parameter_names, result.deviations(), strict=True)},
    }
    row: dict[str, float | int | str] = {name: float(f"{value:.6g}") for name, value in figures.items()}
    return row | ({"correction": result.correction_in_words} if result.correction_in_words else {})


def _listed(kind: str, labels: Sequence[str], texts: list[str]) -> list[str]:
    shown = enumerate(zip(labels[:_MOST_LISTED], texts, strict=False), 1)
    lines = [f"""{kind} {f'"{label}"' if label else number}: {text}""" for number, (label, text) in shown]
    if len(texts) > len(lines):
        lines.append(f"... and {len(texts) - len(lines)} more in the table.")
    return lines


def _printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(filter(str.isprintable, text))
