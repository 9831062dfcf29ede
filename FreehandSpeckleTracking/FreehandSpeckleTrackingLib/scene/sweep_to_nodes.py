"""A `Sweep` as a sequence in a scene, with a browser and any recorded poses."""

import json
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.util import vtkMatrixFromArray

from FreehandSpeckleTrackingLib.scene.sequences import SHORTEST_INDEX_STEP, add_browser, fill_transforms
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import BOX, CALIBRATED, FREQUENCY, PROBE, SPACING_DOUBT
from FreehandSpeckleTrackingLib.scene.sweep_source import NUMBERING
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.volumes import image_array, image_from_array

Steps = Generator[None, None, Node]  # work in small steps, between which a window can stay live


def adding_sweep(scene: Any, sweep: Sweep, name: str) -> Steps:
    """Returns the sequence of frames. The scene is not touched before the last step."""
    times = (
        sweep.times
        if sweep.times is not None and (np.diff(sweep.times) > SHORTEST_INDEX_STEP).all()
        else None
    )
    values = [repr(value) for value in (np.arange(len(sweep)) if times is None else times).tolist()]
    frames = yield from building_sequence(
        sweep.frames, sweep.spacing or (1, 1), values, timed=times is not None
    )
    frames.SetName(scene.GenerateUniqueName(name))
    frames.SetAttribute(PROBE, sweep.probe)
    frames.SetAttribute(FREQUENCY, None if sweep.frequency is None else repr(sweep.frequency))
    frames.SetAttribute(SPACING_DOUBT, sweep.spacing_doubt or None)
    frames.SetAttribute(CALIBRATED, sweep.spacing and "true")
    frames.SetAttribute(BOX, sweep.box and json.dumps(list(map(int, sweep.box))))
    frames.SetAttribute(NUMBERING, _numbering(sweep))
    sequences = [scene.AddNode(frames)]
    if sweep.poses is not None and np.isfinite(sweep.poses).any():
        sequences.append(add_node(scene, "vtkMRMLSequenceNode", f"{frames.GetName()}-ImageToReference"))
        fill_transforms(sequences[1], frames, values, sweep.poses @ LPS_TO_RAS)
    add_browser(*sequences)
    return frames


def _numbering(sweep: Sweep) -> str:
    first, last = sweep.numbers[[0, -1]].tolist()
    beyond = {"from": int(sweep.numbered_from), "later": int(sweep.later_frames)}
    skipped = [int(number) for number in sweep.skipped]
    return json.dumps({"count": len(sweep), "first": first, "last": last, "skipped": skipped} | beyond)


def building_sequence(
    frames: Iterable[Array], spacing: Sequence[float], values: Sequence[str], *, timed: bool = False
) -> Steps:
    """Returns a sequence, in no scene, of copies of the frames."""
    sequence = empty_sequence(timed=timed)
    for frame, value in zip(frames, values, strict=True):
        append_frame(sequence, frame, spacing, value)
        yield
    return sequence


def empty_sequence(*, timed: bool) -> Node:
    """In no scene. Its index is in seconds if it is `timed`."""
    sequence = slicer.vtkMRMLSequenceNode()
    sequence.SetIndexName("time" if timed else "frame")
    sequence.SetIndexUnit("s" if timed else "")
    return sequence


def append_frame(sequence: Node, frame: Array, spacing: Sequence[float], value: str) -> Array:
    """Add a copy of the frame that the axial view shows upright, and return a read-only view of that copy."""
    item = slicer.vtkMRMLVectorVolumeNode() if frame.ndim == 3 else slicer.vtkMRMLScalarVolumeNode()
    item.SetIJKToRASMatrix(vtkMatrixFromArray(LPS_TO_RAS @ np.diag([*spacing, 1.0, 1.0])))
    if frame.ndim == 3:
        kinds = {3: item.VoxelVectorTypeColorRGB, 4: item.VoxelVectorTypeColorRGBA}
        item.SetVoxelVectorType(kinds.get(frame.shape[2], item.VoxelVectorTypeUndefined))
    item.SetAndObserveImageData(image_from_array(frame[None]))
    return image_array(sequence.SetDataNodeAtValue(item, value).GetImageData())[0]


def name_of(path: str | Path) -> str:
    """A node name for a file: "leg.igs.mha" gives "leg"."""
    name = Path(path).name
    for _ in range(3):
        stem, _dot, suffix = name.rpartition(".")
        name = stem if stem and len(suffix) <= 4 and not suffix.isdigit() else name
    return name


def completed(steps: Generator[None, None, Any]) -> Any:
    """Take all the steps at once."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value
