"""Point lists for targets and landmarks, empty or from a file."""

from typing import Any

from ImagePoseLib.files.points import Points
from ImagePoseLib.runtime.limits import require_within
from ImagePoseLib.scene.nodes import Node, add_node

_MOST_POINTS = 1000  # beyond this Slicer's views crawl
# None is green or magenta, which the fusion has.
TARGET_COLOUR = (1.0, 1.0, 0.0)
_STYLES = {
    "targets": ("Targets", "Target ", TARGET_COLOUR),
    "fixed_landmarks": ("Fixed landmarks", "F", (0.0, 0.9, 1.0)),
    "moving_landmarks": ("Moving landmarks", "M", (1.0, 0.45, 0.0)),
}


def add_point_list(scene: Any, role: str, points: Points | None = None) -> Node:
    if points is not None:
        require_within("points", [len(points.ras)], _MOST_POINTS, "Use the command line for so many.")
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
