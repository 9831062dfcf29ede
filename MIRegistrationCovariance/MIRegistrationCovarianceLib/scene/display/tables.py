"""A result's figures as table nodes, which Slicer can save as CSV."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.markups import labels_from_node
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.tables import fill_table
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.display.error_map import expected_error

TABLE_ROLES = _PARAMETERS, _CORRELATIONS, _TARGETS, _LANDMARKS = (
    "parameterTable",
    "correlationTable",
    "targetTable",
    "landmarkTable",
)


def correlations(result: Registration, kind: str = "total") -> Array:
    deviations = result.deviations(kind).clip(1e-150)
    return result.covariance[kind] / np.outer(deviations, deviations)


def point_labels(transform: Node, role: str, count: int) -> list[str]:
    """Of the result's "targets" or "fixed_landmarks"; numbers if the list has changed since."""
    node = transform.GetNodeReference(role)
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
    targets = result.chosen_targets
    if targets is None or not result.findings.reliable:
        remove_owned(transform, _TARGETS)
    else:
        columns = {
            "Target": point_labels(transform, "targets", len(targets)),
            "Expected error (mm)": expected_error(result, targets),
            "95% error (mm)": result.error_95(targets),
        }
        fill_table(_table(transform, _TARGETS, "Errors at targets"), columns)
    if result.landmarks is None:
        remove_owned(transform, _LANDMARKS)
    else:
        columns = {
            "Landmark": point_labels(transform, "fixed_landmarks", len(result.landmark_errors)),
            "Measured error (mm)": result.landmark_errors,
            "Predicted 95% error (mm)": result.predicted_landmark_errors,
        }
        fill_table(_table(transform, _LANDMARKS, "Errors at landmarks"), columns)


def _table(transform: Node, role: str, name: str) -> Node:
    return owned_node(transform, role, "vtkMRMLTableNode", name)
