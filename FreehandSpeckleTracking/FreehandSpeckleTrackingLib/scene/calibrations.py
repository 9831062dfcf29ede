"""Calibrations as text nodes, which are saved with the scene."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep
from FreehandSpeckleTrackingLib.scene.tracked_poses import holds_only_orientations
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.calibration_check import CalibrationCheck, check_calibration
from FreehandSpeckleTrackingLib.tracking.reconstruction import NEEDS_POSITIONS
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class

_MARK = "ImagePose.Calibration"
_LONGEST_PROBE_NAME = 24  # characters


class CalibrationJob:
    """Reads the scene when it is made; `compute` may then run on any thread.

    Give one of `step` (mm between a phantom's frames), `poses` (a transform sequence) and `length` (mm), or
    for a list of sweeps lists of them. `extend` is a calibration's node, whose sweeps are pooled with these.
    The other options are those of `FrameChoice`.
    """

    def __init__(
        self,
        sweep: Node | Sequence[Node],
        *,
        step: float | Sequence[float | None] | None = None,
        poses: Node | Sequence[Node] = None,
        length: float | Sequence[float | None] | None = None,
        extend: Node = None,
        **choice: Any,
    ) -> None:
        sweeps = list(sweep) if isinstance(sweep, Sequence) else [sweep]
        self._step, trackers, self._length = (
            one_for_each(value, len(sweeps), name)
            for name, value in (("step", step), ("poses", poses), ("length", length))
        )
        if any(map(holds_only_orientations, trackers)):
            raise InputError(NEEDS_POSITIONS)
        self._parts = [
            PendingSweep(node, FrameChoice(**choice), poses=tracker)
            for node, tracker in zip(sweeps, trackers, strict=True)
        ]
        self._extend = None if extend is None else calibration_from_node(extend)
        self.inputs = [*sweeps, *trackers, extend, *(part.recording.node for part in self._parts)]

    def compute(self, progress: Progress | None = None) -> str:
        """The calibration's JSON, for `add_calibration`."""
        sweeps = [part.load(stage(progress, 0, 0.05)) for part in self._parts]
        return calibrate(
            sweeps,
            step=self._step,
            poses=[part.poses for part in self._parts],
            length=self._length,
            extend=self._extend,
            progress=stage(progress, 0.05, 1),
        ).to_json()


class CheckJob:
    """Measures a sweep of known `length` with a calibration. It is made and run as a `CalibrationJob` is."""

    def __init__(self, calibration: Node, sweep: Node, *, length: float, **choice: Any) -> None:
        self._calibration, self._length = calibration_from_node(calibration), length
        self._pending = PendingSweep(sweep, FrameChoice(**choice))
        self.inputs = [calibration, sweep, self._pending.recording.node]

    def compute(self, progress: Progress | None = None) -> CalibrationCheck:
        sweep, report = self._pending.load(stage(progress, 0, 0.05)), stage(progress, 0.05, 1)
        return check_calibration(self._calibration, sweep, length=self._length, progress=report)


def one_for_each(value: Any, sweeps: int, name: str) -> list[Any]:
    """A list with an entry for each sweep, from such a list, from None, or for one sweep a value."""
    values = [None] * sweeps if value is None else list(value) if isinstance(value, Sequence) else [value]
    if len(values) != sweeps:
        raise InputError(f"There are {sweeps} sweeps, so {name} needs {sweeps} entries, not {len(values)}.")
    return values


def misfit(calibration: Calibration, sweep: Sweep) -> str | None:
    """Why the calibration does not hold for this sweep, if it does not."""
    try:
        calibration.require_valid_for(sweep)
    except InputError as error:
        return str(error)
    return None


def fitting(calibrations: Sequence[str | Path], sweep: Sweep) -> list[int]:
    """The indices of those calibrations, each JSON text or a file, that hold for the sweep."""
    found = []
    for index, source in enumerate(calibrations):
        with suppress(InputError):  # a damaged one says so when it is chosen
            calibration = Calibration.load(source) if isinstance(source, Path) else parse_calibration(source)
            calibration.require_valid_for(sweep)
            found.append(index)
    return found


def suggested_name(sweep: Sweep | None) -> str:
    """For a calibration, from what tells its probe and depth apart from others. Never from a file's name."""
    if sweep is None:
        return "Probe"
    probe = (sweep.probe or "")[:_LONGEST_PROBE_NAME] or ("Linear" if sweep.region.fan is None else "Curved")
    frequency = f", {sweep.frequency:.3g} MHz" if sweep.frequency else ""
    return f"{probe}{frequency}, {np.ptp(sweep.region.outline[:, 1]):.0f} mm deep"


def free_name(name: str, taken: Container[str]) -> str:
    """The name or, if it is taken, the same with the next number."""
    stem = re.sub(r" \(\d+\)$", "", name)
    names = chain([name], (f"{stem} ({number})" for number in count(2)))
    return next(candidate for candidate in names if candidate not in taken)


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
