"""Output nodes hang off their result by reference, so that names are the user's to change."""

from itertools import count
from typing import Any

import slicer

Node = Any  # the MRML wrappers carry no type information


def add_node(scene: Any, class_name: str, name: str, *, hidden: bool = False) -> Node:
    """A new node, numbered only if its name is taken. A hidden one is in no selector or list."""
    node = scene.CreateNodeByClass(class_name)
    node.UnRegister(None)  # Python holds the only reference now
    names = (name if number == 1 else f"{name} {number}" for number in count(1))
    node.SetName(next(each for each in names if not scene.GetFirstNodeByName(each)))
    node.SetHideFromEditors(hidden)
    return scene.AddNode(node)


def owned_node(owner: Node, role: str, class_name: str, name: str, *, hidden: bool = False) -> Node:
    """The node that `owner` keeps under `role`, made on first use and listed below it in the Data module."""
    node = owner.GetNodeReference(role)
    if node is None:
        node = add_node(owner.GetScene(), class_name, name, hidden=hidden)
        owner.SetNodeReferenceID(role, node.GetID())
        hierarchy = owner.GetScene().GetSubjectHierarchyNode()
        item, parent = hierarchy.GetItemByDataNode(node), hierarchy.GetItemByDataNode(owner)
        if item and parent:
            hierarchy.SetItemParent(item, parent)
            hierarchy.SetItemExpanded(parent, False)
    return node


def referenced_nodes(owner: Node, role: str) -> list[Node]:
    found = (owner.GetNthNodeReference(role, n) for n in range(owner.GetNumberOfNodeReferences(role)))
    return [node for node in found if node is not None]


def remove_owned(owner: Node, *roles: str) -> None:
    for role in roles:
        for node in referenced_nodes(owner, role):
            remove_node(node)


def remove_node(node: Node) -> None:
    """Remove a node with its display and storage nodes and, for a chart, its series and their tables."""
    scene = node.GetScene()
    if scene is None:
        return
    parts = referenced_nodes(node, "display")[::-1] + referenced_nodes(node, "storage")
    if isinstance(node, slicer.vtkMRMLPlotChartNode):
        parts += [node.GetNthPlotSeriesNode(n) for n in range(node.GetNumberOfPlotSeriesNodes())]
    if isinstance(node, slicer.vtkMRMLPlotSeriesNode):
        parts.append(node.GetTableNode())
    scene.RemoveNode(node)
    for part in filter(None, parts):
        remove_node(part)


def nodes_of_class(scene: Any, class_name: str) -> list[Node]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]
