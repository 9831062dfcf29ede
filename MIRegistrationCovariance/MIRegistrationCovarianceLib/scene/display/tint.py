"""A blue tint for the moving volume, since two contrasts blended in grey can cancel each other."""

from ImagePoseLib.scene.nodes import Node, nodes_of_class, owned_node, remove_owned

_ROLE = "tint"
_GREY = "vtkMRMLColorTableNodeGrey"
_BLUES = {0: (0.0, 0.0, 0.0), 190: (0.0, 0.15, 0.9), 255: (0.1, 0.35, 1.0)}


def add_tint(transform: Node) -> None:
    """A volume that has colours of its own, as PET does, keeps them."""
    display = transform.GetNodeReference("moving").GetDisplayNode()
    if display is None or display.GetColorNodeID() != _GREY:
        return
    colours = owned_node(transform, _ROLE, "vtkMRMLProceduralColorNode", "Overlay tint", hidden=True)
    colours.SetType(colours.User)
    for value, colour in _BLUES.items():
        colours.GetColorTransferFunction().AddRGBPoint(value, *colour)
    display.SetAndObserveColorNodeID(colours.GetID())


def remove_tint(transform: Node) -> None:
    for display in nodes_of_class(transform.GetScene(), "vtkMRMLScalarVolumeDisplayNode"):
        take_tint_off(transform, display)
    remove_owned(transform, _ROLE)


def take_tint_off(transform: Node, display: Node) -> None:
    if transform.GetNodeReference(_ROLE) and display.GetColorNodeID() == transform.GetNodeReferenceID(_ROLE):
        display.SetAndObserveColorNodeID(_GREY)
