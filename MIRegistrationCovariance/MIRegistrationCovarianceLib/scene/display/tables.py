"""A result's figures as table nodes, which Slicer can save as CSV."""

from typing import NamedTuple

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.markups import labels_from_node
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.tables import fill_table
from MIRegistrationCovarianceLib.files.results import largest_shift
from MIRegistrationCovarianceLib.result import Registration

TABLE_ROLES = _PARAMETERS, _CORRELATIONS, _TARGETS, _LANDMARKS = (
    "parameterTable",
    "correlationTable",
    "targetTable",
    "landmarkTable",
)


class ErrorRow(NamedTuple):
    """Lengths are mm. The shift is NaN where it was not measured."""

    name: str
    position: Array
    shift: float
    expected: float
    error_95: float


def correlations(result: Registration, kind: str = "total") -> Array:
    deviations = np.sqrt(result.covariance[kind].diagonal()).clip(1e-150)
    return result.covariance[kind] / np.outer(deviations, deviations)


def error_rows(result: Registration) -> list[ErrorRow]:
    """One for each target, then one for the worst of each structure. None if the pose is not settled."""
    if not result.best_fit_reliable:
        return []
    rows = []
    if (points := result.chosen_targets) is not None:
        names = result.target_names or [""] * len(points)
        shifts = np.linalg.norm(result.local_shift(points), axis=1)
        figures = zip(
            names, points, shifts, result.expected_error(points), result.error_95(points), strict=True
        )
        rows = [ErrorRow(name or str(number), *rest) for number, (name, *rest) in enumerate(figures, 1)]
    for name, points in result.structures.items():
        errors = result.expected_error(points).max(), result.error_95(points).max()
        rows.append(ErrorRow(name, points.mean(axis=0), largest_shift(result, points), *errors))
    return rows


def landmark_labels(transform: Node, result: Registration) -> list[str]:
    """Numbers, if the list has lost points since the result was judged."""
    node, count = transform.GetNodeReference("fixed_landmarks"), len(result.landmark_errors)
    labels = labels_from_node(node)[:count] if node else []
    return labels if len(labels) == count else [str(number + 1) for number in range(count)]


def fill_parameter_tables(transform: Node, result: Registration, kind: str) -> None:
    names = result.parameter_names
    columns = {
        "Parameter": names,
        "Value": result.parameters,
        f"Standard deviation ({kind})": result.deviations(kind),
        "Unit": result.parameter_units,
    }
    fill_table(_table(transform, _PARAMETERS, "Registration parameters"), columns)
    columns = {f"Correlation ({kind})": names, **dict(zip(names, correlations(result, kind), strict=True))}
    fill_table(_table(transform, _CORRELATIONS, "Parameter correlations"), columns)


def fill_point_tables(transform: Node, result: Registration) -> None:
    if not (rows := error_rows(result)):
        remove_owned(transform, _TARGETS)
    else:
        columns: dict[str, object] = {
            "Target": [row.name for row in rows],
            "Expected error (mm)": [row.expected for row in rows],
            "95% error (mm)": [row.error_95 for row in rows],
            "Local shift (mm)": [row.shift for row in rows],
        }
        fill_table(_table(transform, _TARGETS, "Errors at targets"), columns)
    if result.landmarks is None:
        remove_owned(transform, _LANDMARKS)
    else:
        columns = {
            "Landmark": landmark_labels(transform, result),
            "Measured error (mm)": result.landmark_errors,
            "Predicted 95% error (mm)": result.predicted_landmark_errors,
        }
        fill_table(_table(transform, _LANDMARKS, "Errors at landmarks"), columns)


def _table(transform: Node, role: str, name: str) -> Node:
    return owned_node(transform, role, "vtkMRMLTableNode", name)
