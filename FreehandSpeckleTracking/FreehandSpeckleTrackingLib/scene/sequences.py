"""Sequence nodes, their indices and their browsers."""

from collections.abc import Iterable, Sequence

import numpy as np
import slicer
from vtk import vtkCollection, vtkMatrix4x4

from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class
from ImagePoseLib.scene.transforms import matrix_to_parent

# Marks a node that this module made to play or show something, so that it is not offered as a sweep.
HELPER = "ImagePose.Helper"
PLAYBACK = "playback"
SHORTEST_INDEX_STEP = 0.002  # a sequence keeps only one of two items whose values are within 0.001
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 0.001, "msec": 0.001}


def synchronized(browser: Node) -> list[Node]:
    found = vtkCollection()
    browser.GetSynchronizedSequenceNodes(found, True)
    return list(found)


def browsers_of(sequence: Node) -> list[Node]:
    """The browsers of a sequence, other than those that play a reconstruction."""
    scene = sequence.GetScene()
    browsers = [] if scene is None else nodes_of_class(scene, "vtkMRMLSequenceBrowserNode")
    return [
        browser
        for browser in browsers
        if browser.IsSynchronizedSequenceNode(sequence, True) and browser.GetAttribute(HELPER) != PLAYBACK
    ]


def browser_showing(proxy: Node) -> Node:
    """The browser that shows a sequence through this node, or None."""
    scene = proxy.GetScene()
    browsers = [] if scene is None else nodes_of_class(scene, "vtkMRMLSequenceBrowserNode")
    return next((browser for browser in browsers if browser.GetSequenceNode(proxy) is not None), None)


def add_browser(*sequences: Node) -> Node:
    """A browser whose master is the first sequence."""
    master = sequences[0]
    browser = add_node(master.GetScene(), "vtkMRMLSequenceBrowserNode", f"{master.GetName()} browser")
    browser.SetAttribute(HELPER, "frames")
    play_together(browser, sequences)
    return browser


def play_together(browser: Node, sequences: Sequence[Node]) -> None:
    modifying = browser.StartModify()
    browser.SetAndObserveMasterSequenceNodeID(sequences[0].GetID())
    for sequence in sequences[1:]:
        browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    seconds = index_seconds(sequences[0], range(sequences[0].GetNumberOfDataNodes()))
    interval = 0.0 if seconds is None else np.ptp(seconds) / len(seconds)
    browser.SetPlaybackRateFps(round(1 / interval, 1) if 0 < interval < 1 else 20)
    browser.SetSelectedItemNumber(0)
    browser.Modified()
    browser.EndModify(modifying)


def index_numbers(values: Iterable[str]) -> Array | None:
    """Index values as numbers; None if they are other text."""
    try:
        numbers = np.array(list(values), dtype=float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def index_seconds(sequence: Node, numbers: range) -> Array | None:
    """The items' times, if the index is a time that runs forwards."""
    values = index_numbers(sequence.GetNthIndexValue(n) for n in numbers)
    unit = _SECONDS.get(sequence.GetIndexUnit().strip().lower())
    return None if values is None or unit is None or (np.diff(values) < 0).any() else values * unit


def sequence_matrices(sequence: Node) -> Array:
    """The (n, 4, 4) matrices of a sequence of linear transforms."""
    items = (sequence.GetNthDataNode(n) for n in range(sequence.GetNumberOfDataNodes()))
    return np.reshape([matrix_to_parent(item) for item in items], (-1, 4, 4))


def holds_transforms(node: Node) -> bool:
    return (
        isinstance(node, slicer.vtkMRMLSequenceNode)
        and node.GetNumberOfDataNodes() > 0
        and isinstance(node.GetNthDataNode(0), slicer.vtkMRMLTransformNode)
    )


def holds_recorded_transforms(node: Node) -> bool:
    """Not a reconstruction's own poses, which would only confirm themselves."""
    return holds_transforms(node) and node.GetAttribute(HELPER) != PLAYBACK


def fill_transforms(sequence: Node, like: Node, values: Sequence[str], matrices: Array) -> None:
    """Replace the items by the finite matrices, at index values of the sequence `like`."""
    modifying = sequence.StartModify()
    sequence.RemoveAllDataNodes()
    sequence.SetIndexName(like.GetIndexName())
    sequence.SetIndexUnit(like.GetIndexUnit())
    sequence.SetIndexType(like.GetIndexType())
    item, matrix = slicer.vtkMRMLLinearTransformNode(), vtkMatrix4x4()
    for number in np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2))).tolist():
        matrix.DeepCopy(matrices[number].ravel().tolist())
        item.SetMatrixTransformToParent(matrix)
        sequence.SetDataNodeAtValue(item, values[number])
    sequence.EndModify(modifying)
    # Slicer's usual file for transforms rounds the index to milliseconds and turns text into 0.
    numbers = index_numbers(values) if like.GetIndexType() == like.NumericIndex else None
    survives = numbers is not None and (np.diff(numbers) > SHORTEST_INDEX_STEP).all()
    kind = "vtkMRMLLinearTransformSequenceStorageNode" if survives else "vtkMRMLSequenceStorageNode"
    storage = sequence.GetStorageNode()
    if storage is None or storage.GetClassName() != kind:
        sequence.SetAndObserveStorageNodeID(sequence.GetScene().AddNewNodeByClass(kind).GetID())
        if storage is not None:
            sequence.GetScene().RemoveNode(storage)
