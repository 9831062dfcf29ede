"""The colour scale for errors, and its legend."""

import slicer

from ImagePoseLib.scene.nodes import Node, owned_node, referenced_nodes

ERROR_COLOURS_ROLE = "errorColours"
# From blue to red through yellow, without a green that some readers would take for the red.
_ERROR_COLOURS = (
    (0.17, 0.40, 0.85),
    (0.35, 0.80, 0.95),
    (1.0, 0.95, 0.45),
    (1.0, 0.60, 0.15),
    (0.85, 0.1, 0.1),
)


def error_colours(owner: Node) -> Node:
    """The colour node, from small errors to large ones, that `owner` keeps under `ERROR_COLOURS_ROLE`."""
    node = owned_node(owner, ERROR_COLOURS_ROLE, "vtkMRMLProceduralColorNode", "Error colours", hidden=True)
    function = node.GetColorTransferFunction()
    if function.GetSize() == 0:
        node.SetType(node.User)
        for index, colour in enumerate(_ERROR_COLOURS):
            function.AddRGBPoint(255 * index / (len(_ERROR_COLOURS) - 1), *colour)
    return node


def colour_legend(node: Node, title: str, label_format: str = "%.2f") -> Node:
    """Make or retitle the legend of a model's or a volume's colours."""
    displays = referenced_nodes(node, "display")
    legend = next((one for one in displays if isinstance(one, slicer.vtkMRMLColorLegendDisplayNode)), None)
    if legend is None:
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
        legend.SetSize(0.08, 0.45)  # which also sets the size of the text
        legend.SetPosition(0.98, 0.5)
        for style in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            style.SetFontFamilyToArial()
    legend.SetTitleText(title)
    legend.SetLabelFormat(label_format)
    return legend
