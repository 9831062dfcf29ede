"""Results live as versioned JSON in referenced text nodes, with a note of what they were made from."""

import zlib

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.nodes import Node, owned_node

_WORDS_PER_SUM = 64


def store_text(owner: Node, role: str, text: str, name: str) -> Node:
    """Keep `text` with `owner`. It is saved inside the scene file, so it cannot be left behind."""
    node = owned_node(owner, role, "vtkMRMLTextNode", name, hidden=True)
    node.SetForceCreateStorageNode(node.CreateStorageNodeNever)
    node.SetText(text)
    return node


def stored_text(owner: Node, role: str) -> str | None:
    node = None if owner is None else owner.GetNodeReference(role)
    return None if node is None else node.GetText()


def checksum(array: Array) -> int:
    """Changes when an array is edited. It sums blocks first, so as to run at the speed of memory."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    whole = len(data) - len(data) % (8 * _WORDS_PER_SUM)
    sums = data[:whole].view(np.uint64).reshape(-1, _WORDS_PER_SUM).sum(axis=1)
    return zlib.crc32(data[whole:].tobytes(), zlib.crc32(sums.tobytes()))


def same_matrix(first: Array, second: Array) -> bool:
    """Equal but for the rounding of a save and reload."""
    return bool(np.allclose(first, second, rtol=0, atol=[1e-5, 1e-5, 1e-5, 2e-3]))
