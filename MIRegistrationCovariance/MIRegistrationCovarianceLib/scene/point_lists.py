"""Point lists for targets and landmarks, empty or from a file."""

from typing import Any

from ImagePoseLib.files.points import Points
from ImagePoseLib.scene.nodes import Node, add_node

_STYLES = {
    "targets": ("Targets", "Target ", (1.0, 0.35, 0.9)),
    "fixed_landmarks": ("Fixed landmarks", "F", (0.3, 1.0, 0.4)),
    "moving_landmarks": ("Moving landmarks", "M", (1.0, 0.65, 0.1)),
}


def add_point_list(scene: Any, role: str, points: Points | None = None) -> Node:
    name, prefix, colour = _STYLES[role]
    node = add_node(scene, "vtkMRMLMarkupsFiducialNode", name)
    node.SetControlPointLabelFormat(f"{prefix}%d")
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(colour)
    display.SetGlyphScale(1.5)  # small, so as not to hide the ellipsoid around it
    display.SetTextScale(3.5)
    if points is not None:
        modifying = node.StartModify()
        for label, position in zip(points.labels, points.ras, strict=True):
            node.AddControlPoint(*map(float, position), label)
        node.EndModify(modifying)
    return node
