"""One callback for any edit to a changing set of nodes."""

from collections.abc import Callable, Iterable
from typing import Any

import slicer
import vtk

_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)


class NodeWatcher:
    def __init__(self, changed: Callable[..., None]) -> None:
        self._changed = changed
        self._tags: dict[Any, list[int]] = {}

    def watch(self, nodes: Iterable[Any]) -> None:
        wanted = {node for node in nodes if node is not None}
        for node in self._tags.keys() - wanted:
            for tag in self._tags.pop(node):
                node.RemoveObserver(tag)
        for node in wanted - self._tags.keys():
            self._tags[node] = [node.AddObserver(event, self._changed) for event in _EVENTS]
