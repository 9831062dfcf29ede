"""The report of a registration: verdict, shifts, errors against the tolerance, and fused pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.formatting import length, with_deviation
from ImagePoseLib.report.drawing import column
from ImagePoseLib.report.page import Figure, Report, Section, Table, settings_table
from ImagePoseLib.rigid import as_affine
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.report.fusion import Fusion, checkerboard, error_strip, outlined, strip
from MIRegistrationCovarianceLib.result import Registration

_HEADLINES = {
    "reliable": "Reliable",
    "imprecise": "Reliable, but imprecise",
    "unreliable": "NOT RELIABLE",
}
_MOTIONS = {"t": "shift along the", "r": "turn about the", "s": "scale along the"}
_AXES = {"x": "right", "y": "anterior", "z": "superior"}
_OVERVIEW_PIXELS, _CLOSE_UP_PIXELS = 260, 200
_CLOSE_UP = 0.35  # of the overview's width
_MOST_CLOSE_UPS = 30


def registration_report(
    result: Registration,
    fixed: Volume,
    moving: Volume,
    *,
    initial: ArrayLike | None = None,
    landmark_names: Sequence[str] = (),
    outlines: Mapping[str, Volume] | None = None,
    identifiers: Mapping[str, str] | None = None,
) -> Report:
    """Lay out a registration, or an assessed alignment, for printing and signing.

    Parameters
    ----------
    result : Registration
        With its targets, structures, landmarks and tolerance.
    fixed, moving : Volume
        The volumes that were registered.
    initial : (4, 4) array_like, optional
        The starting `moving_to_fixed`, for the picture of before. The default is the headers' alignment.
    landmark_names : sequence of str
        One for each landmark pair.
    outlines : mapping of str to Volume, optional
        Masks in the fixed space to outline, by the names of `result.structures`.
    identifiers : mapping of str to str, optional
        Labels and texts to print at the top. Without them the report names no one.

    Returns
    -------
    Report
        Its ``html()`` is the page, and its ``summary()`` one picture.

    Examples
    --------
    >>> from MIRegistrationCovarianceLib import register, samples
    >>> fixed, moving, _ = samples.sample_pair()
    >>> page = registration_report(register(fixed, moving), fixed, moving).html()
    """
    fusion = Fusion.of(fixed, moving, result.settings.ct_window)
    start = np.eye(4) if initial is None else as_affine(initial, "The starting transform")
    names = [name or f"Target {n}" for n, name in enumerate(_padded(result.target_names, result.targets), 1)]
    settings = asdict(result.settings) | {"tolerance": None}
    sections = [
        Section("Result", [*_findings(result), _parameters(result)]),
        Section("Errors", _errors(result, names)),
        Section("Landmark check", _landmarks(result, landmark_names)),
        Section("Fusion", _overview(result, fusion, start)),
        Section("Targets and structures", _close_ups(result, fusion, names, outlines or {})),
        Section("Volumes", [_volumes(fixed, moving)]),
        Section("Settings", [settings_table(settings)]),
    ]
    title = "Assessment of an alignment" if result.assessed else "Rigid registration"
    return Report(title, result.grade, _HEADLINES[result.grade], result.verdict, sections, identifiers)


def _findings(result: Registration) -> list[str]:
    tolerance, correction = result.settings.tolerance, result.correction_in_words
    error = result.error_in_words
    is_a_reason = any(reason.startswith(error.rstrip(".")) for reason in result.verdict.reasons)
    limit = f"The tolerance is {tolerance:g} mm." if tolerance else "No tolerance was set."
    return [
        *([] if is_a_reason else [f"{error} {limit}"]),
        f"Shift of the moving volume: {result.shift_in_words.rstrip('.')}.",
        *([f"Correction that would fit best: {correction.rstrip('.')}."] if correction else []),
    ]


def _parameters(result: Registration) -> Table:
    rows = zip(result.parameters, result.deviations(), result.parameter_units, strict=True)
    names = [f"{name}: {_MOTIONS[name[0]]} {_AXES[name[1]]} axis" for name in result.parameter_names]
    cells = [with_deviation(*row) for row in rows]
    return Table(("Parameter", "Value ± standard deviation"), list(zip(names, cells, strict=True)))


def _errors(result: Registration, names: Sequence[str]) -> list[str | Table]:
    tolerance = result.settings.tolerance
    places = {} if result.chosen_targets is not None or result.structures else {"Overlap": result.targets}
    blocks: list[str | Table] = []

    def table(columns: Sequence[str], rows: list[list[str]], errors: Sequence[float] | Array) -> Table:
        failed = [not np.isfinite(error) or bool(tolerance and error > tolerance) for error in errors]
        if tolerance:
            columns = (*columns, f"Within {tolerance:g} mm")
            rows = [[*row, "NO" if fails else "yes"] for row, fails in zip(rows, failed, strict=True)]
        return Table(columns, rows, np.flatnonzero(failed).tolist())

    if result.chosen_targets is not None:
        points = result.chosen_targets
        errors, shifts = result.error_95(points), np.linalg.norm(result.local_shift(points), axis=1)
        rows = [
            [name, _position(point), length(shift) if np.isfinite(shift) else "not measured", length(error)]
            for name, point, shift, error in zip(names, points, shifts, errors, strict=True)
        ]
        blocks.append(table(("Target", "R, A, S (mm)", "Local shift", "Error (95%)"), rows, errors))
    if regions := {name: result.error_95(points) for name, points in (places | result.structures).items()}:
        rows = [[name, length(np.median(each)), length(each.max())] for name, each in regions.items()]
        largest = [each.max() for each in regions.values()]
        blocks.append(table(("Region", "Median error (95%)", "Largest error (95%)"), rows, largest))
    blocks.append(
        "The error is how far the anatomy at a point may be from its match. The local shift is the mismatch "
        "that was measured around the point. An error that the whole image shares cannot be seen."
    )
    return blocks


def _landmarks(result: Registration, names: Sequence[str]) -> list[Table]:
    if result.landmarks is None:
        return []
    measured, tolerance = result.landmark_errors, result.settings.tolerance
    pairs = _padded(names, measured), measured, result.predicted_landmark_errors, result.independent_landmarks
    rows = [
        [name or f"Pair {n}", length(apart), length(predicted), "yes" if checks else "no: it set the start"]
        for n, (name, apart, predicted, checks) in enumerate(zip(*pairs, strict=True), 1)
    ]
    flagged = np.flatnonzero(measured > (tolerance or np.inf)).tolist()
    return [Table(("Landmark", "Measured distance", "Predicted (95%)", "Independent"), rows, flagged)]


def _overview(result: Registration, fusion: Fusion, start: Array) -> list[Figure]:
    width = _overview_width(result)
    centre = result.overlap_bounds.mean(axis=0) + np.array([0.04 * width, 0, 0])  # the midline shows little
    views = fusion.views(centre, width, _OVERVIEW_PIXELS)
    moved = fusion.moved(views, result.moving_to_fixed)
    if not result.assessed:
        stages = {"Before": fusion.moved(views, start), "After": moved}
    elif result.correction is None:
        stages = {"As assessed": moved}
    else:
        corrected = fusion.moved(views, result.correction @ result.moving_to_fixed)
        stages = {"As assessed": moved, "If corrected": corrected}
    blends = column([strip(views, fusion.blend(views, each), name) for name, each in stages.items()])
    squares = strip(views, checkerboard(views, moved), "Checkerboard")
    figures = [
        Figure(blends, f"The views pass through the middle of the overlap. {fusion.legend}"),
        Figure(squares, "Edges should run on from one square to the next.", in_summary=False),
    ]
    if (errors := error_strip(views, result)) is not None:
        figures.append(Figure(errors, "The error map is drawn over the fixed volume."))
    return figures


def _close_ups(
    result: Registration, fusion: Fusion, names: Sequence[str], outlines: Mapping[str, Volume]
) -> list[str | Figure]:
    places = [(name, points, outlines.get(name)) for name, points in result.structures.items()]
    if result.chosen_targets is not None:
        places += [(name, point[None], None) for name, point in zip(names, result.targets, strict=True)]
    errors = [float(result.error_95(points).max()) for _, points, _ in places]
    blocks: list[str | Figure] = []
    if len(places) > _MOST_CLOSE_UPS:
        blocks.append(f"These are the {_MOST_CLOSE_UPS} of {len(places)} with the largest errors.")
    for index in sorted(np.argsort(np.negative(errors), kind="stable")[:_MOST_CLOSE_UPS]):
        name, points, mask = places[index]
        # A point of the structure, since the middle of a ring or a pair of organs is outside it.
        centre = points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()]
        width = max(_CLOSE_UP * _overview_width(result), 2.2 * np.abs(points - centre).max())
        views = fusion.views(centre, width, _CLOSE_UP_PIXELS)
        colours = fusion.blend(views, fusion.moved(views, result.moving_to_fixed))
        picture = strip(
            views, colours if mask is None else outlined(views, colours, mask), "", cross=mask is None
        )
        blocks.append(Figure(picture, f"{name}. Error (95%): {length(errors[index])}.", in_summary=False))
    return blocks


def _volumes(fixed: Volume, moving: Volume) -> Table:
    rows = [
        (
            name,
            volume.modality or "not stated",
            " × ".join(map(str, volume.size)),
            " × ".join(f"{side:.3g}" for side in volume.spacing),
        )
        for name, volume in (("Fixed", fixed), ("Moving", moving))
    ]
    return Table(("Volume", "Modality", "Voxels", "Voxel size (mm)"), rows)


def _overview_width(result: Registration) -> float:
    return 1.15 * float(np.ptp(result.overlap_bounds, axis=0).max())


def _padded(names: Sequence[str], items: Array) -> Sequence[str]:
    return names or [""] * len(items)


def _position(point: Array) -> str:
    return ", ".join(f"{value:.4g}" for value in point.round(3) + 0.0)
