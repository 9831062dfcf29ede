"""Saves the scene that later releases must still open. Once a format is released, keep its file as it is.

python -m Testing.Application.run --script Testing/FreehandSpeckleTracking/scene/keep_scene.py
"""

import json
from pathlib import Path

import numpy as np
import slicer

from FreehandSpeckleTrackingLib import scene
from ImagePoseLib.rigid import transform_points
from Testing.Application.driving import open_panel
from Testing.Application.ultrasound_case import MODULE, add_sweep, calibration_text, rest, true_sweep

KEPT_SCENE = Path(__file__).with_name("sweep-version-2.mrb")
assert not KEPT_SCENE.exists()

panel = open_panel(MODULE).ready()
sweep = add_sweep(frames=true_sweep().frames[:26] & 0xFC, times=true_sweep().times[:26])  # a smaller file
calibration = scene.add_calibration(slicer.mrmlScene, calibration_text(), "Probe")
volume = panel.logic.reconstruct(
    sweep, calibration, direction=-1, placement=("anterior", "right"), start=1, voxel_size=0.5
)
panel.logic.show(volume)
line = panel.parameters.line = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode", "Length")
ends = transform_points(
    scene.SweepResult(volume).first_frame_to_world, np.array([[8, 7, -0.5], [8, 7, -3.5]])
)
slicer.util.updateMarkupsControlPointsFromArray(line, ends)
rest(panel)
assert slicer.mrmlScene.WriteToMRB(str(KEPT_SCENE))
figures = {
    "sweep": panel.logic.result(volume).length.interval,
    "line": panel.logic.measureLine(volume, line).interval,
}
KEPT_SCENE.with_suffix(".json").write_text(json.dumps(figures) + "\n")
