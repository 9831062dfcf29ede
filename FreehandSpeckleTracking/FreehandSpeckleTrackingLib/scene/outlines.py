"""Models that outline frames: the image region on a recording, and the frames' path through a volume."""

import numpy as np
from vtk import vtkCellArray, vtkPoints, vtkPolyData
from vtk.util.numpy_support import numpy_to_vtk

from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.colours import colour_legend, error_colours
from ImagePoseLib.scene.nodes import Node, owned_node, referenced_nodes, remove_node

OUTLINES = "outlines"
ERROR_ARRAY = "Expected error (mm)"
_MOST_OUTLINES = 10  # more would hide the volume


def draw_outlines(volume: Node, trajectory: Trajectory, to_world: Array) -> Node:
    """Some frames' outlines, evenly spread along the path and coloured by their expected error."""
    placed = np.flatnonzero(trajectory.placed)
    centres = transform_points(trajectory.poses[placed], in_space(trajectory.outline.mean(axis=0)[None]))
    travel = np.r_[0, np.linalg.norm(np.diff(centres[:, 0], axis=0), axis=1).cumsum()]
    frames = placed[np.unique(np.searchsorted(travel, np.linspace(0, travel[-1], _MOST_OUTLINES)))]
    loops = transform_points(to_world @ trajectory.poses[frames], in_space(trajectory.outline))
    covariances = np.array([trajectory.point_covariance(frame, trajectory.outline) for frame in frames])
    errors = np.sqrt(np.abs(np.trace(covariances, axis1=-2, axis2=-1)))
    mesh = _mesh(loops)
    mesh.SetLines(_cells(np.arange(errors.size).reshape(errors.shape)[:, [*range(errors.shape[1]), 0]]))
    values = numpy_to_vtk(errors.ravel(), deep=True)
    values.SetName(ERROR_ARRAY)
    mesh.GetPointData().SetScalars(values)

    model = owned_node(volume, OUTLINES, "vtkMRMLModelNode", "Frame outlines")
    display = _show_mesh(model, mesh)
    model.SetAndObserveTransformNodeID(None)
    display.SetActiveScalarName(ERROR_ARRAY)
    display.SetAndObserveColorNodeID(error_colours(volume).GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, max(float(errors.max()), 0.01))
    display.ScalarVisibilityOn()
    display.SetLineWidth(2)
    _legend(model)
    return model


def renew_legend(model: Node) -> Node:
    """A view shows only those legends that were made after it was."""
    remove_node(_legend(model))
    return _legend(model)


def _legend(model: Node) -> Node:
    largest = model.GetDisplayNode().GetScalarRange()[1]
    return colour_legend(model, "Error (mm)", "%.1f" if largest > 1 else "%.2f")


def show_outlines(volume: Node, visible: bool, view: Node = None) -> None:
    """Show or hide the outlines with their legend and, if a view is given, keep both to it."""
    model = volume.GetNodeReference(OUTLINES)
    for display in [] if model is None else referenced_nodes(model, "display"):
        display.SetVisibility(visible)
        if view is not None and display.GetViewNodeIDs() != (view.GetID(),):
            display.SetViewNodeIDs([view.GetID()])


def draw_region(model: Node, outline_pixels: Array, first_to_node: Array, last_to_node: Array) -> None:
    """The region as a wall from just before the first frame to just after the last, for slices to cut."""
    corners = in_space(outline_pixels)
    half = np.array([0, 0, 0.5])
    loops = np.stack(
        [transform_points(first_to_node, corners - half), transform_points(last_to_node, corners + half)]
    )
    here = np.arange(len(corners))
    following = np.roll(here, -1)
    mesh = _mesh(loops)
    mesh.SetPolys(_cells(np.stack([here, following, following + len(here), here + len(here)], axis=1)))
    display = _show_mesh(model, mesh)
    display.SetColor(1.0, 0.8, 0.1)
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    display.SetSliceIntersectionThickness(2)


def _show_mesh(model: Node, mesh: vtkPolyData) -> Node:
    model.SetAndObservePolyData(mesh)
    model.SetSelectable(False)  # or points would be placed on it
    model.CreateDefaultDisplayNodes()
    model.GetDisplayNode().LightingOff()
    return model.GetDisplayNode()


def _mesh(loops: Array) -> vtkPolyData:
    points, mesh = vtkPoints(), vtkPolyData()
    points.SetData(numpy_to_vtk(loops.reshape(-1, 3), deep=True))
    mesh.SetPoints(points)
    return mesh


def _cells(corners: Array) -> vtkCellArray:
    cells = vtkCellArray()
    for cell in corners.tolist():
        cells.InsertNextCell(len(cell), cell)
    return cells
