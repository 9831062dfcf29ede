"""The built-in sample as nodes."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.samples import PHANTOM_STEP, sample_phantom, sample_sweep
from FreehandSpeckleTrackingLib.scene.calibrations import add_calibration
from FreehandSpeckleTrackingLib.scene.sweep_to_nodes import adding_sweep
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.scene.nodes import Node


def make_sample(progress: Progress | None = None) -> tuple[Sweep, str]:
    """The sweep without its true poses, and the JSON of its probe's calibration."""
    stage(progress)(0, "Simulating the sweep")
    sweep = replace(sample_sweep(), poses=None)
    return sweep, calibrate(sample_phantom(), step=PHANTOM_STEP, progress=stage(progress, 0.4, 1)).to_json()


def adding_sample(scene: Any, sample: tuple[Sweep, str]) -> Generator[None, None, tuple[Node, Node]]:
    sweep = yield from adding_sweep(scene, sample[0], "Sample sweep")
    return sweep, add_calibration(scene, sample[1], "Sample probe")
