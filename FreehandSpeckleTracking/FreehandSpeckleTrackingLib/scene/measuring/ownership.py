"""A line or a segment holds only for the reconstruction that it was drawn on.

Each is marked with that reconstruction's `geometry`. When the volume is made again, lines move with the
anatomy. Segments keep their mark and so are out of date, since resampling would alter the user's drawing.
"""

import json
from contextlib import suppress
from typing import Any

import numpy as np
from vtk import reference

from FreehandSpeckleTrackingLib.geometry.point_transfer import transfer_point
from FreehandSpeckleTrackingLib.scene.playback import MOVING_FRAME
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import Node, nodes_of_class
from ImagePoseLib.scene.segments import segment_mask

LINE, SEGMENTATION = "vtkMRMLMarkupsLineNode", "vtkMRMLSegmentationNode"
_OWNER = "drawnOn"  # role of a line's or a segmentation's reference to the volume
_MARK = "ImagePose.DrawnOn"  # a line's attribute, and a segment's tag
_HIDDEN = "ImagePose.HiddenWithItsSweep"
_UNMOVED = 0.01  # mm; more than saving a scene rounds away


def owner_of(node: Node) -> Node:
    return node.GetNodeReference(_OWNER)


def owned_by(volume: Node, class_name: str) -> list[Node]:
    return [node for node in nodes_of_class(volume.GetScene(), class_name) if owner_of(node) is volume]


def claim(result: SweepResult, node: Node) -> None:
    """Make a line or a segmentation the result's, unless it was drawn on another reconstruction."""
    if node.IsA(LINE):
        if line_is_out_of_date(result, node):
            return
        _mark_line(node, result.geometry)
    elif owner_of(node) is not None:
        return
    if owner_of(node) is not result.volume:
        node.SetNodeReferenceID(_OWNER, result.volume.GetID())


def claim_segment(result: SweepResult, segmentation: Node, segment: str) -> None:
    claim(result, segmentation)
    if not segment_is_out_of_date(result, segmentation, segment):
        segmentation.GetSegmentation().GetSegment(segment).SetTag(_MARK, result.geometry)


def claim_drawn(result: SweepResult) -> None:
    """Claim whatever was drawn on the volume, with any of Slicer's tools."""
    volume = result.volume
    images = {volume, volume.GetNodeReference(MOVING_FRAME)} - {None}
    for node in _measurable(volume.GetScene()):
        if owner_of(node) is volume or (owner_of(node) is None and images & _images_under(node)):
            claim(result, node)


def line_is_out_of_date(result: SweepResult, line: Node) -> bool:
    """Whether an end still lies where it was put on another reconstruction."""
    mark = json.loads(line.GetAttribute(_MARK) or "null")
    if mark is None or mark["geometry"] == result.geometry:
        return False
    gaps = points_from_node(line)[:, None] - np.reshape(mark["ends"], (-1, 3))
    return bool((np.linalg.norm(gaps, axis=2) < _UNMOVED).any())


def segment_is_out_of_date(result: SweepResult, segmentation: Node, segment: str) -> bool:
    geometry, owner = _tag(segmentation, segment), owner_of(segmentation)
    if not geometry and owner not in (None, result.volume):
        try:
            geometry = SweepResult(owner).geometry
        except InputError:
            return True
    return geometry not in ("", result.geometry)


def mark_before_replacing(result: SweepResult) -> None:
    """Call it before the volume is made again, while it is known what was drawn on it.

    What merely lies in the volume, as a script may leave it, is marked too but is not claimed.
    """
    claim_drawn(result)
    geometry = result.geometry
    for node in _measurable(result.volume.GetScene()):
        stray = owner_of(node) is None and not _images_under(node) and _overlap(node, result.volume)
        if node.IsA(LINE):
            if stray and not line_is_out_of_date(result, node):
                _mark_line(node, geometry)
        elif stray or owner_of(node) is result.volume:
            for segment in node.GetSegmentation().GetSegmentIDs():
                with suppress(InputError):  # an empty segment may yet be drawn on the next volume
                    if not _tag(node, segment) and segment_mask(node, segment):
                        node.GetSegmentation().GetSegment(segment).SetTag(_MARK, geometry)


def mark_before_deleting(result: SweepResult) -> None:
    """Its measurements stay in the scene, hidden, and out of date for any other reconstruction."""
    mark_before_replacing(result)
    for node in _measurable(result.volume.GetScene()):
        if owner_of(node) is result.volume:
            node.SetDisplayVisibility(False)


def follow_anatomy(old: SweepResult, new: SweepResult, *, move_lines: bool) -> None:
    """After a volume was made again: move its lines to the same anatomy, and hide out-of-date segments.

    `move_lines` says that both results are of the same pictures.
    """
    matrices = old.pixel_to_world_beside(new) if move_lines and old.geometry != new.geometry else None
    if matrices is not None:
        for line in owned_by(new.volume, LINE):
            ends = [transfer_point(end, *matrices) for end in points_from_node(line)]
            if len(ends) == 2 and not line_is_out_of_date(old, line) and all(end is not None for end in ends):
                for index, end in enumerate(ends):
                    line.SetNthControlPointPositionWorld(index, end)
                _mark_line(line, new.geometry)
    for node in owned_by(new.volume, SEGMENTATION):
        for segment in node.GetSegmentation().GetSegmentIDs() if node.GetDisplayNode() else ():
            was, now = (segment_is_out_of_date(result, node, segment) for result in (old, new))
            if was != now:
                node.GetDisplayNode().SetSegmentVisibility(segment, was)


def show_only_those_of(scene: Any, volume: Node) -> None:
    """Hide the measurements of other volumes than this one. What the user has hidden or shown stays so."""
    for node in _measurable(scene):
        owner, hidden = owner_of(node), node.GetAttribute(_HIDDEN)
        if owner is volume and volume is not None and hidden:
            node.RemoveAttribute(_HIDDEN)
            node.SetDisplayVisibility(True)
        elif owner not in (None, volume) and not hidden and node.GetDisplayVisibility():
            node.SetAttribute(_HIDDEN, "true")
            node.SetDisplayVisibility(False)


def _measurable(scene: Any) -> list[Node]:
    return nodes_of_class(scene, LINE) + nodes_of_class(scene, SEGMENTATION)


def _images_under(node: Node) -> set[Node]:
    """The volumes that Slicer noted while the node was drawn."""
    if node.IsA(SEGMENTATION):
        return {node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())} - {None}
    names = map(node.GetNthControlPointAssociatedNodeID, range(node.GetNumberOfControlPoints()))
    return {node.GetScene().GetNodeByID(name) for name in names if name} - {None}


def _overlap(first: Node, second: Node) -> bool:
    one, other = np.zeros(6), np.zeros(6)
    first.GetRASBounds(one)
    second.GetRASBounds(other)
    return bool((np.maximum(one[::2], other[::2]) <= np.minimum(one[1::2], other[1::2])).all())


def _mark_line(line: Node, geometry: str) -> None:
    mark = json.dumps({"geometry": geometry, "ends": points_from_node(line).round(4).tolist()})
    if line.GetAttribute(_MARK) != mark:
        line.SetAttribute(_MARK, mark)


def _tag(segmentation: Node, segment: str) -> str:
    value = reference("")
    segmentation.GetSegmentation().GetSegment(segment).GetTag(_MARK, value)
    return str(value)
