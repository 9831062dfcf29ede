"""The colours and windows of the two volumes in a fusion, as the report has them. Both can be undone."""

import json

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.nodes import Node, nodes_of_class, owned_node, remove_owned
from ImagePoseLib.scene.volumes import node_array, node_ijk_to_ras
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.report.appearance import FIXED_COLOUR, MOVING_COLOUR, appearance, hot_colours

_ROLES = {"fixed": "fixedTint", "moving": "tint"}
_GREY = "vtkMRMLColorTableNodeGrey"
_OWN_WINDOW = "ImagePose.OwnWindow"
_LEVELS = np.linspace(0, 1, 4)  # where the hot map changes course


def set_fusion_look(transform: Node, *, coloured: bool = True, ct_window: str = "full") -> None:
    """Give both volumes a window for their modality, and PET a hot map.

    With `coloured`, two other volumes get complementary colours, which add up to grey where they agree.
    A volume with colours of its own keeps them, and a window is set once, so the user can change it.
    """
    nodes = {role: transform.GetNodeReference(role) for role in _ROLES}
    if not all(node and node.GetDisplayNode() and node_array(node).ndim == 3 for node in nodes.values()):
        return
    hot = {role: _set_window(node, ct_window) for role, node in nodes.items()}
    plain = {role: _is_plain(transform, node.GetDisplayNode()) for role, node in nodes.items()}
    tinted = coloured and not any(hot.values()) and all(plain.values())
    for role, tint in (("fixed", FIXED_COLOUR), ("moving", MOVING_COLOUR)):
        if plain[role]:
            ramp = hot_colours(_LEVELS) if hot[role] else np.outer(_LEVELS, tint if tinted else (1, 1, 1))
            _set_colours(transform, role, ramp)


def remove_fusion_look(transform: Node) -> None:
    for display in nodes_of_class(transform.GetScene(), "vtkMRMLScalarVolumeDisplayNode"):
        if _is_plain(transform, display) and display.GetColorNodeID() != _GREY:
            display.SetAndObserveColorNodeID(_GREY)
        if _restore_window(display, display):
            display.RemoveAttribute(_OWN_WINDOW)
    remove_owned(transform, *_ROLES.values())


def give_own_look(transform: Node, source: Node, copy: Node) -> None:
    """After `copy_look`, so that a copy does not keep what its source has only for the fusion."""
    if source.GetDisplayNode() is not None:
        _restore_window(source.GetDisplayNode(), copy.GetDisplayNode())
        if _is_plain(transform, source.GetDisplayNode()):
            copy.GetDisplayNode().SetAndObserveColorNodeID(_GREY)


def _is_plain(transform: Node, display: Node) -> bool:
    return display.GetColorNodeID() in (
        _GREY,
        *filter(None, map(transform.GetNodeReferenceID, _ROLES.values())),
    )


def _set_window(node: Node, ct_window: str) -> bool:
    """Returns whether the volume is for a hot map."""
    display = node.GetDisplayNode()
    saved = json.loads(display.GetAttribute(_OWN_WINDOW) or "{}")
    if saved.get("ct_window") != ct_window:
        look = appearance(
            Volume(node_array(node), node_ijk_to_ras(node), dicom_origin.modality(node)), ct_window
        )
        own = saved.get("own") or [display.GetWindow(), display.GetLevel(), display.GetAutoWindowLevel()]
        saved = {"own": own, "ct_window": ct_window, "hot": look.hot}
        display.SetAttribute(_OWN_WINDOW, json.dumps(saved))
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(look.low, look.high)
    return bool(saved["hot"])


def _restore_window(source: Node, display: Node) -> bool:
    saved = source.GetAttribute(_OWN_WINDOW)
    if saved:
        window, level, automatic = json.loads(saved)["own"]
        display.SetWindowLevel(window, level)
        display.SetAutoWindowLevel(automatic)
    return bool(saved)


def _set_colours(transform: Node, role: str, ramp: ArrayLike) -> None:
    node = owned_node(transform, _ROLES[role], "vtkMRMLProceduralColorNode", "Fusion colours", hidden=True)
    modifying = node.StartModify()
    node.SetType(node.User)
    function = node.GetColorTransferFunction()
    function.RemoveAllPoints()
    for level, colour in zip(_LEVELS, np.asarray(ramp, float), strict=True):
        function.AddRGBPoint(255 * level, *colour)
    node.Modified()
    node.EndModify(modifying)
    transform.GetNodeReference(role).GetDisplayNode().SetAndObserveColorNodeID(node.GetID())
