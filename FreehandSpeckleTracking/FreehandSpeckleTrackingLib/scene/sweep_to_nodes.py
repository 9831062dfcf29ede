"""A `Sweep` as a sequence in a scene, with a browser and any recorded poses."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.util import vtkMatrixFromArray

from FreehandSpeckleTrackingLib.scene.sequences import add_browser, fill_transforms
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FREQUENCY, PROBE, SPACING_DOUBT
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.scene.nodes import Node, add_node
from ImagePoseLib.scene.volumes import image_from_array

Steps = Generator[None, None, Node]  # work in small steps, between which a window can stay live


def adding_sweep(scene: Any, sweep: Sweep, name: str) -> Steps:
    """Returns the sequence of frames. The scene is not touched before the last step."""
    # A sequence keeps only one of two items whose times are within a millisecond.
    times = sweep.times if sweep.times is not None and (np.diff(sweep.times) > 0.002).all() else None
    values = [repr(value) for value in (np.arange(len(sweep)) if times is None else times).tolist()]
    frames = yield from building_sequence(sweep.frames, sweep.spacing or (1, 1), values)
    if times is not None:
        frames.SetIndexName("time")
        frames.SetIndexUnit("s")
    frames.SetName(scene.GenerateUniqueName(name))
    frames.SetAttribute(PROBE, sweep.probe)
    frames.SetAttribute(FREQUENCY, None if sweep.frequency is None else repr(sweep.frequency))
    frames.SetAttribute(SPACING_DOUBT, sweep.spacing_doubt or None)
    sequences = [scene.AddNode(frames)]
    if sweep.poses is not None and np.isfinite(sweep.poses).any():
        sequences.append(add_node(scene, "vtkMRMLSequenceNode", f"{frames.GetName()}-ImageToReference"))
        fill_transforms(sequences[1], frames, values, sweep.poses @ LPS_TO_RAS)
    add_browser(*sequences)
    return frames


def building_sequence(frames: Iterable[Array], spacing: Sequence[float], values: Sequence[str]) -> Steps:
    """Returns a sequence, in no scene, of copies of the frames that the axial view shows upright."""
    sequence = slicer.vtkMRMLSequenceNode()
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for frame, value in zip(frames, values, strict=True):
        item = slicer.vtkMRMLVectorVolumeNode() if frame.ndim == 3 else slicer.vtkMRMLScalarVolumeNode()
        item.SetIJKToRASMatrix(vtkMatrixFromArray(LPS_TO_RAS @ np.diag([*spacing, 1.0, 1.0])))
        if frame.ndim == 3:
            kinds = {3: item.VoxelVectorTypeColorRGB, 4: item.VoxelVectorTypeColorRGBA}
            item.SetVoxelVectorType(kinds.get(frame.shape[2], item.VoxelVectorTypeUndefined))
        item.SetAndObserveImageData(image_from_array(frame[None]))
        sequence.SetDataNodeAtValue(item, value)
        yield
    return sequence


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
