"""The built-in pair as nodes."""

from typing import Any

from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.volumes import update_volume_node
from MIRegistrationCovarianceLib.samples import sample_pair


def add_sample(scene: Any) -> tuple[Node, Node]:
    """The fixed and the moving volume."""
    nodes = []
    for name, volume in zip(("Simulated T1", "Simulated T2"), sample_pair()[:2], strict=True):
        nodes.append(add_node(scene, "vtkMRMLScalarVolumeNode", name))
        update_volume_node(nodes[-1], volume)
    return nodes[0], nodes[1]
