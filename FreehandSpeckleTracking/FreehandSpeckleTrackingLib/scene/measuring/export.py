"""A reconstruction in the scene as a report."""

import numpy as np

from FreehandSpeckleTrackingLib.report.reconstruction import reconstruction_report
from FreehandSpeckleTrackingLib.scene.measuring.readings import readings_of
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import sweep_from_node
from ImagePoseLib.scene.volumes import node_array
from ImagePoseLib.volume import Volume


def report_of(result: SweepResult) -> str:
    """The HTML of the verdict, the measurements and the pictures. It names no node and no file."""
    recording, options, sweep = result.recording(), result.options, None
    if recording is not None:
        choice = {name: options[name] for name in ("start", "stop", "spacing", "box", "upside_down")}
        spacing = choice["spacing"] or result.record.sources[0].pixel_size
        sweep = sweep_from_node(recording.node, **choice | {"spacing": spacing})
    volume = Volume(node_array(result.volume), np.linalg.inv(result.to_world) @ result.record.ijk_to_world)
    return reconstruction_report(
        result.reconstruction, sweep, volume, measurements=readings_of(result)
    ).html()
