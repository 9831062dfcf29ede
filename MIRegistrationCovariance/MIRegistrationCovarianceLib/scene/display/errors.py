"""The nodes that show a result's errors. All can be drawn again from the stored result."""

import numpy as np

from ImagePoseLib.scene.colours import ERROR_COLOURS_ROLE, colour_legend, error_colours
from ImagePoseLib.scene.nodes import Node, owned_node, referenced_nodes, remove_owned
from ImagePoseLib.scene.volumes import update_volume_node
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.display import ellipsoids, tables
from MIRegistrationCovarianceLib.scene.display.error_map import ERROR_MAP_ROLE, error_volume
from MIRegistrationCovarianceLib.scene.display.least_certain_motion import remove_motion
from MIRegistrationCovarianceLib.scene.display.study_charts import STUDY_ROLES
from MIRegistrationCovarianceLib.scene.point_lists import TARGET_COLOUR

GRID_ROLE, TARGETS_ROLE = "gridEllipsoids", "targetEllipsoids"
_LEGEND_TITLES = {"total": "Expected\nerror (mm)", "noise": "Scatter\n(mm)", "bound": "Bound\n(mm)"}
_GREY = (0.7, 0.7, 0.7)


def draw_errors(
    transform: Node,
    result: Registration,
    kind: str = "total",
    magnification: float = 0.0,
    *,
    with_grid: bool = False,
) -> float:
    """Draw the ellipsoids, the map and the tables. Returns the magnification, which 0 chooses.

    If the scans do not settle the pose, the ellipsoids are grey and nothing gives an error in millimetres.
    """
    points = ellipsoids.grid_points(result)
    magnification = magnification or ellipsoids.fitting_magnification(result, kind)
    errors = result.expected_error(np.vstack([points, result.overlap_points]), kind)
    errors = errors[np.isfinite(errors)]
    high = max(1.05 * errors.max(initial=0), 1e-6)
    scale = (errors.min(initial=high / 2), high)  # an error that hardly varies must not run from blue to red

    grid = _model(transform, GRID_ROLE, "95% ellipsoids", magnification)
    grid.SetAndObservePolyData(ellipsoids.error_ellipsoids(result, points, kind, magnification))
    display = grid.GetDisplayNode()
    modifying = display.StartModify()
    display.SetColor(_GREY)
    display.SetAndObserveColorNodeID(error_colours(transform).GetID())
    display.SetActiveScalarName(ellipsoids.ERROR_ARRAY)
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(*scale)
    display.SetScalarVisibility(result.best_fit_reliable)
    display.EndModify(modifying)
    _legend(grid, kind, high).SetVisibility2D(False)
    show_grid(transform, with_grid)

    if result.best_fit_reliable:
        _draw_map(transform, result, kind, scale)
    else:
        remove_owned(transform, ERROR_MAP_ROLE)
    tables.fill_parameter_tables(transform, result, kind)
    draw_targets(transform, result, kind, magnification)
    return magnification


def draw_targets(transform: Node, result: Registration, kind: str, magnification: float) -> None:
    """The part that follows the targets and landmarks; quick enough to call while one is dragged."""
    tables.fill_point_tables(transform, result)
    if result.chosen_targets is None:
        remove_owned(transform, TARGETS_ROLE)
        return
    model = _model(transform, TARGETS_ROLE, "95% ellipsoids at targets", magnification)
    model.SetAndObservePolyData(
        ellipsoids.error_ellipsoids(result, result.chosen_targets, kind, magnification)
    )
    model.GetDisplayNode().SetColor(TARGET_COLOUR)


def show_grid(transform: Node, shown: bool) -> None:
    if grid := transform.GetNodeReference(GRID_ROLE):
        surface, *legends = referenced_nodes(grid, "display")
        surface.SetVisibility(shown)
        for legend in legends:
            legend.SetVisibility(shown and surface.GetScalarVisibility())


def remove_displays(transform: Node) -> None:
    _remove_extras(transform)
    remove_owned(transform, GRID_ROLE, TARGETS_ROLE, ERROR_MAP_ROLE, ERROR_COLOURS_ROLE, *tables.TABLE_ROLES)


def redraw_if_drawn(transform: Node, result: Registration) -> None:
    """After a new registration, so that nothing goes on showing the old one."""
    _remove_extras(transform)
    grid = transform.GetNodeReference(GRID_ROLE)
    if grid or transform.GetNodeReference(ERROR_MAP_ROLE):
        draw_errors(transform, result, with_grid=bool(grid and grid.GetDisplayNode().GetVisibility()))


def _remove_extras(transform: Node) -> None:
    remove_motion(transform)
    remove_owned(transform, *STUDY_ROLES)


def _draw_map(transform: Node, result: Registration, kind: str, scale: tuple[float, float]) -> None:
    node = owned_node(transform, ERROR_MAP_ROLE, "vtkMRMLScalarVolumeNode", "Expected error (mm)")
    update_volume_node(node, error_volume(result, kind))
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID(error_colours(transform).GetID())
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*scale)
    display.SetThreshold(0, np.finfo(np.float32).max)  # hides only what is not determined
    display.SetApplyThreshold(True)
    _legend(node, kind, scale[1]).SetVisibility3D(False)


def _legend(node: Node, kind: str, highest: float) -> Node:
    decimals = max(0, 1 - int(np.floor(np.log10(highest))))
    return colour_legend(node, _LEGEND_TITLES[kind], f"%.{decimals}f")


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
