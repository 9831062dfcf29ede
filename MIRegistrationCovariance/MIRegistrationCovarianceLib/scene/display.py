"""The nodes that show a result's errors. All can be drawn again from the stored result."""

import numpy as np

from ImagePoseLib.scene.colours import ERROR_COLOURS_ROLE, colour_legend, error_colours
from ImagePoseLib.scene.nodes import Node, owned_node, remove_owned
from ImagePoseLib.scene.volumes import update_volume_node
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene import ellipsoids, tables
from MIRegistrationCovarianceLib.scene.error_map import (
    ERROR_MAP_ROLE,
    error_volume,
    expected_error,
    shown_covariance,
)
from MIRegistrationCovarianceLib.scene.motion import remove_motion
from MIRegistrationCovarianceLib.scene.study_charts import STUDY_ROLES

GRID_ROLE, TARGETS_ROLE = "gridEllipsoids", "targetEllipsoids"
_LEGEND_TITLES = {"total": "Expected\nerror (mm)", "noise": "Scatter\n(mm)", "bound": "Bound\n(mm)"}
_TARGET_COLOUR = (1.0, 0.35, 0.9)


def draw_errors(
    transform: Node, result: Registration, kind: str = "total", magnification: float = 0.0
) -> float:
    """Draw the ellipsoids, the map and the tables. Returns the magnification, which 0 chooses."""
    points = ellipsoids.grid_points(result)
    covariances = shown_covariance(result, points, kind)
    magnification = magnification or ellipsoids.fitting_magnification(result, covariances)
    errors = expected_error(result, np.vstack([points, result.overlap_points]), kind)
    low, high = _colour_range(errors.min(), errors.max())
    label_format = f"%.{max(1, 2 - int(np.floor(np.log10(high))))}f"
    colours = error_colours(transform)

    grid = _model(transform, GRID_ROLE, "95% ellipsoids", magnification)
    grid.SetAndObservePolyData(ellipsoids.ellipsoid_mesh(points, covariances, magnification))
    display = grid.GetDisplayNode()
    modifying = display.StartModify()
    display.SetAndObserveColorNodeID(colours.GetID())
    display.SetActiveScalarName(ellipsoids.ERROR_ARRAY)
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(low, high)
    display.SetScalarVisibility(True)
    display.EndModify(modifying)
    legend = colour_legend(grid, _LEGEND_TITLES[kind], label_format)
    legend.SetVisibility2D(False)

    error_map = owned_node(transform, ERROR_MAP_ROLE, "vtkMRMLScalarVolumeNode", "Expected error (mm)")
    update_volume_node(error_map, error_volume(result, kind))
    display = error_map.GetDisplayNode()
    display.SetAndObserveColorNodeID(colours.GetID())
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(low, high)
    colour_legend(error_map, _LEGEND_TITLES[kind], label_format).SetVisibility3D(False)

    tables.fill_parameter_tables(transform, result, kind)
    draw_targets(transform, result, kind, magnification)
    return magnification


def draw_targets(transform: Node, result: Registration, kind: str, magnification: float) -> None:
    """The part that follows the targets and landmarks; quick enough to call while one is dragged."""
    tables.fill_point_tables(transform, result)
    if result.chosen_targets is None:
        remove_owned(transform, TARGETS_ROLE)
        return
    covariances = shown_covariance(result, result.chosen_targets, kind)
    model = _model(transform, TARGETS_ROLE, "95% ellipsoids at targets", magnification)
    model.SetAndObservePolyData(ellipsoids.ellipsoid_mesh(result.chosen_targets, covariances, magnification))
    model.GetDisplayNode().SetColor(_TARGET_COLOUR)


def remove_displays(transform: Node) -> None:
    remove_extras(transform)
    remove_owned(transform, GRID_ROLE, TARGETS_ROLE, ERROR_MAP_ROLE, ERROR_COLOURS_ROLE, *tables.TABLE_ROLES)


def redraw_if_drawn(transform: Node, result: Registration) -> None:
    """After a new registration, so that nothing goes on showing the old one."""
    remove_extras(transform)
    if transform.GetNodeReference(GRID_ROLE) or transform.GetNodeReference(ERROR_MAP_ROLE):
        draw_errors(transform, result)


def remove_extras(transform: Node) -> None:
    remove_motion(transform)
    remove_owned(transform, *STUDY_ROLES)


def _colour_range(low: float, high: float) -> tuple[float, float]:
    """Wide enough that an error which hardly varies does not run from blue to red."""
    high = max(high, 1e-6)
    return min(low, high / 2), high


def _model(transform: Node, role: str, name: str, magnification: float) -> Node:
    model = owned_node(transform, role, "vtkMRMLModelNode", name)
    model.SetName(f"{name} (x{magnification:g})")  # for anyone who opens the scene without this extension
    if model.GetDisplayNode() is None:
        model.SetSelectable(False)  # or points would be placed on it
        model.CreateDefaultDisplayNodes()
        model.GetDisplayNode().SetVisibility2D(True)
        model.GetDisplayNode().SetSliceIntersectionThickness(2)
        model.GetDisplayNode().SetAmbient(0.3)
    return model
