"""MRML helpers that both modules use. They need no application: a node's scene is `node.GetScene()`."""
