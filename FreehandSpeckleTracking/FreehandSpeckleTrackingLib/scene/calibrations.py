"""Calibrations as text nodes, which are saved with the scene."""

from functools import lru_cache
from typing import Any

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class

_MARK = "ImagePose.Calibration"


class CalibrationJob:
    """Reads the scene when it is made; `compute` may then run on any thread.

    Give one of `step` (mm between a phantom's frames), `poses` (a transform sequence) and `length` (mm).
    The other options are those of `FrameChoice`.
    """

    def __init__(
        self,
        sweep: Node,
        *,
        step: float | None = None,
        poses: Node = None,
        length: float | None = None,
        **choice: Any,
    ) -> None:
        self._pending = PendingSweep(sweep, FrameChoice(**choice), poses=poses)
        self._step, self._length = step, length
        self.inputs = [sweep, self._pending.recording.node, poses]

    def compute(self, progress: Progress | None = None) -> str:
        """The calibration's JSON, for `add_calibration`."""
        sweep, poses = self._pending.load(stage(progress, 0, 0.05)), self._pending.poses
        report = stage(progress, 0.05, 1)
        return calibrate(sweep, step=self._step, poses=poses, length=self._length, progress=report).to_json()


def add_calibration(scene: Any, text: str, name: str) -> Node:
    """A node for a calibration's JSON, or the one that has this name and text already."""
    for node in calibration_nodes(scene):
        if (node.GetName(), node.GetText()) == (name, text):
            return node
    taken = any(node.GetName() == name for node in calibration_nodes(scene))
    node = add_node(scene, "vtkMRMLTextNode", name)
    if not taken:
        node.SetName(name)  # the scene would number a name that it has ever handed out
    node.SetAttribute(_MARK, "true")
    node.SetForceCreateStorageNode(node.CreateStorageNodeNever)
    node.SetText(text)
    return node


def calibration_nodes(scene: Any) -> list[Node]:
    return [node for node in nodes_of_class(scene, "vtkMRMLTextNode") if node.GetAttribute(_MARK)]


def calibration_from_node(node: Node) -> Calibration:
    if node is None or not node.IsA("vtkMRMLTextNode"):
        raise InputError(
            "There is no calibration. Make one for this probe and depth, from a stepped phantom scan, "
            "a tracked sweep or a sweep whose length you measured."
        )
    return parse_calibration(node.GetText())


@lru_cache(maxsize=4)
def parse_calibration(text: str) -> Calibration:
    return Calibration.from_json(text)
